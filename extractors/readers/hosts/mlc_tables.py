"""The tables in the output of Intel MLC, each with the options of the run that printed it."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from extractors.model.host_figures import KIB
from extractors.readers import numbers
from extractors.readers.hosts.printed import NUMBER, UNIT, bytes_in, whole_lines
from extractors.readers.source import TraceFile

TableKind = Literal["idle", "peak", "matrix", "loaded", "other"]

_BANNER = re.compile(r".*Memory Latency Checker", re.I)
_COMMAND = re.compile(r"\s*Command line parameters:(.*)", re.I)
_OPTION = re.compile(r"(?<!\S)-([A-Za-z])(\S*)")
_BUFFER = re.compile(rf"\s*Using buffer size of {NUMBER} *{UNIT}", re.I)
_BUFFER_OPTION = re.compile(r"(\d{1,12})([kmg]?)", re.I)
_TRAFFIC = re.compile(r"\s*Using (.*) traffic type", re.I)
_HEADINGS: dict[TableKind, re.Pattern[str]] = {
    "idle": re.compile(r"\s*Measuring idle latencies", re.I),
    "matrix": re.compile(r"\s*Measuring Memory Bandwidths between nodes", re.I),
    "loaded": re.compile(r"\s*Inject\s+Latency", re.I),
    "other": re.compile(r"\s*Measuring ", re.I),
}
_NODES = re.compile(r"\s*(?:Numa node|Socket)((?:\s+\d{1,4})+)\s*", re.I)
_NODE_ROW = re.compile(r"\s*(\d{1,4})((?:\s+(?:[-\d.,]{1,12}|N/?A))*)\s*", re.I)
_LOADED_ROW = re.compile(rf"\s*(\d{{1,6}})\s+{NUMBER}\s+{NUMBER}\s*")
_ONE_FIGURE: dict[TableKind, re.Pattern[str]] = {
    "idle": re.compile(rf"\s*Each iteration took [^(]*\(\s*{NUMBER}\s*ns", re.I),
    "peak": re.compile(rf"\s*ALL Reads\s*:\s*{NUMBER}", re.I),
}


@dataclass
class MlcTable:
    kind: TableKind
    options: dict[str, str]  # by letter
    buffer_bytes: float  # infinite for its default, which it does not always print
    only_reads: bool
    values: list[float] = field(default_factory=list)  # ns or MB/s, of each node's own memory
    loaded: dict[int, tuple[float, float]] = field(default_factory=dict)  # ns and MB/s, by delay
    nodes: list[int] = field(default_factory=list)  # a matrix's columns
    is_torn: bool = False

    def take(self, line: str) -> None:
        if self.kind == "loaded":
            if (row := _LOADED_ROW.fullmatch(line)) and numbers.decimal(row[3]) > 0:
                self.loaded[int(row[1])] = numbers.decimal(row[2]), numbers.decimal(row[3])
        elif titles := _NODES.fullmatch(line):
            self.nodes = [*map(int, titles[1].split())]
        elif row := _NODE_ROW.fullmatch(line):
            cells = row[2].split()
            self.is_torn |= len(cells) < len(self.nodes)
            local = dict(zip(self.nodes or range(len(cells)), cells, strict=False)).get(int(row[1]))
            if local and (value := numbers.ungrouped(local)) > 0:
                self.values.append(value)


def read_tables(source: TraceFile, notes: list[str]) -> list[MlcTable]:
    """The tables that hold a figure."""
    tables: list[MlcTable] = []
    options: dict[str, str] = {}
    buffer, only_reads, current = math.inf, True, None
    for line in whole_lines(source, notes):
        if (command := _COMMAND.match(line)) or _BANNER.match(line):
            options = dict(_OPTION.findall(command[1] if command else ""))
            buffer, only_reads, current = _buffer_of(options), "W" not in options, None
        elif match := _BUFFER.match(line):
            buffer = numbers.decimal(match[1]) * bytes_in(f"{match[2][0]}i")  # its MB is a MiB
        elif match := _TRAFFIC.match(line):
            only_reads = match[1].lower() == "read-only"
            if current and current.kind == "matrix":
                current.only_reads = only_reads
        elif kind := next((kind for kind in _HEADINGS if _HEADINGS[kind].match(line)), None):
            current = None if kind == "other" else MlcTable(kind, options, buffer, only_reads)
            tables += [current] if current else []
        elif current:
            current.take(line)
        for kind, pattern in _ONE_FIGURE.items():
            if (match := pattern.match(line)) and (value := numbers.decimal(match[1])):
                tables.append(MlcTable(kind, options, buffer, True, [value]))
    return [table for table in tables if table.values or table.loaded]


def _buffer_of(options: dict[str, str]) -> float:
    if not (size := _BUFFER_OPTION.fullmatch(options.get("b", ""))):
        return math.inf
    return int(size[1]) * (bytes_in(f"{size[2]}i") if size[2] else KIB)
