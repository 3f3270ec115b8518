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
from extractors.readers.source import TraceFile, lines_with

_Item = TypeVar("_Item")
IsHeader = Callable[[list[str]], bool]

_DELIMITERS = ",;\t"
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}((?:\1\d{3})*)")
_DECIMAL = re.compile(r"-?\d+(?:[.,]\d{3})*([.,])\d+(?:E.\d+)?%?", re.I)
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|avg|mean):?", re.I)
_SNIFFED_CELLS = 4000


class Dialect(NamedTuple):
    delimiter: str
    decimal_comma: bool


def cells(line: str, delimiter: str, splits: int = -1) -> list[str]:
    """After so many `splits`, the rest of the line is left as it is."""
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


def sniff(head: str, clues: Sequence[str], is_header: IsHeader) -> Dialect | None:
    """Finds a header anywhere in the head. It holds one of the clues; `is_header` is given keys."""
    for start in islice(lines_with(head, clues), 50):
        end = head.find("\n", start) % (len(head) + 1)
        line, rest = head[start:end], head[end : end + (1 << 16)]
        for delimiter in _DELIMITERS:
            if delimiter in line and is_header(keys(cells(line, delimiter))):
                return Dialect(delimiter, _has_decimal_commas(rest, delimiter))
    return None


def _has_decimal_commas(text: str, delimiter: str) -> bool:
    """1.234 and 1,234 could each be either, so they decide only where nothing else does."""
    every = (cell for line in text.split("\n") for cell in cells(line, delimiter))
    votes = dict.fromkeys([",", ".", ",?", ".?"], 0)
    for cell in islice((cell for cell in every if "," in cell or "." in cell), _SNIFFED_CELLS):
        if thousands := _THOUSANDS.fullmatch(cell):
            votes["," if thousands[1] == "." else "."] += bool(thousands[2])
            votes[f"{thousands[1]}?"] += not thousands[2]
        elif decimal := _DECIMAL.fullmatch(cell):
            votes[decimal[1]] += 1
    if votes[","] or votes["."]:
        return votes[","] > votes["."]
    return delimiter != "," and votes[",?"] > votes[".?"]


class Header:
    def __init__(self, titles: list[str], above: list[str]) -> None:
        self.titles, self.keys = titles, keys(titles)
        self.above = above  # the row before it

    def column(self, *names: str) -> int | None:
        return next((self.keys.index(name) for name in names if name in self.keys), None)


@dataclass
class Rows:
    """Consecutive rows under one header, read a column at a time."""

    header: Header
    _source: TraceFile
    _dialect: Dialect
    _grid: Grid
    _lines: Indices
    _lines_before: int
    _line_above: str  # the last line of the block before

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def decimal_comma(self) -> bool:
        return self._dialect.decimal_comma

    def texts(self, column: int | None) -> tuple[Indices, list[str]]:
        """A code for each row, and the texts by code. An absent column is all empty."""
        if column is None:
            return np.zeros(len(self), np.intp), [""]
        codes, texts = self._grid.texts(self._grid.cells(self._lines, column))
        return codes, [text.replace('""', '"') for text in texts]

    def listed(self, column: int | None) -> list[str]:
        codes, texts = self.texts(column)
        return [texts[code] for code in codes.tolist()]

    def numbers(self, columns: Sequence[int], grouped: bool = False) -> Floats:
        """A row for each row, with NaN where a cell holds no number."""
        comma = self._dialect.decimal_comma
        found = self._grid.numbers(
            self._grid.cells(self._lines, np.array(columns, np.intp)),
            None if grouped else "," if comma else ".",
            numbers.in_any_locale if grouped else lambda text: numbers.cell(text, comma),
        )
        if len(self) and self._source.ends_mid_line:
            last = int(self._grid.widths[-1]) - 1
            if last in columns and self._is_cut(last):
                found[-1, columns.index(last)] = math.nan
        return found

    def _is_cut(self, column: int) -> bool:
        line, delimiter = self._grid.line(-1), self._dialect.delimiter
        if line.endswith(('"', delimiter)):
            return False
        above = cells(self._line_above, delimiter)[column:][:1]
        return self._source.doubt_last_number(line.rpartition(delimiter)[2], *above)

    def skip(self, which: Mask) -> None:
        """Reports them as holding no counts."""
        for line in self._lines[which].tolist():
            self._source.skip(self._grid.line(line), self._lines_before + line + 1)

    def keep(self, wanted: Mask) -> None:
        self.skip(~wanted)
        self._lines = self._lines[wanted]

    def drop_totals(self) -> None:
        """A row that someone added in a spreadsheet is not a sample."""
        codes, texts = self.texts(0)
        self.keep(~np.array([bool(_TOTAL.fullmatch(text.strip())) for text in texts])[codes])

    def first(self) -> list[str]:
        return cells(self._grid.line(int(self._lines[0])), self._dialect.delimiter)

    def only(self, wanted: Mask | Indices) -> "Rows":
        return replace(self, _lines=self._lines[wanted])

    def error(self, cause: str) -> InputError:
        line = self._lines_before + int(self._lines[0]) + 1
        return InputError(f"{self._source.name}:{line}: {cause}.")


def rows(
    source: TraceFile,
    clues: Sequence[str],
    is_header: IsHeader,
    least: int | None = None,
    mend: Callable[[bytes], bytes] = bytes,
) -> Iterator[Rows]:
    """All rows under a header. Those narrower than it, or than `least`, are not the tool's.

    `mend` is given each block of lines first, for a tool whose CSV is not well formed.
    """
    dialect = next(filter(None, (sniff(head, clues, is_header) for head in source.growing_heads())))
    header: Header | None = None
    before = ""
    for data in source.blocks():
        grid = Grid(mend(data), dialect.delimiter)
        is_row = grid.lines.ends - grid.lines.starts >= grid.widths  # more than its delimiters
        filled = np.flatnonzero(is_row)
        headers = {0: header}
        for line in np.flatnonzero(is_row & (grid.widths > 1) & ~grid.has_a_number()).tolist():
            if is_header(keys(titles := cells(grid.line(line), dialect.delimiter))):
                place = int(np.searchsorted(filled, line))
                above = grid.line(int(filled[place - 1])) if place else before
                headers[line + 1] = Header(titles, cells(above, dialect.delimiter))
        for (first, header), past in zip(
            headers.items(), [*headers, len(grid) + 1][1:], strict=True
        ):
            lines = first + np.flatnonzero(is_row[first : past - 1])
            if header and len(lines):
                found = Rows(header, source, dialect, grid, lines, source.line, before)
                found.keep(_fit(grid, lines, header, least))
                if len(found):
                    yield found
        source.line += len(grid)
        before = grid.line(int(filled[-1])) if len(filled) else before


def _fit(grid: Grid, lines: Indices, header: Header, least: int | None) -> Mask:
    width = len(header.titles)
    named = max((n + 1 for n, title in enumerate(header.titles) if title), default=0)
    beyond = grid.lines.ends[lines] - grid.cells(lines, width).starts
    has_more = beyond > np.maximum(0, grid.widths[lines] - width)
    return np.asarray(
        (grid.widths[lines] >= (least or named)) & ~has_more & ~grid.has_open_quote[lines]
    )


def coded(items: Iterable[_Item]) -> tuple[Indices, list[_Item]]:
    """A code for each item, and the distinct items by code."""
    known: dict[_Item, int] = {}
    return np.array([known.setdefault(each, len(known)) for each in items], np.intp), [*known]
