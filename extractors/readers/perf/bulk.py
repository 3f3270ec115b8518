"""Reads long `perf stat -x -I` files a few megabytes at a time, with no Python work a line.

Only times, values and shares are parsed here. Each distinct label goes through the ordinary
grammar once, and any block that is not plainly regular is handed back to be read line by line.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import AGGREGATE, Count
from extractors.readers.perf.grammar import Grammar
from extractors.readers.source import MAX_LINE, Source, decode
from extractors.trace import Floats, Indices, Mask

_THREADS = 2
_OPENING = 32 << 10
_MOST_EVENT_TERMS = 12


class _IrregularError(Exception):
    pass


class _Intervals(NamedTuple):
    ends: Floats
    samples: list[Count]
    values: Floats
    shares: Floats
    lines: int


def read(
    grammar: Grammar,
    source: Source,
    into: Assembler,
    line_by_line: Callable[[bytes], None],
) -> None:
    separator = grammar.separator.encode()
    if grammar.is_old or len(separator) > 1 or (grammar.decimal_comma and separator == b","):
        for block in source.blocks():
            line_by_line(block)
        return

    def settle(block: bytes, parsing: "Future[_Intervals | None]") -> None:
        found = parsing.result()
        if found and into.add_intervals(*found[:4]):
            source.line += found.lines
        else:
            line_by_line(block)

    # Once glibc has freed a block this large it keeps smaller ones for reuse. Otherwise every
    # temporary array is mapped and faulted in afresh, which takes a quarter of the time.
    np.empty(30 << 20, np.uint8)
    pending: deque[tuple[bytes, Future[_Intervals | None]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for block in _whole_intervals(source.blocks(), separator):
            pending.append((block, pool.submit(_try_to_parse, block, grammar)))
            if len(pending) > _THREADS:
                settle(*pending.popleft())
        while pending:
            settle(*pending.popleft())


def _whole_intervals(blocks: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    """Moves each block's last interval, which may be unfinished, into the next."""
    held = b""
    first = next(blocks, b"")
    # A small first piece: it is read line by line, which teaches the assembler the events.
    opening = first.find(b"\n", _OPENING) + 1
    for block in chain([first[:opening], first[opening:]], blocks):
        last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
        stamp = last_line[: last_line.find(separator, len(last_line) - len(last_line.lstrip())) + 1]
        cut = len(block)
        while (
            cut and stamp and block.startswith(stamp, start := block.rfind(b"\n", 0, cut - 1) + 1)
        ):
            cut = start
        if cut or len(held) > MAX_LINE:
            yield held + memoryview(block)[:cut]
            held = b""
        held += block[cut:]
    if held:
        yield held


def _try_to_parse(block: bytes, grammar: Grammar) -> _Intervals | None:
    try:
        return _parse(_Fields(block, grammar), grammar)
    except (_IrregularError, pa.ArrowException):
        return None


class _Fields:
    """Where every field of every line ends, and Arrow views of them that copy nothing.

    A column is an array with one position a line: that of the separator or newline after it.
    """

    def __init__(self, block: bytes, grammar: Grammar) -> None:
        self.block = block
        self._bytes = np.frombuffer(block, np.uint8)
        self._numbers = block.replace(b",", b".") if grammar.decimal_comma else block
        is_mark = self._bytes == ord("\n")
        self.ends = np.flatnonzero(is_mark)
        is_mark |= self._bytes == ord(grammar.separator)
        self._marks = np.flatnonzero(is_mark)
        self.lines = len(self.ends)
        self.before = np.append(-1, self.ends[:-1])
        width = len(self._marks) // self.lines
        if np.array_equal(self._marks[width - 1 :: width], self.ends):
            self._first = np.arange(0, len(self._marks), width)
        else:
            self._first = np.searchsorted(self._marks, self.before + 1)

    def keep(self, lines: Mask) -> None:
        if not lines.all():
            self._first, self.before, self.ends = (
                each[lines] for each in (self._first, self.before, self.ends)
            )

    def line(self, index: int) -> str:
        return decode(self.block[self.before[index] + 1 : self.ends[index]])

    def column(self, field: int | Indices) -> Indices:
        found = self._marks.take(self._first + field, mode="clip")
        if not len(found) or (found > self.ends).any():
            raise _IrregularError
        return found

    def next_byte(self, column: Indices) -> np.ndarray[Any, np.dtype[np.uint8]]:
        return self._bytes.take(column + 1, mode="clip")

    def _between(self, left: Indices, right: Indices, wanted: Mask | bool = True) -> Any:
        """The fields alternate with the text between them, which is marked as null."""
        offsets, valid = np.empty(2 * len(left), np.int32), np.zeros(2 * len(left), bool)
        offsets[::2], offsets[1::2], valid[::2] = left + 1, right, wanted
        buffers = (np.packbits(valid, bitorder="little"), offsets, self._numbers)
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [*map(pa.py_buffer, buffers)])

    def numbers(self, left: Indices, right: Indices, wanted: Mask) -> Floats:
        """Zero where not wanted."""
        parsed = pc.cast(self._between(left, right, wanted), pa.float64())
        return _checked(np.where(wanted, _floats(parsed)[::2], 0))

    def codes(self, left: Indices, right: Indices) -> tuple[Indices, Any]:
        """A number for each line's text, in order of first use, and the texts."""
        encoded = pc.dictionary_encode(self._between(left, right))
        indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))
        return indices[::2].astype(np.intp), encoded.dictionary

    def repeated_numbers(self, left: Indices, right: Indices) -> tuple[Indices, Floats]:
        """As `codes`, which is quicker than parsing where the same few numbers recur."""
        codes, texts = self.codes(left, right)
        return codes, _checked(_floats(pc.cast(pc.ascii_ltrim_whitespace(texts), pa.float64())))


