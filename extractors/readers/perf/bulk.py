"""Reads long `perf stat -I` output, in any layout, with no Python work for each line.

perf prints the same lines in every interval, with other numbers. One interval is parsed in the
ordinary way, and becomes a pattern. Intervals whose text fits it give their numbers in bulk, and
all others are read line by line.
"""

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
from extractors.readers.source import MAX_LINE, TraceFile, decode

_BULK_FROM = 128 << 10  # a shorter file is quick enough line by line
_THREADS = 2  # numpy lets go of the interpreter's lock, and each thread costs a block's arrays
_STAMP = re.compile(rb'(?:\{ ?"interval" ?: ?)?( *\d+[.,]\d+)')
_METRIC_VALUE = re.compile(r"(?<=#)|-?\d+\.\d")
_TOPDOWN_COUNTS = {"topdown_retiring", "topdown_total_slots"}
_FIELD = 24  # bytes of a right-aligned count, with room to spare
_SAMPLED_LINES_A_BLOCK = 50  # which adds little to a block's time
_UNREADABLE = -1.0  # as no count or stamp is


class LineReader(NamedTuple):
    """How one of perf's layouts is read line by line."""

    take: Callable[[str], None]
    parse: Callable[[str], Count | None]  # which must have no effect
    is_metric: Callable[[str], bool]
    point: str | None  # None where counts are right-aligned and grouped, as for people


class _Intervals(NamedTuple):
    """A block's lines, in stretches that share a time stamp."""

    data: bytes
    edges: Indices  # the first line of each, and the end
    offsets: Indices  # the same, in bytes
    fits: Mask
    ends: Floats  # of those that fit
    values: Floats


def read(source: TraceFile, assembler: Assembler, reader: LineReader) -> None:
    if not source.is_longer_than(_BULK_FROM):
        for line in source.lines():
            reader.take(line)
        return
    # Once glibc has freed a block this large it keeps smaller ones for reuse. Otherwise every
    # temporary array is mapped and faulted in afresh, which takes a quarter of the time.
    np.empty(30 << 20, np.uint8)
    _BulkReader(source, assembler, reader).read()


class _BulkReader:
    def __init__(self, source: TraceFile, assembler: Assembler, reader: LineReader) -> None:
        self._source, self._assembler, self._reader = source, assembler, reader
        self._pattern: _Pattern | None = None
        self._lines_to_sample = 0

    def read(self) -> None:
        pending: deque[tuple[_Pattern, Future[_Intervals]]] = deque()
        with ThreadPoolExecutor(_THREADS) as pool:
            for data in _whole_intervals(self._source.blocks()):
                if pattern := self._pattern or self._learn(data):
                    self._pattern = pattern
                    pending.append((pattern, pool.submit(pattern.apply, data)))
                while len(pending) > (_THREADS if pattern else 0):
                    self._add(*pending.popleft())
                if not pattern:
                    self._line_by_line(data)
            while pending:
                self._add(*pending.popleft())

    def _learn(self, data: bytes) -> "_Pattern | None":
        """The pattern of the block's last interval, which is the least likely to have a heading."""
        if not (start := _last_interval(data)):
            return None
        texts = [line for line in data[start:].decode("latin-1").split("\n") if line.strip()]
        parsed = [*map(self._reader.parse, texts)]
        is_usable = self._is_regular(texts, parsed) and not _needs_metrics(texts, parsed)
        return _Pattern(texts, parsed, self._reader.point) if is_usable else None

    def _is_regular(self, texts: list[str], parsed: list[Count | None]) -> bool:
        """Whether each line has a time stamp, and a count or a metric."""
        for text, count in zip(texts, parsed, strict=True):
            if count:
                if count.time is None or not 0 < count.span[2] < WIDEST or not text.isascii():
                    return False
            elif not (_STAMP.match(text.encode()) and self._reader.is_metric(text)):
                return False
        has_event = any(count and count.event for count in parsed)
        return bool(has_event and _STAMP.match(texts[0].encode()))

    def _add(self, pattern: "_Pattern", applying: "Future[_Intervals]") -> None:
        data, edges, offsets, fits, ends, values = applying.result()
        rows: Indices = np.cumsum(fits) - fits
        if not fits.any() and pattern is self._pattern:
            self._pattern = None
        self._lines_to_sample += _SAMPLED_LINES_A_BLOCK
        is_due = len(fits) > 2 and self._lines_to_sample >= pattern.length
        sampled = len(fits) // 2 if is_due else -1
        for first, past in pairwise([0, *np.flatnonzero(np.diff(fits)) + 1, len(fits)]):
            if fits[first]:
                pattern.layout = pattern.layout or self._assembler.layout_of(pattern.counts)
                stretch = slice(rows[first], rows[first] + past - first)
                if self._assembler.add_intervals(pattern.layout, ends[stretch], values[stretch]):
                    self._source.line += int(edges[past] - edges[first])
                    if first <= sampled < past:
                        self._sample(data[offsets[sampled] : offsets[sampled + 1]])
                    continue
            self._line_by_line(data[offsets[first] : offsets[past]])

    def _sample(self, interval: bytes) -> None:
        """Notes each count's share of time on a counter, which is not read in bulk."""
        parsed = map(self._reader.parse, decode(interval).split("\n"))
        self._assembler.layout_of([count for count in parsed if count and count.event])
        self._lines_to_sample = 0

    def _line_by_line(self, data: bytes) -> None:
        for line in self._source.lines_of(data):
            self._reader.take(line)


