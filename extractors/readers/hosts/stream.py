"""McCalpin's STREAM, in C or Fortran, with OpenMP or MPI: a header and a table for each run."""

import re
from dataclasses import dataclass
from typing import Any

from extractors.readers import numbers
from extractors.readers.hosts import hpcc, triad
from extractors.readers.hosts.printed import FAILED_VALIDATION, NUMBER, UNIT, bytes_in, whole_lines
from extractors.readers.hosts.triad import TriadRun
from extractors.readers.source import TraceFile

_SIGN = re.compile(r"\bSTREAM version|^[ \t]*Function[ \t]+(Best )?Rate", re.I | re.M)
_VERSION = re.compile(r"\s*STREAM version", re.I)
_ARRAY_SIZE = re.compile(r"\s*Array size *=", re.I)
_COUNT = r" *([1-9]\d{0,5})\b"
_THREADS = re.compile(
    rf"\s*Number of Threads(?: counted| requested)?(?: for [^=]*)? *={_COUNT}", re.I
)
_ACTIVE_THREAD = re.compile(r"\s*Printing one line per active thread", re.I)
_RANKS = re.compile(rf"\s*(?:Data is distributed across|Number of processors *=){_COUNT}", re.I)
_MEMORY = re.compile(
    rf"\s*(?:The )?Total (?:Aggregate )?memory require(?:d *=|ment is) *{NUMBER} *{UNIT}", re.I
)
_TITLES = re.compile(r"\s*Function\s+(?:Best )?Rate", re.I)
_RATE_UNIT = re.compile(rf"{UNIT}/s", re.I)
_ROW = re.compile(r"\s*(Copy|Scale|Triad) *:\s*(\S.*)", re.I)
_RATE_AND_TIMES = re.compile(rf"{NUMBER}(?:\s+{NUMBER}\s+{NUMBER}\s)?")
_FAILED = re.compile(r"\s*Failed Validation", re.I)
_MOST_FOR_ONE_THREAD_GBPS = 150  # no core draws this much from DRAM
_UNTIMED = (
    "STREAM's rate for Triad is infinite, zero or too wide to print, as when a kernel is too "
    "short for its timer. Run it with larger arrays"
)


@dataclass
class _Preamble:
    """What a run printed before its table."""

    threads: int = 0  # of each rank
    active_threads: int = 0
    ranks: int = 0
    has_array_size: bool = False
    array_bytes: float | None = None

    def take(self, line: str) -> None:
        if match := _THREADS.match(line):
            self.threads = int(match[1])
        elif match := _RANKS.match(line):
            self.ranks = int(match[1])
        elif match := _MEMORY.match(line):
            self.array_bytes = numbers.decimal(match[1]) * bytes_in(f"{match[2][0]}i")
        self.active_threads += bool(_ACTIVE_THREAD.match(line))
        self.has_array_size |= bool(_ARRAY_SIZE.match(line))

    def run(self, gbps: dict[str, float], seconds: float) -> TriadRun:
        ranks = self.ranks or 1
        threads = ranks * (self.threads or self.active_threads) or self.ranks or None
        # A build without OpenMP prints its array size, and no thread count.
        if not threads and self.has_array_size and gbps["triad"] < _MOST_FOR_ONE_THREAD_GBPS:
            threads = 1
        # Triad counts each of the three arrays once.
        return TriadRun(gbps, threads, ranks, self.array_bytes or gbps["triad"] * 1e9 * seconds)


def recognises(text: str) -> bool:
    return bool(_SIGN.search(text)) and not hpcc.recognises(text)


def read(source: TraceFile) -> dict[str, Any]:
    runs: list[TriadRun] = []
    notes: list[str] = []
    gbps: dict[str, float] = {}
    preamble, unit, untimed = _Preamble(), 1e6, None
    for line in whole_lines(source, notes):
        if _VERSION.match(line):
            preamble, unit = _Preamble(), 1e6
        elif _FAILED.match(line):
            raise source.error(FAILED_VALIDATION)
        elif _TITLES.match(line):
            if not (rate_unit := _RATE_UNIT.search(line)):
                raise source.error("STREAM's rate has no known unit. Give its output unchanged")
            unit = bytes_in(rate_unit[1])
        elif row := _ROW.match(line):
            cells = _RATE_AND_TIMES.match(row[2])
            gbps[row[1].lower()] = numbers.decimal(cells[1]) * unit / 1e9 if cells else 0
            if "triad" in gbps:
                if cells and gbps["triad"]:
                    runs.append(preamble.run(gbps, numbers.decimal(cells[3] or "0")))
                else:
                    untimed = source.error(_UNTIMED)
                preamble, gbps = _Preamble(), {}
        else:
            preamble.take(line)
    if not runs:
        raise untimed or source.error("STREAM's output has no rate for Triad. Give its whole table")
    return triad.figures_of(runs, "STREAM", [*notes, str(untimed)] if untimed else notes)
