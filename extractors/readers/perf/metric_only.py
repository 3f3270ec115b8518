"""`perf stat --topdown` and `--metric-only`: a row of metrics under their titles, and no counts."""

import functools
import json
import math
import re
from typing import NamedTuple

import numpy as np

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers
from extractors.readers.perf import counts, jsonl
from extractors.readers.perf.counts import AGGREGATE
from extractors.readers.samples import Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_WORDS = ("retiring", "end bound", "end_bound", "insn per cycle", "insn_per_cycle")
_KNOWN = (
    r"(?i:(?:tma_)?(?:retiring|(?:front|back)end[_ ]bound|bad[_ ]speculation)"
    r"|insn[_ ]per[_ ]cycle)"
)
_UNIT = r"(?i:%(?:slots|ops)?|percent of \w+) +"
# Titles hold no count, and are followed by a row of numbers. In JSON they are the keys.
_SIGN = Sign(
    _WORDS,
    rf"(?![^\n]*\d[.,]\d)[^\n]*?\b(?:{_KNOWN})\b[^\n]*\n\s*[^\n#]*\d[.,]\d"
    rf'|\{{[^\n]*\b(?:{_KNOWN})" ?: ?"?\d',
)
_HEADER = re.compile(rf"\b(?:{_KNOWN})\b")
_SEPARATOR = re.compile(rf"\b(?:{_KNOWN})\b *([,;|\t])|([,;|\t]) *(?:{_UNIT})?(?:{_KNOWN})")
# Others' words run on until two spaces, or until the next title is plain to see.
_TITLE = re.compile(rf"(?:{_UNIT})?(?:(?:{_KNOWN})(?!\S)|\S+(?: (?!{_KNOWN}|%)\S+)*)")
_OF_PLACE = {"#", "time", "cpu", "cpus", "core", "die", "socket", "node", "cgroup", "comm-pid"}
_PLACE = re.compile(rf"({AGGREGATE})|CPU\d+", re.I)
_STAMP = re.compile(r"\d+\.\d{9}")
_NUMBER = re.compile(r"-?\d+[.,]\d+%?|\d+%")


class _Row(NamedTuple):
    stamp: float
    place: str
    cgroup: str
    cells: dict[str, str]  # by title


recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    builder.notes.has_counts = False
    samples, header, separator = Samples(), "", ""
    for line in source.lines():
        row = None
        if line.startswith("{"):
            row = _of_json(line)
        elif _HEADER.search(line) and not _NUMBER.search(line):
            beside = _SEPARATOR.search(line)
            header, separator = line, (beside[1] or beside[2]) if beside else ""
            continue
        elif header:
            row = _of_table(line, header, separator)
        if row:
            if line[-1].isdigit():
                source.check_last_number(re.split(r"[^\d.]", line)[-1])
            _add(row, samples)
        elif not re.search(r"^#|counter stats for|seconds (time|user|sys)", line, re.I):
            source.skip(line)
    ends = np.array(samples.stamps)
    if len(ends) and (np.diff(ends, prepend=0) > 0).all():
        samples.as_intervals(builder, np.diff(ends, prepend=0))
    else:
        samples.as_runs(builder)


def _add(row: _Row, samples: Samples) -> None:
    if not math.isnan(row.stamp) and samples.stamps[-1:] != [row.stamp]:
        samples.begin(row.stamp)
    place = counts.scope(row.place, row.cgroup), 0
    for title, text in row.cells.items():
        if name := _name(title):
            samples.put(name, numbers.ungrouped(text), place)


@functools.lru_cache(maxsize=1024)
def _name(title: str) -> str:
    name = re.sub(f"^{_UNIT}", "", title.strip())
    return name if _HEADER.fullmatch(name) and metrics.is_used(name) else ""


@functools.lru_cache(maxsize=16)
def _titles(header: str, separator: str) -> list[tuple[str, int]]:
    """The metrics' titles, each with the column at which it ends."""
    if separator:
        titles = [(title.strip(), 0) for title in header.rstrip(separator).split(separator)]
        return [title for title in titles if title[0].lower() not in _OF_PLACE]
    words = re.finditer(r"\S+", header)
    start = next(word.start() for word in words if word[0].lower() not in _OF_PLACE)
    return [(title[0], title.end()) for title in _TITLE.finditer(header, start)]


def _of_table(line: str, header: str, separator: str) -> _Row | None:
    titles = _titles(header, separator)
    cells = [cell.strip() for cell in line.split(separator)] if separator else line.split()
    stamp = float(cells.pop(0)) if cells and _STAMP.fullmatch(cells[0]) else math.nan
    place = _PLACE.fullmatch(cells[0]) if cells else None
    del cells[: (2 if place[1] else 1) if place else 0]  # an aggregate comes with its CPUs
    cgroup = cells.pop(0) if cells and (cells[0][:1].isalpha() or cells[0][:1] == "/") else ""
    if not cells or not all(_NUMBER.fullmatch(cell) or cell.isdigit() for cell in cells if cell):
        return None
    if (len(cells) >= len(titles)) if separator else (len(cells) == len(titles)):
        by_title = {title: cell for (title, _), cell in zip(titles, cells, strict=False)}
    else:  # a metric is blank, so each number goes by the title that it stands under
        at = {number.end(): number[0] for number in _NUMBER.finditer(line)}
        by_title = {title: at[end] for title, end in titles if end in at}
    return _Row(stamp, place[0] if place else "", cgroup, by_title) if by_title else None


def _of_json(line: str) -> _Row | None:
    try:
        fields = {str(key).lower(): str(value) for key, value in json.loads(line).items()}
        stamp = float(fields.get("interval", "nan"))
    except (ValueError, RecursionError):
        return None
    return _Row(stamp, jsonl.place_of(fields), fields.get("cgroup", ""), fields)
