"""AMD GPU counters: rocprof and Omniperf with a launch a row, rocprofv3 with a counter a row."""

import math
import re
from pathlib import Path

import numpy as np

from extractors.base.errors import InputError
from extractors.base.files import system_text
from extractors.model.catalog import matrix_peak
from extractors.model.trace import Indices, Notes, event_key
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import COUNTERS_FILE, launches, numbers, table
from extractors.readers.launches import SECONDS, Collector
from extractors.readers.source import TraceFile, opened

_KERNEL_KEYS = ("kernel_name", "kernelname")
_COUNTER = re.compile(
    r"((?:SQ|SQC|TC[ACP]|T[AD]|GRBM|SPI|CP[CF]|GL2C)_\w+?|FETCH_SIZE|WRITE_SIZE|L2CacheHit)(\[\d+\])?",
    re.I,
)
_PERCENTAGES = ("l2cachehit",)
_OWNERS = ("process_id", "pid", "agent_id", "gpu_id")
_TIMES = (("start_timestamp", "beginns"), ("end_timestamp", "endns"))
_V3_COUNTERS = "counter_collection.csv"
_HALVED = "on MI350 it is about half the truth without TCC_EA0_RDREQ_128B_sum and _64B_sum"
_WHOLE = re.compile(r"(\d{1,20})(?:\.0*)?")


def _is_header(keys: list[str]) -> bool:
    return bool({*_KERNEL_KEYS} & {*keys} and {"dispatch_id", "index"} & {*keys})


_TABLE = table.Table(_KERNEL_KEYS, _is_header)
_KERNEL_TRACE = table.Table(_KERNEL_KEYS, lambda keys: "correlation_id" in keys)
recognises = _TABLE.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    if source.path and source.path.name == COUNTERS_FILE:
        _read_device(source.path.with_name("sysinfo.csv"), builder.notes)
        _read_ceilings(source.path.with_name("roofline.csv"), builder.notes)
    collect(source, collector := Collector())
    launched = collector.finish(builder)
    launches.add_all(launched, builder)
    agents = _beside(source, "agent_info.csv")
    is_mi350 = "gfx95" in builder.notes.hardware + (system_text(agents) if agents else "")
    if is_mi350 and "tcc_ea0_rdreq_128b_sum" not in map(event_key, launched.amounts):
        builder.notes.suspects["dram_read_bytes"] = _HALVED


def collect(source: TraceFile, collector: Collector) -> None:
    """Adds the file's launches. A counter comes once for each channel or die that has it."""
    traced = _traced_seconds(_beside(source, "kernel_trace.csv"))
    for rows in _TABLE.rows(source):
        header, ids = rows.header, rows.column("dispatch_id", "index")
        rows.keep(is_launch := ~np.isnan(ids))
        owners = [rows.listed(key) for key in _OWNERS if header.column(key)]
        identities = zip(ids[is_launch].tolist(), *owners, strict=True)
        indices = collector.launches(header, identities, rows.listed(*_KERNEL_KEYS))

        firsts = np.unique(indices, return_index=True)[1]
        if traced and header.column(*_TIMES[0]) is None:
            links = rows.only(firsts).listed("correlation_id")
            seconds = [traced.get(link, math.nan) for link in links]
        else:
            seconds = _seconds_of(rows.only(firsts))
        collector.add(indices[firsts], collector.metric(SECONDS), np.array(seconds))
        if {"counter_name", "counter_value"} <= {*header.keys}:
            codes, titles = rows.texts(header.column("counter_name"))
            names = _numbered(titles, collector)[codes]
            collector.add(indices, names, rows.column("counter_value"))
        else:
            counters = _counters(header.titles)
            names = _numbered([*counters.values()], collector)
            collector.add(indices[:, None], names, rows.numbers([*counters]))


def _beside(source: TraceFile, ending: str) -> Path | None:
    """Another file that rocprofv3 wrote for the same process."""
    if not (source.path and source.path.name.endswith(_V3_COUNTERS)):
        return None
    other = source.path.with_name(source.path.name.removesuffix(_V3_COUNTERS) + ending)
    return other if other.is_file() else None


def _traced_seconds(path: Path | None) -> dict[str, float]:
    """Each launch's time, by correlation id.

    Early versions of rocprofv3 give times only in the kernel trace.
    """
    if not path:
        return {}
    seconds: dict[str, float] = {}
    with opened(path) as source:
        for rows in _KERNEL_TRACE.rows(source) if _KERNEL_TRACE.find(source.head()) else ():
            seconds |= zip(rows.listed("correlation_id"), _seconds_of(rows), strict=True)
    return seconds


def _seconds_of(rows: table.Rows) -> list[float]:
    return [*map(_elapsed, *(rows.listed(*names) for names in _TIMES))]


def _numbered(names: list[str], collector: Collector) -> Indices:
    return np.array(
        [collector.metric(name, name.lower() not in _PERCENTAGES) for name in names], np.intp
    )


def _counters(titles: list[str]) -> dict[int, str]:
    """Counters' names by column. Channels add up to a sum, unless that has its own column."""
    names, totals = {}, {title.lower() for title in titles}
    for column, counter in enumerate(map(_COUNTER.fullmatch, titles)):
        if counter and not counter[2]:
            names[titles.index(counter[0])] = counter[0]
        elif counter and (name := f"{counter[1]}_sum").lower() not in totals:
            names[column] = name
    return names


def _elapsed(start: str, end: str) -> float:
    """Subtracts in integers: a float cannot hold a time stamp to the nanosecond."""
    whole = _WHOLE.fullmatch(start), _WHOLE.fullmatch(end)
    return (int(whole[1][1]) - int(whole[0][1])) / 1e9 if whole[0] and whole[1] else math.nan


def _first_row(path: Path) -> dict[str, str]:
    try:
        with opened(path) as source:
            lines = source.head().split("\n")
    except InputError:
        return {}
    delimiter = max(",;\t", key=lines[0].count)
    titles, *rows = (table.cells(line, delimiter) for line in [*lines, ""][:2])
    return dict(zip(table.keys(titles), rows[0], strict=False))


def _read_device(path: Path, notes: Notes) -> None:
    device = _first_row(path)
    notes.tool = "Omniperf"
    names = (device.get(key) for key in ("gpu_model", "name", "gpu_arch", "gpu_soc"))
    notes.hardware = " ".join(filter(None, names))
    peak = numbers.ungrouped(device.get("hbm_bw") or device.get("hbmbw", ""))
    notes.peak_dram_gbps = peak if peak > 0 else None


def _read_ceilings(path: Path, notes: Notes) -> None:
    measured = _first_row(path)
    names = {
        "hbmbw": "dram_peak_gbps",
        "l2bw": "l2_peak_gbps",
        "l1bw": "l1_peak_gbps",
        "fp32flops": "fp32_peak_gflops",
        "fp64flops": "fp64_peak_gflops",
        "mallbw": "l3_peak_gbps",
        "ldsbw": "shared_peak_gbps",
        "mfmabf16flops": matrix_peak("bf16"),
    } | {f"mfmaf{bits}flops": matrix_peak(f"fp{bits}") for bits in (8, 16, 32, 64)}
    figures = {name: numbers.ungrouped(measured.get(key, "")) for key, name in names.items()}
    notes.ceilings = {name: value for name, value in figures.items() if value > 0}
