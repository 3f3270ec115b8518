"""Delimited tables as tools write them and as spreadsheets save them again."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from extractors.base.errors import InputError
from extractors.model.trace import Floats, Indices, Mask, event_key
from extractors.readers import numbers
from extractors.readers.columns import Grid
from extractors.readers.signs import lines_with
from extractors.readers.source import TraceFile

_Item = TypeVar("_Item")
Texts = Callable[[int], tuple[Indices, list[str]]]  # of a column: each row's code, and the texts

_DELIMITERS = ",;\t"
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}((?:\1\d{3})*)")
_DECIMAL = re.compile(r"-?\d+(?:[.,]\d{3})*([.,])\d+(?:E.\d+)?%?", re.I)
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|avg|mean):?", re.I)
_MOST_CANDIDATES, _SNIFFED_CELLS = 50, 4000  # which bound the time to recognise a file


class Dialect(NamedTuple):
    delimiter: str
    decimal_comma: bool


class Table(NamedTuple):
    """A tool's kind of table, known by a header that may be anywhere in the file."""

    words: Sequence[str]  # in lower case. The header holds one of them
    is_header: Callable[[list[str]], bool]  # given the keys of a row's cells
    least_width: int | None = None  # where a row may be narrower than the header
    mend: Callable[[bytes], bytes] = bytes  # a block of lines, where they are not well formed

    def find(self, head: str) -> Dialect | None:
        for start in islice(lines_with(head, self.words), _MOST_CANDIDATES):
            end = head.find("\n", start) % (len(head) + 1)
            line, rest = head[start:end], head[end : end + (1 << 16)]
            for delimiter in _DELIMITERS:
                if delimiter in line and self.is_header(keys(cells(line, delimiter))):
                    return Dialect(delimiter, _has_decimal_commas(rest, delimiter))
        return None

    def rows(self, source: TraceFile) -> Iterator["Rows"]:
        """All rows under a header. Those that do not fit it are reported as skipped."""
        dialect = next(filter(None, map(self.find, source.growing_heads())))
        header: Header | None = None
        before = ""
        for data in source.blocks():
            grid = Grid(self.mend(data), dialect.delimiter)
            is_row = grid.lines.ends - grid.lines.starts >= grid.widths  # more than its delimiters
            filled = np.flatnonzero(is_row)
            headers = {0: header}  # by the first line under each
            for line in np.flatnonzero(is_row & (grid.widths > 1) & ~grid.has_a_number()).tolist():
                if self.is_header(keys(titles := cells(grid.line(line), dialect.delimiter))):
                    place = int(np.searchsorted(filled, line))
                    above = grid.line(int(filled[place - 1])) if place else before
                    headers[line + 1] = Header(titles, cells(above, dialect.delimiter))
            ends = [*(first - 1 for first in headers if first), len(grid)]
            for (first, header), end in zip(headers.items(), ends, strict=True):
                lines = first + np.flatnonzero(is_row[first:end])
                if header and len(lines):
                    rows = Rows(header, source, dialect, grid, lines, source.line, before)
                    rows.keep(self._fit(grid, lines, header))
                    if rows:
                        yield rows
            source.line += len(grid)
            before = grid.line(int(filled[-1])) if len(filled) else before

    def samples(self, source: TraceFile) -> Iterator["Rows"]:
        """As `rows`, less any totals that someone added, for a caller that reads only texts."""
        for rows in self.rows(source):
            codes, texts = rows.texts(0)
            rows.keep(~np.array([bool(_TOTAL.fullmatch(text)) for text in texts])[codes])
            if rows:
                codes, texts = rows.texts(len(rows.header.keys) - 1)
                source.check_last_number(texts[codes[-1]])
                yield rows

    def _fit(self, grid: Grid, lines: Indices, header: "Header") -> Mask:
        width, widths = len(header.titles), grid.widths[lines]
        named = max((n + 1 for n, title in enumerate(header.titles) if title), default=0)
        beyond = grid.lines.ends[lines] - grid.cells(lines, width).starts
        has_more = beyond > np.maximum(0, widths - width)
        is_wide_enough = widths >= (self.least_width or named)
        return np.asarray(is_wide_enough & ~has_more & ~grid.has_open_quote[lines])


class Header:
    def __init__(self, titles: list[str], above: list[str]) -> None:
        self.titles, self.keys = titles, keys(titles)
        self.above = above  # the row before it

    def column(self, *names: str) -> int | None:
        """That of the first of these keys that it has."""
        return next((self.keys.index(name) for name in names if name in self.keys), None)


