"""AMD GPU counters: rocprof and Omniperf with a launch a row, rocprofv3 with a counter a row."""

import math
import re
from collections import defaultdict
from pathlib import Path

from extractors.errors import InputError
from extractors.readers import launches, numbers, table
from extractors.readers.launches import Launch
from extractors.readers.source import Source, opened
from extractors.readers.table import Sheet
from extractors.trace import Notes
from extractors.trace_builder import TraceBuilder

COUNTERS_FILE = "pmc_perf.csv"
_CLUE = r"Kernel_?Name"
_COUNTER = re.compile(
    r"((?:SQ|SQC|TC[ACP]|T[AD]|GRBM|SPI|CP[CF]|GL2C)_\w+?|FETCH_SIZE|WRITE_SIZE|L2CacheHit)(\[\d+\])?",
    re.I,
)
_PERCENTAGES = ("l2cachehit",)


def _is_header(keys: list[str]) -> bool:
    return bool({"kernel_name", "kernelname"} & {*keys} and {"dispatch_id", "index"} & {*keys})


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    builder.notes.tool = "rocprof"
    if source.path and source.path.name == COUNTERS_FILE:
        _read_device(source.path.with_name("sysinfo.csv"), builder.notes)
        _read_ceilings(source.path.with_name("roofline.csv"), builder.notes)
    launches.add_all(launches_in(source), builder)


def launches_in(source: Source) -> list[Launch]:
    found = Sheet(source, _CLUE, _is_header)
    by_id: dict[tuple[object, ...], Launch] = {}
    header: list[str] | None = None
    for row in found.rows():
        if header is not found.header:
            header, columns = found.header, _Columns(found)
        if not row[columns.dispatch].isdigit():
            found.skip(row)
            continue
        identity = (id(header), row[columns.dispatch], *(row[n] for n in columns.owners))
        launch = by_id.setdefault(identity, Launch(row[columns.kernel]))
        if columns.times:
            launch.seconds = _elapsed(*(row[column] for column in columns.times))
        # A counter comes once for each channel or die that has it.
        for name, text in columns.counters(row):
            into = launch.rates if name.lower() in _PERCENTAGES else launch.amounts
            into[name] = into.get(name, 0) + found.number(text)
    return list(by_id.values())


def _elapsed(start: str, end: str) -> float:
    """In integers: a float cannot hold a time stamp to the nanosecond."""
    whole = [re.fullmatch(r"(\d{1,20})(?:\.0*)?", text) for text in (start, end)]
    return (int(whole[1][1]) - int(whole[0][1])) / 1e9 if whole[0] and whole[1] else math.nan


class _Columns:
    def __init__(self, found: Sheet) -> None:
        self.dispatch = found.column("dispatch_id", "index") or 0
        self.kernel = found.column("kernel_name", "kernelname") or 0
        self.owners = [
            n for n in map(found.column, ("process_id", "pid", "agent_id", "gpu_id")) if n
        ]
        times = [found.column("start_timestamp", "beginns"), found.column("end_timestamp", "endns")]
        self.times = [column for column in times if column is not None] if None not in times else []
        self._name, self._value = found.column("counter_name"), found.column("counter_value")

        totals, channels = {}, defaultdict(list)
        for column, title in enumerate(found.header):
            if counter := _COUNTER.fullmatch(title):
                if counter[2]:
                    channels[f"{counter[1]}_sum"].append(column)
                else:
                    totals[title] = [column]
        self._wide = dict(channels) | totals

    def counters(self, row: list[str]) -> list[tuple[str, str]]:
        if self._name is not None and self._value is not None:
            return [(row[self._name], row[self._value])]
        return [(name, row[column]) for name, columns in self._wide.items() for column in columns]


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
