"""Reads long `perf stat -x -I` files a few megabytes at a time, with no Python work a line.

Only times, values and shares are parsed here. Each distinct label goes through the ordinary
grammar once, and any block that is not plainly regular is handed back to be read line by line.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import Count
from extractors.readers.source import MAX_LINE, Source, decode
from extractors.trace import Floats, Indices, Mask

if TYPE_CHECKING:
    from extractors.readers.perf.delimited import Grammar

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
    grammar: "Grammar",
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
        held += block
        last_line = held[held.rfind(b"\n", 0, -1) + 1 :]
        stamp = last_line[: last_line.find(separator, len(last_line) - len(last_line.lstrip())) + 1]
        cut = held.find(b"\n" + stamp) + 1 if not held.startswith(stamp) else 0
        cut = cut or (len(held) if len(held) > MAX_LINE or not stamp else 0)
        if cut:
            yield held[:cut]
        held = held[cut:]
    if held:
        yield held


def _try_to_parse(block: bytes, grammar: "Grammar") -> _Intervals | None:
    try:
        return _parse(_Fields(block, grammar), grammar)
    except (_IrregularError, pa.ArrowException):
        return None


class _Fields:
    """Where every field of every line starts, and Arrow views of them that copy nothing."""

    def __init__(self, block: bytes, grammar: "Grammar") -> None:
        self.block = block
        self._bytes = np.frombuffer(block, np.uint8)
        self._numbers = block.replace(b",", b".") if grammar.decimal_comma else block
        is_mark = (self._bytes == ord(grammar.separator)) | (self._bytes == ord("\n"))
        self._starts = np.append(0, np.flatnonzero(is_mark) + 1).astype(np.int32)
        self.past = np.flatnonzero(self._bytes[self._starts[1:] - 1] == ord("\n")) + 1
        self.first = np.append(0, self.past[:-1])
        self.lines = len(self.first)

    def keep(self, lines: Mask) -> None:
        self.first, self.past = self.first[lines], self.past[lines]

    def line(self, index: int) -> str:
        start, end = self._starts[[self.first[index], self.past[index]]]
        return decode(self.block[start : end - 1])

    def initial(self, field: Indices) -> np.ndarray[Any, np.dtype[np.uint8]]:
        if (field >= self.past).any():
            raise _IrregularError
        return self._bytes[self._starts[field]]

    def _view(self, data: bytes, first: Indices, last: Indices, wanted: Mask | bool) -> Any:
        """The fields alternate with the text between them, which is marked as null."""
        offsets = np.stack([self._starts[first], self._starts[last + 1] - 1], axis=1).ravel()
        valid = np.zeros(len(offsets), bool)
        valid[::2] = wanted
        buffers = (np.packbits(valid, bitorder="little"), offsets, data)
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [*map(pa.py_buffer, buffers)])

    def numbers(self, field: Indices, wanted: Mask | bool = True) -> Floats:
        parsed = pc.cast(self._view(self._numbers, field, field, wanted), pa.float64())
        values = np.frombuffer(parsed.buffers()[1], float, len(parsed))[::2]
        if not (np.isfinite(values) & (values >= 0))[wanted].all():
            raise _IrregularError
        return np.where(wanted, values, np.nan)

    def codes(self, first: Indices, last: Indices) -> tuple[Indices, Any]:
        """A number for each line's text, in order of first use, and the texts."""
        encoded = pc.dictionary_encode(self._view(self._numbers, first, last, True))
        indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))
        return indices[::2].astype(np.intp), encoded.dictionary


def _parse(fields: _Fields, grammar: "Grammar") -> _Intervals:
    model = next(
        filter(None, (grammar.count(fields.line(n)) for n in range(min(fields.lines, 9)))), None
    )
    if not model or model.time is None or b"_bound" in fields.block:
        raise _IrregularError
    has_cpus = bool(model.place) and model.place[0] in "SN" and model.place[1:2].isdigit()
    before_value = 1 + bool(model.place) + has_cpus
    # Lines that carry only a metric have no value; an aggregate of no CPUs has none to give.
    has_value = fields.initial(fields.first + before_value) != ord(grammar.separator)
    fields.keep(has_value & ~(has_cpus & (fields.initial(fields.first + before_value - 1) == 48)))
    if not len(fields.first):
        raise _IrregularError

    value = fields.first + before_value
    running = value + 3 + grammar.has_cgroup
    for _ in range(_MOST_EVENT_TERMS):  # an event such as cpu/event=1,umask=2/ spans fields
        if not (spans := fields.initial(running) - ord("0") > 9).any():
            break
        running = running + spans
    fields.initial(running + 1)

    row, stamps = fields.codes(fields.first, fields.first)
    ends = _floats(pc.cast(pc.ascii_ltrim_whitespace(stamps), pa.float64()))
    label, labels = fields.codes(value + 1, running - 1)
    if model.place:
        label += len(labels) * fields.codes(fields.first + 1, fields.first + 1)[0]
    used = np.bincount(label) > 0
    column, width = (np.cumsum(used) - 1)[label], int(used.sum())
    if (
        (np.diff(row) < 0).any()
        or not (np.diff(ends) > 0).all()
        or len(ends) * width > 8 * len(row)
    ):
        raise _IrregularError

    is_counted = fields.initial(value) != ord("<")
    line_of = np.zeros(width, np.intp)
    line_of[column] = np.arange(len(row))
    line_of[column[is_counted]] = np.flatnonzero(is_counted)
    samples = [count for index in line_of.tolist() if (count := grammar.count(fields.line(index)))]
    if len(samples) < width or not np.isfinite(ends).all():
        raise _IrregularError

    def by_column(numbers: Floats | Mask) -> Floats:
        return np.bincount(column, numbers, width).astype(float)

    cell, shape = row * width + column, (len(ends), width)
    with np.errstate(invalid="ignore"):
        sums = np.bincount(cell, np.nan_to_num(fields.numbers(value, is_counted)), np.prod(shape))
        values = sums / np.bincount(cell, is_counted, len(sums))
    shares = by_column(fields.numbers(running + 1) * is_counted) / by_column(is_counted).clip(1)
    if (shares > 101).any():  # a field was taken for its neighbour
        raise _IrregularError
    return _Intervals(ends, samples, values.reshape(shape), shares / 100, fields.lines)


def _floats(array: Any) -> Floats:
    """`to_numpy` would import pandas, which takes as long as parsing 100 MB."""
    return np.frombuffer(array.buffers()[1], float, len(array))
