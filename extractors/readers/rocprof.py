"""AMD GPU counters: rocprof and Omniperf with a launch a row, rocprofv3 with a counter a row."""

import math
import re
from pathlib import Path

import numpy as np

from extractors.errors import InputError
from extractors.readers import COUNTERS_FILE, launches, numbers, table
from extractors.readers.launches import SECONDS, Collector
from extractors.readers.source import Source, opened
from extractors.trace import Indices, Notes
from extractors.trace_builder import TraceBuilder

_CLUES = ("kernel_name", "kernelname")
_COUNTER = re.compile(
    r"((?:SQ|SQC|TC[ACP]|T[AD]|GRBM|SPI|CP[CF]|GL2C)_\w+?|FETCH_SIZE|WRITE_SIZE|L2CacheHit)(\[\d+\])?",
    re.I,
)
_PERCENTAGES = ("l2cachehit",)
_OWNERS = ("process_id", "pid", "agent_id", "gpu_id")
_TIMES = (("start_timestamp", "beginns"), ("end_timestamp", "endns"))
_WHOLE = re.compile(r"(\d{1,20})(?:\.0*)?")


def _is_header(keys: list[str]) -> bool:
    return bool({"kernel_name", "kernelname"} & {*keys} and {"dispatch_id", "index"} & {*keys})


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUES, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    builder.notes.tool = "rocprof"
    if source.path and source.path.name == COUNTERS_FILE:
        _read_device(source.path.with_name("sysinfo.csv"), builder.notes)
        _read_ceilings(source.path.with_name("roofline.csv"), builder.notes)
    collect(source, found := Collector())
    launches.add_all(found.finish(builder), builder)


def collect(source: Source, into: Collector) -> None:
    """A counter comes once for each channel or die that has it."""
    for rows in table.rows(source, _CLUES, _is_header):
        header = rows.header
        ids = rows.numbers([header.column("dispatch_id", "index") or 0])[:, 0]
        rows.keep(is_launch := ~np.isnan(ids))
        owners = [rows.listed(n) for n in map(header.column, _OWNERS) if n]
        kernels = rows.listed(header.column("kernel_name", "kernelname"))
        indices = into.launches(header, zip(ids[is_launch].tolist(), *owners, strict=True), kernels)

        firsts = np.unique(indices, return_index=True)[1]
        times = (rows.only(firsts).listed(header.column(*names)) for names in _TIMES)
        into.add(indices[firsts], into.name(SECONDS), np.array([*map(_elapsed, *times)]))
        name, value = header.column("counter_name"), header.column("counter_value")
        if name is not None and value is not None:
            codes, titles = rows.texts(name)
            into.add(indices, _numbered(titles, into)[codes], rows.numbers([value])[:, 0])
        else:
            counters = _counters(header.titles)
            names = _numbered([*counters.values()], into)
            into.add(indices[:, None], names, rows.numbers([*counters]))


def _numbered(names: list[str], into: Collector) -> Indices:
    return np.array([into.name(each, each.lower() not in _PERCENTAGES) for each in names], np.intp)


def _counters(titles: list[str]) -> dict[int, str]:
    """By column. Channels add up to a counter's sum, unless that has a column of its own."""
    found, totals = {}, set(titles)
    for column, counter in enumerate(map(_COUNTER.fullmatch, titles)):
        if counter and not counter[2]:
            found[titles.index(counter[0])] = counter[0]
        elif counter and (name := f"{counter[1]}_sum") not in totals:
            found[column] = name
    return found


def _elapsed(start: str, end: str) -> float:
    """In integers: a float cannot hold a time stamp to the nanosecond."""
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
    peak = _figure(device.get("hbm_bw") or device.get("hbmbw", ""))
    notes.peak_dram_gbps = peak if peak > 0 else None


def _read_ceilings(path: Path, notes: Notes) -> None:
    measured = _first_row(path)
    names = {
        "hbmbw": "dram_peak_gbps",
        "l2bw": "l2_peak_gbps",
        "l1bw": "l1_peak_gbps",
        "fp32flops": "fp32_peak_gflops",
        "fp64flops": "fp64_peak_gflops",
    }
    figures = {name: _figure(measured.get(key, "")) for key, name in names.items()}
    notes.ceilings = {name: value for name, value in figures.items() if value > 0}


def _figure(text: str) -> float:
    return numbers.cell(text, decimal_comma="," in text)