def _needs_metrics(texts: list[str], parsed: list[Count | None]) -> bool:
    """Whether top-down shares or counts must come from the metrics, which are not read in bulk."""
    whole = "\n".join(texts).lower()
    if "_miss_rate" in whole and any(map(miss_rates.hides_counts, texts, parsed)):
        return True
    keys = (counts.series_of(count).key for count in parsed if count and count.event)
    has_shares = ("%" in whole or "percent" in whole) and counts.shows_topdown(whole)
    return has_shares and _TOPDOWN_COUNTS.isdisjoint(keys)


def _last_interval(data: bytes) -> int:
    """Where the lines with the last time stamp start. Zero if that is not in the block."""
    if not (stamp := _STAMP.match(data, data.rfind(b"\n", 0, -1) + 1)):
        return 0
    opening, reach = b"\n" + data[stamp.start() : stamp.end() + 1], 1 << 12
    while (first := data.find(opening, max(0, len(data) - reach))) < len(data) - reach + 2 * WIDEST:
        if reach > len(data):
            break
        reach *= 4
    return 0 if data.startswith(opening[1:]) else first + 1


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
    """A piece of text for each line of an interval, compared eight bytes at a time."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lengths = np.array([*map(len, texts)])
        self._width = max(1, math.ceil(self.lengths.max() / 8)) * 8
        padded = "".join(text.ljust(self._width, "\0") for text in texts).encode("latin-1")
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

    def __init__(self, texts: list[str], parsed: list[Count | None], point: str | None) -> None:
        stamp = _STAMP.match(texts[0].encode())
        assert stamp
        self.length, self._point = len(texts), point
        self.counts: list[Count] = []
        self.layout: Layout | None = None  # once an interval has fitted
        self._stamp_start, self._stamp_end = stamp.span(1)
        self._stamp_point = "," if b"," in stamp[1] else "."
        self._after_stamp = ord(texts[0][self._stamp_end])
        places, events, widths, counted = [], [], [], []
        for index, (text, count) in enumerate(zip(texts, parsed, strict=True)):
            if not (count and count.event):
                value = _METRIC_VALUE.search(text, self._stamp_end)
                places.append(f"{text}\n"[self._stamp_end : value and value.start()][:WIDEST])
                continue
            start, end, label_end = count.span
            if point is None:
                start = max(len(text[:start].rstrip()) + 1, min(start, end - _FIELD))
            places.append(text[self._stamp_end : start])
            events.append(f"{text}\n"[end : label_end + 1])
            widths.append(end - start)
            counted.append(index)
            self.counts.append(count)
        self._places, self._events = _Expected(places), _Expected(events)
        self._widths, self._after_count = np.array(widths), ord(events[0][0])
        self._counted = slice(None) if len(counted) == len(texts) else np.array(counted)

    def apply(self, data: bytes) -> _Intervals:
        block = TextBlock(data)
        starts, ends = block.lines
        is_titles = (block.bytes[starts] == ord("#")) & (block.bytes[2:][starts] == ord(" "))
        lines = np.flatnonzero((ends > starts) & ~is_titles)
        starts = starts[lines]
        firsts = self._new_stamps(block, starts)
        fits = np.diff(firsts, append=len(starts)) == self.length
        edges = np.concatenate([[0], lines[firsts[1:]], [len(block)]])
        offsets = np.concatenate([[0], starts[firsts[1:]], [len(data)]])
        if not fits.any():
            fits = np.zeros(len(edges) - 1, bool)
            return _Intervals(data, edges, offsets, fits, np.empty(0), np.empty(0))
        by_interval = starts[firsts[fits, None] + np.arange(self.length)]
        is_right, stamps, values = self._read(block, by_interval)
        fits[fits] = is_right
        return _Intervals(data, edges, offsets, fits, stamps[is_right], values[is_right])

    def _new_stamps(self, block: TextBlock, starts: Indices) -> Indices:
        """The lines whose stamp differs from the one above, in its last 16 bytes."""
        words = block.windows(starts + (self._stamp_end - 16), 16)
        words[:, : max(0, 16 - self._stamp_end)] = 0
        high, low = words.view(np.uint64).T
        is_new = np.ones(len(starts), bool)
        is_new[1:] = (high[1:] != high[:-1]) | (low[1:] != low[:-1])
        return np.flatnonzero(is_new)

    def _read(self, block: TextBlock, starts: Indices) -> tuple[Mask, Floats, Floats]:
        """For each interval, whose lines are a row of `starts`: if it fits, its end and counts."""
        first = starts[:, 0]
        after = block.find(self._after_stamp, first + self._stamp_end - 2)
        stamp_cells = Cells(first + self._stamp_start, after)
        stamps = block.numbers(stamp_cells, self._stamp_point, lambda _: _UNREADABLE)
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