def _parse(fields: _Fields, grammar: Grammar) -> _Intervals:
    opening = (grammar.count(fields.line(index)) for index in range(min(fields.lines, 9)))
    model = next(filter(None, opening), None)
    # Top-down shares are in the metric fields, which are not read here.
    if not model or model.time is None or (b"%" in fields.block and b"_bound" in fields.block):
        raise _IrregularError
    has_cpus = bool(re.fullmatch(AGGREGATE, model.place))
    value = 1 + bool(model.place) + has_cpus
    # Lines that carry only a metric have no value; an aggregate of no CPUs has none to give.
    fields.keep(fields.next_byte(fields.column(value - 1)) != ord(grammar.separator))
    if has_cpus:
        fields.keep(fields.next_byte(fields.column(1)) != ord("0"))

    last_of_label = np.full(len(fields.ends), value + 2 + grammar.has_cgroup)
    for _ in range(_MOST_EVENT_TERMS):  # an event such as cpu/event=1,umask=2/ spans fields
        after_label = fields.column(last_of_label)
        if not (spans := fields.next_byte(after_label) - ord("0") > 9).any():
            break
        last_of_label += spans
    after_time, before_value, after_value = map(fields.column, (0, value - 1, value))

    row, ends = fields.repeated_numbers(fields.before, after_time)
    label, labels = fields.codes(after_value, after_label)
    if model.place:
        label += len(labels) * fields.codes(after_time, fields.column(1))[0]
    used = np.bincount(label) > 0
    column, width = (np.cumsum(used) - 1)[label], int(used.sum())
    code, shares = fields.repeated_numbers(*(fields.column(last_of_label + n) for n in (1, 2)))
    in_order = (np.diff(row) >= 0).all() and (np.diff(ends) > 0).all()
    # A share past 100 means that a field was taken for its neighbour.
    if not in_order or len(ends) * width > 8 * len(row) or shares.max() > 101:
        raise _IrregularError

    is_counted = fields.next_byte(before_value) != ord("<")
    samples = _samples(fields, column, is_counted, grammar)
    cell, cells = row * width + column, len(ends) * width
    sums = np.bincount(cell, fields.numbers(before_value, after_value, is_counted), cells)
    with np.errstate(invalid="ignore"):
        values = sums / np.bincount(cell, is_counted, cells)
    readings = np.bincount(column, is_counted, width).clip(1)
    mean_shares = np.bincount(column, shares[code] * is_counted, width) / readings / 100
    return _Intervals(ends, samples, values.reshape(-1, width), mean_shares, fields.lines)


def _samples(fields: _Fields, column: Indices, is_counted: Mask, grammar: Grammar) -> list[Count]:
    """One line of each column, with a count in it if any has one."""
    line_of = np.zeros(column.max() + 1, np.intp)
    line_of[column] = np.arange(len(column))
    line_of[column[is_counted]] = np.flatnonzero(is_counted)
    samples = [count for index in line_of.tolist() if (count := grammar.count(fields.line(index)))]
    if len(samples) < len(line_of):
        raise _IrregularError
    return samples


def _checked(numbers: Floats) -> Floats:
    if not 0 <= numbers.min() <= numbers.max() < np.inf:
        raise _IrregularError
    return numbers


def _floats(array: Any) -> Floats:
    """`to_numpy` would import pandas, which takes as long as parsing 100 MB."""
    return np.frombuffer(array.buffers()[1], float, len(array))
