"""The columnar path: many cells of a block of text at once, with no Python work for each.

A cell is where it starts and ends in the block, and a column of cells is two arrays.

pyarrow.csv does not serve here. Importing it takes longer than reading a table of the usual size,
and tools' tables have several headers, rows of unlike widths, and numbers in any locale.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from extractors.model.trace import Floats, Indices, Mask
from extractors.readers.source import decode

WIDEST = 256  # bytes that can be looked at from one position
_LONGEST_NUMBER = 32
_NEWLINE, _QUOTE = ord("\n"), ord('"')
_GROUP_MARKS = b",.'"
_POWERS = 10.0 ** np.arange(_LONGEST_NUMBER + 1)
_WORTH_HASHING = 500  # cells. Fewer are quicker through a dict
_LONGEST_HASHED = 63  # bytes, which the eight factors cover
_HASH_FACTORS = np.cumprod(np.full(8, 0x9E3779B97F4A7C15, np.uint64))

Bytes = NDArray[np.uint8]


class Cells(NamedTuple):
    starts: Indices
    ends: Indices

    def take(self, which: Mask | Indices) -> "Cells":
        return Cells(self.starts[which], self.ends[which])


class TextBlock:
    """Whole lines, each ended by a newline."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._padded = np.empty(len(data) + 2 * WIDEST, np.uint8)
        self._padded[:WIDEST] = self._padded[-WIDEST:] = 0
        self.bytes = self._padded[WIDEST:]
        self.bytes[: len(data)] = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(self.bytes == _NEWLINE)
        self.lines = Cells(np.append(0, ends[:-1] + 1)[: len(ends)], ends)

    def __len__(self) -> int:
        return len(self.lines.ends)

    def line(self, index: int) -> str:
        return decode(self.data[self.lines.starts[index] : self.lines.ends[index]])

    def windows(self, starts: Indices, width: int) -> Bytes:
        """A row of `width` bytes from each position. Past the block's ends they are zero."""
        shape = (len(self._padded) - width + 1,)
        everywhere: Any = np.ndarray(shape, f"V{width}", self._padded.data, strides=(1,))
        rows: Bytes = everywhere[np.minimum(starts.ravel() + WIDEST, shape[0] - 1)].view(np.uint8)
        return rows.reshape(-1, width)

    def find(self, byte: int, starts: Indices) -> Indices:
        """The first such byte from each position, within a number's length."""
        hits = _bits(self.windows(starts, _LONGEST_NUMBER) == byte)
        return np.asarray(starts + _highest(hits & -hits).reshape(starts.shape) - 1)

    def texts(self, cells: Cells) -> tuple[Indices, list[str]]:
        """A code for each cell, and by code the texts."""
        lengths = cells.ends - cells.starts
        if len(lengths) < _WORTH_HASHING or lengths.max() > _LONGEST_HASHED:
            return self._texts_one_by_one(cells)
        width = 8 * (int(lengths.max()) // 8 + 1)
        text = self.windows(cells.ends - width, width) * _last_bytes(width).take(lengths, axis=0)
        words = text.view(np.uint64)
        hashes = (words ^ words >> 29) @ _HASH_FACTORS[: width // 8]
        _, codes = np.unique(hashes, return_inverse=True)
        examples = np.empty(codes.max() + 1, np.intp)
        examples[codes] = np.arange(len(codes))
        if not np.array_equal(words[examples][codes], words):
            return self._texts_one_by_one(cells)
        of_examples, texts = self._texts_one_by_one(cells.take(examples))
        return of_examples[codes], texts

    def _texts_one_by_one(self, cells: Cells) -> tuple[Indices, list[str]]:
        known: dict[bytes, int] = {}
        data, spans = self.data, zip(cells.starts.tolist(), cells.ends.tolist(), strict=True)
        codes = [known.setdefault(data[start:end], len(known)) for start, end in spans]
        return np.array(codes, np.intp), [decode(text).strip() for text in known]

    def numbers(self, cells: Cells, point: str | None, otherwise: Callable[[str], float]) -> Floats:
        """The cells' numbers. `otherwise` reads whatever is not plain digits, once for each text.

        With no `point`, digits may be grouped in any locale, as `numbers.grouped` reads them.
        """
        flat = Cells(cells.starts.ravel(), cells.ends.ravel())
        values, is_plain = self._plain_numbers(flat, point)
        if len(odd := np.flatnonzero(~is_plain)):
            codes, texts = self.texts(flat.take(odd))
            values[odd] = np.array([otherwise(text) for text in texts])[codes]
        return values.reshape(cells.starts.shape)

    def _plain_numbers(self, cells: Cells, point: str | None) -> tuple[Floats, Mask]:
        """The values, and which are right: those of blanks, then digits and marks."""
        lengths = cells.ends - cells.starts
        longest = lengths.max(initial=0)
        width = 8 if longest <= 8 else 16 if longest <= 16 else _LONGEST_NUMBER
        text = self.windows(cells.ends - width, width)
        inside = _last_bytes(width).take(lengths, axis=0, mode="clip")
        digits = text - np.uint8(ord("0"))
        is_digit = (digits < 10) & inside
        is_plain = is_digit[:, -1] & (lengths <= width)
        digits *= is_digit
        if np.array_equal(is_digit, inside):
            return _joined(digits), is_plain

        values = _joined(digits, 1 + 9 * is_digit.view(np.uint8))
        is_mark = text >= 0x80 if point is None else text == ord(point)
        for mark in _GROUP_MARKS if point is None else b"":
            is_mark |= text == mark
        marks, blanks = _bits(is_mark & inside), _bits((text == ord(" ")) | ~inside)
        is_plain &= (~(marks | blanks | _bits(is_digit)) == 0) & (blanks & (blanks + 1) == 0)
        decimals = np.where(marks, width - _highest(marks), 0)
        if point is None:
            is_plain &= np.isin(decimals, (0, 2, 3, 6))
            decimals[decimals == 3] = 0
        else:
            is_plain &= marks & (marks - 1) == 0
        return values / _POWERS[decimals], is_plain


class Grid(TextBlock):
    """A block whose lines are split at a delimiter, except inside quotes."""

    def __init__(self, data: bytes, delimiter: str) -> None:
        super().__init__(data)
        marks = np.flatnonzero((self.bytes == ord(delimiter)) | (self.bytes == _NEWLINE))
        self._has_quotes = b'"' in data
        self.has_open_quote = np.zeros(len(self), bool)
        if self._has_quotes:
            is_odd = np.bitwise_xor.accumulate(self.bytes == _QUOTE)
            ends_line = self.bytes[marks] == _NEWLINE
            at_start = np.append(False, is_odd[self.lines.ends])
            is_quoted = is_odd[marks] ^ at_start[np.cumsum(ends_line) - ends_line]
            self.has_open_quote, marks = is_quoted[ends_line], marks[ends_line | ~is_quoted]
        self._marks = np.append(-1, marks)
        self._first = np.searchsorted(marks, self.lines.starts)
        self.widths = np.diff(self._first, append=len(marks))

    def cells(self, lines: Indices, columns: int | Indices, through: int = 0) -> Cells:
        """With several columns, a row for each line. A line that is too short gives empty cells."""
        lines = lines if isinstance(columns, int) else lines[:, None]
        last = self.widths[lines] - 1
        starts = self._marks[self._first[lines] + np.minimum(columns, last)] + 1
        ends = self._marks[self._first[lines] + np.minimum(np.maximum(columns, through), last) + 1]
        starts = np.where(columns > last, ends, starts)
        if not self._has_quotes or through:
            return Cells(starts, ends)
        is_quoted = (self.bytes[starts] == _QUOTE) & (self.bytes[ends - 1] == _QUOTE)
        is_quoted &= ends - starts > 1
        return Cells(starts + is_quoted, ends - is_quoted)

    def has_a_number(self) -> Mask:
        """For each line, whether any of its cells starts with a digit."""
        starts = self._marks[:-1] + 1
        if self._has_quotes:
            starts += self.bytes[starts] == _QUOTE
        return np.logical_or.reduceat(self.bytes[starts] - np.uint8(ord("0")) < 10, self._first)


@functools.cache
def _last_bytes(width: int) -> Mask:
    """Row n marks the last n bytes."""
    return np.arange(width) >= width - np.arange(width + 1)[:, None]


def _bits(rows: Mask) -> Any:
    """Each row as one integer, with its first entry in the lowest bit."""
    return np.packbits(rows.ravel(), bitorder="little").view(f"<u{rows.shape[1] // 8}")


def _highest(bits: Any) -> Indices:
    """One more than the highest set bit's place, and zero if there is none."""
    return np.asarray(np.frexp(bits.astype(float))[1])


def _joined(digits: Any, factors: Any = None) -> Floats:
    """Horner's rule as a tree: neighbours join in pairs, in integers of twice the width each time.

    A byte's factor is ten if it is a digit, and one if it is to be passed over. By default all
    are digits, and then one multiplication joins a pair.
    """
    for bits in (8, 16, 32):
        digits = digits.view(pair := np.dtype(f"<u{bits // 4}"))
        if factors is None:
            digits = digits * pair.type(1 + (10 ** (bits // 8) << bits)) >> bits
        else:
            low, later = (1 << bits) - 1, factors.view(pair) >> bits
            digits = (digits & low) * later + (digits >> bits)
            factors = (factors.view(pair) & low) * later
    words = digits.view(np.int64).T
    values: Floats = words[0].astype(float)
    for n in range(1, len(words)):
        values = values * (1e8 if factors is None else factors.view(np.int64)[:, n]) + words[n]
    return values
