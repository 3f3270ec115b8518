"""Reads long `perf stat -I` output, in any layout, with no Python work for each line.

perf prints the same lines in every interval, with other numbers. One interval is parsed in the
ordinary way, and becomes a pattern. Intervals whose text fits it give their numbers in bulk, and
all others are read line by line.
"""

import functools
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from extractors.model.trace import Floats, Indices, Mask
from extractors.readers import numbers
from extractors.readers.columns import WIDEST, Cells, TextBlock
from extractors.readers.perf import counts, miss_rates
from extractors.readers.perf.assembler import Assembler, Layout
from extractors.readers.perf.counts import Count
from extractors.readers.source import MAX_LINE, TraceFile

_BULK_FROM = 128 << 10
_THREADS = 2
_STAMP = re.compile(rb'(?:\{ ?"interval" ?: ?)?( *\d+[.,]\d+)')
_METRIC_VALUE = re.compile(r"(?<=#)|-?\d+\.\d")
_TOPDOWN_COUNTS = {"topdown_retiring", "topdown_total_slots"}
_FIELD = 24  # bytes of a right-aligned count, with room to spare
# Only lines that are read one by one give their share of time on a counter.
_SAMPLED_LINES_A_BLOCK = 50
_UNREADABLE = -1.0


class Lines(NamedTuple):
    """How one of perf's layouts is read."""

    take: Callable[[str], None]
    parse: Callable[[str], Count | None]  # which must have no effect
    is_metric: Callable[[str], bool]
    point: str | None  # None where counts are right-aligned and grouped, as for people


class _Intervals(NamedTuple):
    """A block's lines, in stretches that share a time stamp."""

    block: TextBlock
    edges: Indices  # the first line of each, and the end
    fits: Mask
    ends: Floats  # of those that fit
    values: Floats


def read(source: TraceFile, into: Assembler, lines: Lines) -> None:
    if not source.is_longer_than(_BULK_FROM):
        for line in source.lines():
            lines.take(line)
        return
    # Once glibc has freed a block this large it keeps smaller ones for reuse. Otherwise every
    # temporary array is mapped and faulted in afresh, which takes a quarter of the time.
    np.empty(30 << 20, np.uint8)
    _Reader(source, into, lines).read()


