"""Delimited tables as tools write them and as spreadsheets save them again."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from statistics import median
from typing import NamedTuple

from extractors.readers import numbers
from extractors.readers.source import Source
from extractors.trace import event_key

IsHeader = Callable[[list[str]], bool]

_DELIMITERS = ",;\t"
_GAP = 5  # times the usual interval: the recorder was then stopped and started again


class Dialect(NamedTuple):
    delimiter: str
    decimal_comma: bool


def cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return []


def keys(row: Sequence[str]) -> list[str]:
    return [event_key(cell) for cell in row]


def sniff(head: str, clue: str, is_header: IsHeader) -> Dialect | None:
    """Finds a header anywhere in the head. `clue` is a word in it; `is_header` is given keys."""
    for found in islice(re.finditer(clue, head, re.I), 50):
        start = head.rfind("\n", 0, found.start()) + 1
        line, _, rest = head[start : start + (4 << 20)].partition("\n")
        for delimiter in _DELIMITERS:
            if delimiter in line and is_header(keys(cells(line, delimiter))):
                return Dialect(delimiter, _has_decimal_commas(rest[: 1 << 16], delimiter))
    return None


def _has_decimal_commas(text: str, delimiter: str) -> bool:
    found = [cell for line in text.split("\n") for cell in cells(line, delimiter)]
    commas = sum(bool(re.fullmatch(r"-?[\d.]*\d,\d+(E.\d+)?%?", cell, re.I)) for cell in found)
    return commas > sum(
        bool(re.fullmatch(r"-?[\d,]*\d\.\d+(E.\d+)?%?", cell, re.I)) for cell in found
    )


class Sheet:
    def __init__(self, source: Source, clue: str, is_header: IsHeader) -> None:
        self.source, self._is_header = source, is_header
        dialects = (sniff(head, clue, is_header) for head in source.growing_heads())
        self.dialect = next(filter(None, dialects))
        self.header: list[str] = []
        self.above: list[str] = []  # the row before the header

    def all_rows(self) -> Iterator[list[str]]:
        for line in self.source.lines():
            if self.source.ends_mid_line and line.count('"') % 2:
                self.source.skip(line)
            elif line.strip(self.dialect.delimiter + " "):
                yield cells(line, self.dialect.delimiter)

    def rows(self, least: int | None = None) -> Iterator[list[str]]:
        """Those under a header, padded to its width. Shorter ones are cut off or not the tool's."""
        before: list[str] = []
        for row in self.all_rows():
            if any(cell[:1].isalpha() for cell in row[:2]) and self._is_header(keys(row)):
                self.header, self.above = row, before
            elif self.header and self._fits(row, least):
                yield row + [""] * (len(self.header) - len(row))
            elif self.header:
                self.skip(row)
            before = row

    def _fits(self, row: list[str], least: int | None) -> bool:
        width = len(self.header) - (not self.header[-1])
        return len(row) >= (least or width) and not any(row[len(self.header) :])

    def skip(self, row: list[str]) -> None:
        self.source.skip(self.dialect.delimiter.join(row))

    def column(self, *names: str) -> int | None:
        known = keys(self.header)
        return next((known.index(name) for name in names if name in known), None)

    def number(self, text: str) -> float:
        return numbers.cell(text, self.dialect.decimal_comma)


def intervals(stamps: Sequence[float]) -> list[tuple[str, float, float]]:
    """A run, start and length for each sample, from the times at which they ended."""
    steps = [after - before for before, after in pairwise(stamps)]
    usual = median([step for step in steps if step > 0] or [float("nan")])
    found, run, clock = [], 1, 0.0
    for step in [usual, *steps][: len(stamps)]:
        if step < 0 or step > _GAP * usual:
            run, clock = run + 1, 0.0
        length = step if 0 < step <= _GAP * usual else usual
        found.append((f"run{run}", clock, length))
        clock += length
    return found