@dataclass
class Rows:
    """Consecutive rows under one header, read a column at a time."""

    header: Header
    _source: TraceFile
    dialect: Dialect
    _grid: Grid
    _lines: Indices
    _lines_before: int
    _line_above: str  # the last line of the block before

    def __len__(self) -> int:
        return len(self._lines)

    def texts(self, column: int | None) -> tuple[Indices, list[str]]:
        """A code for each row, and the texts by code. An absent column is all empty."""
        if column is None:
            return np.zeros(len(self), np.intp), [""]
        codes, texts = self._grid.texts(self._grid.cells(self._lines, column))
        return codes, [text.replace('""', '"') for text in texts]

    def listed(self, *names: str) -> list[str]:
        """Each row's text under the first of these keys that the header has."""
        codes, texts = self.texts(self.header.column(*names))
        return [texts[code] for code in codes.tolist()]

    def labels(self) -> list[str]:
        """Each row's first cell."""
        return self.listed(self.header.keys[0])

    def numbers(self, columns: Sequence[int], grouped: bool = False) -> Floats:
        """A row for each row, with NaN where a cell holds no number."""
        comma = self.dialect.decimal_comma
        values = self._grid.numbers(
            self._grid.cells(self._lines, np.array(columns, np.intp)),
            None if grouped else "," if comma else ".",
            numbers.in_any_locale if grouped else lambda text: numbers.cell(text, comma),
        )
        if len(self) and self._source.ends_mid_line:
            last = int(self._grid.widths[-1]) - 1
            if last in columns and self._is_cut(last):
                values[-1, columns.index(last)] = math.nan
        return values

    def column(self, *names: str, grouped: bool = False) -> Floats:
        """Each row's number under the first of these keys, of which the header must have one."""
        return self.numbers([self.header.column(*names) or 0], grouped)[:, 0]

    def _is_cut(self, column: int) -> bool:
        line, delimiter = self._grid.line(-1), self.dialect.delimiter
        if line.endswith(('"', delimiter)):
            return False
        above = cells(self._line_above, delimiter)[column:][:1]
        return self._source.check_last_number(line.rpartition(delimiter)[2], *above)

    def skip(self, which: Mask) -> None:
        """Reports them as holding no counts."""
        for line in self._lines[which].tolist():
            self._source.skip(self._grid.line(line), self._lines_before + line + 1)

    def keep(self, wanted: Mask) -> None:
        self.skip(~wanted)
        self._lines = self._lines[wanted]

    def first(self) -> list[str]:
        return cells(self._grid.line(int(self._lines[0])), self.dialect.delimiter)

    def only(self, wanted: Mask | Indices) -> "Rows":
        return replace(self, _lines=self._lines[wanted])

    def error(self, cause: str) -> InputError:
        return self._source.error(cause, self._lines_before + int(self._lines[0]) + 1)


def cells(line: str, delimiter: str, splits: int = -1) -> list[str]:
    """A line's cells. After so many `splits`, the rest of it is left as it is."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter, splits)]
    try:
        row = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return []
    if 0 <= splits < len(row):
        return [*row[:splits], delimiter.join(f'"{cell}"' for cell in row[splits:])]
    return row


def keys(row: Sequence[str]) -> list[str]:
    return [event_key(cell) for cell in row]


def coded(items: Iterable[_Item]) -> tuple[Indices, list[_Item]]:
    """A code for each item, and the distinct items by code."""
    known: dict[_Item, int] = {}
    return np.array([known.setdefault(item, len(known)) for item in items], np.intp), [*known]


def texts_in(cells: list[str], width: int) -> Texts:
    """The columns of a table whose rows are given one after another."""
    return lambda column: coded(cells[column::width])


def _has_decimal_commas(text: str, delimiter: str) -> bool:
    """By a vote. 1.234 and 1,234 could each be either, so they count only if nothing else does."""
    all_cells = (cell for line in text.split("\n") for cell in cells(line, delimiter))
    votes = dict.fromkeys([",", ".", ",?", ".?"], 0)
    for cell in islice((cell for cell in all_cells if "," in cell or "." in cell), _SNIFFED_CELLS):
        if thousands := _THOUSANDS.fullmatch(cell):
            votes["," if thousands[1] == "." else "."] += bool(thousands[2])
            votes[f"{thousands[1]}?"] += not thousands[2]
        elif decimal := _DECIMAL.fullmatch(cell):
            votes[decimal[1]] += 1
    if votes[","] or votes["."]:
        return votes[","] > votes["."]
    return delimiter != "," and votes[",?"] > votes[".?"]