class _Reader:
    def __init__(self, source: TraceFile, into: Assembler, lines: Lines) -> None:
        self._source, self._into, self._lines = source, into, lines
        self._pattern: _Pattern | None = None
        self._lines_to_sample = 0

    def read(self) -> None:
        pending: deque[tuple[_Pattern, Future[_Intervals]]] = deque()
        with ThreadPoolExecutor(_THREADS) as pool:
            for data in _whole_intervals(self._source.blocks()):
                if not (pattern := self._pattern or self._learn(data)):
                    while pending:
                        self._settle(*pending.popleft())
                    self._line_by_line(data)
                    continue
                pending.append((pattern, pool.submit(pattern.apply, data)))
                if len(pending) > _THREADS:
                    self._settle(*pending.popleft())
            while pending:
                self._settle(*pending.popleft())

    def _learn(self, data: bytes) -> "_Pattern | None":
        """From the block's last interval, which is the least likely to have a heading."""
        if start := _last_interval(data):
            texts = [line for line in data[start:].decode("latin-1").split("\n") if line.strip()]
            parsed = [self._lines.parse(line) for line in texts]
            if self._is_regular(texts, parsed):
                self._pattern = _Pattern(texts, parsed, self._lines.point, self._into)
        return self._pattern

    def _is_regular(self, texts: list[str], parsed: list[Count | None]) -> bool:
        keys = {counts.series_of(each).key for each in parsed if each and each.event}
        for text, count in zip(texts, parsed, strict=True):
            if count:
                if count.time is None or not 0 < count.span[2] < WIDEST or not text.isascii():
                    return False
            elif not (_STAMP.match(text.encode()) and self._lines.is_metric(text)):
                return False
        # Top-down shares and miss rates are among the metrics, which are not read in bulk.
        needs_metrics = not keys & _TOPDOWN_COUNTS and counts.shows_topdown("\n".join(texts))
        needs_metrics |= any(map(miss_rates.hides_counts, texts, parsed))
        return bool(keys and _STAMP.match(texts[0].encode())) and not needs_metrics

    def _settle(self, pattern: "_Pattern", applying: "Future[_Intervals]") -> None:
        block, edges, fits, ends, values = applying.result()
        rows: Indices = np.cumsum(fits) - fits
        if not fits.any() and pattern is self._pattern:
            self._pattern = None
        self._lines_to_sample += _SAMPLED_LINES_A_BLOCK
        if len(fits) > 2 and self._lines_to_sample >= pattern.length:
            fits[len(fits) // 2], self._lines_to_sample = False, 0
        offsets = np.append(block.lines.starts, len(block.data))
        for first, past in pairwise([0, *np.flatnonzero(np.diff(fits)) + 1, len(fits)]):
            own = slice(rows[first], rows[first] + past - first)
            if fits[first] and self._into.add_intervals(pattern.layout, ends[own], values[own]):
                self._source.line += int(edges[past] - edges[first])
            else:
                self._line_by_line(block.data[offsets[edges[first]] : offsets[edges[past]]])

    def _line_by_line(self, data: bytes) -> None:
        for line in self._source.lines_of(data):
            self._lines.take(line)


def _last_interval(data: bytes) -> int:
    """Where the lines with the last time stamp start. Zero if that is not in the block."""
    if not (stamp := _STAMP.match(data, data.rfind(b"\n", 0, -1) + 1)):
        return 0
    opening, reach = b"\n" + data[stamp.start() : stamp.end() + 1], 1 << 12
    while (found := data.find(opening, max(0, len(data) - reach))) < len(data) - reach + 2 * WIDEST:
        if reach > len(data):
            break
        reach *= 4
    return 0 if data.startswith(opening[1:]) else found + 1


def _whole_intervals(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Moves each block's last interval, which may be unfinished, into the next."""
    held = b""
    for block in blocks:
        cut = _last_interval(block)
        if cut or len(held) > MAX_LINE or not _STAMP.match(block):
            cut = cut or len(block)
            yield held + memoryview(block)[:cut]
            held = b""
        held += block[cut:]
    if held:
        yield held


class _Expected:
    """A piece of text for each line of an interval."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lengths = np.array([len(each) for each in texts])
        self._width = max(1, math.ceil(self.lengths.max() / 8)) * 8
        padded = "".join(each.ljust(self._width, "\0") for each in texts).encode("latin-1")
        self._words = np.frombuffer(padded, np.uint64)
        is_used = np.arange(self._width) < self.lengths[:, None]
        self._masks = (is_used * np.uint8(255)).ravel().view(np.uint64)

    def is_at(self, block: TextBlock, starts: Indices) -> Mask:
        """For each interval, which is a row of `starts`."""
        words = block.windows(starts, self._width).view(np.uint64).reshape(len(starts), -1)
        words ^= self._words
        words &= self._masks
        return np.asarray(words.max(axis=1) == 0)


class _Pattern:
    """A line is a stamp, a text that names its place, a count, and a text that names its event."""

    def __init__(
        self, texts: list[str], parsed: list[Count | None], point: str | None, into: Assembler
    ) -> None:
        stamp = _STAMP.match(texts[0].encode())
        assert stamp
        self.length, self._point = len(texts), point
        self._stamp_start, self._stamp_end = stamp.span(1)
        self._stamp_point, self._after_stamp = (
            "," if b"," in stamp[1] else ".",
            texts[0][stamp.end()],
        )
        places, events, widths, self._samples, counted = [], [], [], [], []
        for index, (text, count) in enumerate(zip(texts, parsed, strict=True)):
            if not (count and count.event):
                value = _METRIC_VALUE.search(text, stamp.end())
                places.append(f"{text}\n"[stamp.end() : value and value.start()][:WIDEST])
                continue
            start, end, label_end = count.span
            if point is None:
                start = max(len(text[:start].rstrip()) + 1, min(start, end - _FIELD))
            places.append(text[stamp.end() : start])
            events.append(f"{text}\n"[end : label_end + 1])
            widths.append(end - start)
            counted.append(index)
            self._samples.append(count)
        self._places, self._events = _Expected(places), _Expected(events)
        self._widths, self._after_count = np.array(widths), ord(events[0][0])
        self._counted = slice(None) if len(counted) == len(texts) else np.array(counted)
        self._into = into

    @functools.cached_property
    def layout(self) -> Layout:
        return self._into.layout_of(self._samples)

    def apply(self, data: bytes) -> _Intervals:
        block = TextBlock(data)
        starts, ends = block.lines
        is_titles = (block.bytes[starts] == ord("#")) & (block.bytes[starts + 2] == ord(" "))
        lines = np.flatnonzero((ends > starts) & ~is_titles)
        starts = starts[lines]
        firsts = self._new_stamps(block, starts)
        fits = np.diff(firsts, append=len(starts)) == self.length
        edges = np.concatenate([[0], lines[firsts[1:]], [len(block)]])
        if not fits.any():
            return _Intervals(
                block, edges, np.zeros(len(edges) - 1, bool), np.empty(0), np.empty(0)
            )
        is_right, stamps, values = self._read(
            block, starts[firsts[fits, None] + np.arange(self.length)]
        )
        fits[fits] = is_right
        return _Intervals(block, edges, fits, stamps[is_right], values[is_right])

    def _new_stamps(self, block: TextBlock, starts: Indices) -> Indices:
        width = min(16, self._stamp_end)
        words = block.windows(starts + (self._stamp_end - 16), 16)
        words[:, : 16 - width] = 0
        high, low = words.view(np.uint64).T
        return np.flatnonzero(
            np.append(len(starts), (high[1:] != high[:-1]) | (low[1:] != low[:-1]))
        )

    def _read(self, block: TextBlock, starts: Indices) -> tuple[Mask, Floats, Floats]:
        """`starts` has a row of lines for each interval."""
        first = starts[:, 0]
        after = block.find(ord(self._after_stamp), first + self._stamp_end - 2)
        stamps = block.numbers(
            Cells(first + self._stamp_start, after), self._stamp_point, _unreadable
        )
        places = starts + (after - first)[:, None]
        counts_at = (places + self._places.lengths)[:, self._counted]
        if self._point is None:
            events = counts_at + self._widths
        else:
            events = block.find(self._after_count, counts_at)
        values = block.numbers(Cells(counts_at, events), self._point, self._odd_count)
        is_right = self._places.is_at(block, places) & self._events.is_at(block, events)
        return is_right & (stamps > 0) & ~(values < 0).any(axis=1), stamps, values

    def _odd_count(self, text: str) -> float:
        if re.fullmatch(counts.ABSENT, text):
            return math.nan
        try:
            return numbers.grouped(text) if self._point is None else _UNREADABLE
        except ValueError:
            return _UNREADABLE


def _unreadable(text: str) -> float:
    return _UNREADABLE
