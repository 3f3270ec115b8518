"""Sorts perf's counts into runs and intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extractors.model.trace import RESIDENCY, Floats, Indices, Scope, Series
from extractors.model.trace_builder import TraceBuilder
from extractors.readers.perf import counts, miss_rates
from extractors.readers.perf.counts import CLOCKS, Count, Share
from extractors.readers.source import TraceFile

# These stop a file that is no trace from filling the memory.
MAX_WINDOW_LINES = 1_000_000
_REPEATS_CHECKED_EVERY, _MOST_REPEATS = 20_000, 1000
_DISAGREE = 1.25  # a ratio of two counts of one event that is more than multiplexing explains
_CYCLES = ("cycles", "cpu_cycles")


class Layout(NamedTuple):
    """The lines of every interval in a regular stretch."""

    columns: Indices  # of the trace
    clocks: dict[int, float]  # by line, the factor to nanoseconds
    events: set[str]
    cgroups: set[str]
    is_hybrid: bool


class Assembler:
    def __init__(self, source: TraceFile, builder: TraceBuilder) -> None:
        self._source, self._builder, self.notes = source, builder, builder.notes
        self.events: set[str] = set()  # of this run's finished intervals
        self.cgroups: set[str] = set()
        self.has_places = False  # as --per-socket and its like give every line
        self.elapsed, self.cpu_seconds = math.nan, 0.0  # where the run's footer gives them
        self.core_type = ""  # of the top-down lines that follow
        self._runs = 0
        self._in_run = self._saw_start = False
        self._clock = 0.0  # the end of the last finished interval
        self._window: list[Count] = []
        self._shares: list[tuple[Share, Scope]] = []
        self._spellings: dict[tuple[str, str], tuple[str, str]] = {}

    def start_run(self) -> None:
        """Begins a run at perf's own mark, which shows that its start is not cut off."""
        self.end_run()
        self._saw_start = True

    def end_run(self) -> None:
        self._close_window()
        self._in_run, self._saw_start, self._clock = False, False, 0.0
        self.elapsed, self.cpu_seconds = math.nan, 0.0
        self.events.clear()
        self.cgroups.clear()

    @property
    def is_timed(self) -> bool:
        return bool(self._clock or (self._window and self._window[0].time is not None))

    def add(self, count: Count) -> None:
        """Takes the next line's count. One with no event only marks its interval."""
        if count.time is None and (self.is_timed or not count.event):
            return  # --summary repeats the intervals
        if self._window and count.time != self._window[0].time:
            self._close_window()
        if count.time is not None and not self._window and count.time <= self._clock:
            self.end_run()
        self._window.append(count)
        self.has_places = bool(count.place) if count.event else self.has_places
        if len(self._window) > MAX_WINDOW_LINES:
            raise self._source.error(f"more than {MAX_WINDOW_LINES:,} counts with no time stamp")
        if not len(self._window) % _REPEATS_CHECKED_EVERY:
            distinct = {(line.event, line.place, str(line.value)) for line in self._window}
            if _MOST_REPEATS * len(distinct) < len(self._window):
                raise self._source.error(
                    "the same few lines come over and over, as in no real trace"
                )

    def add_share(self, share: Share, place: str | None = None) -> None:
        """Adds a top-down share, at the last count's place unless its line names one."""
        last = self._window[-1] if self._window else Count("", 0)
        scope = counts.scope(last.place if place is None else place, last.cgroup)
        core_type = (("core_type", self.core_type),) if self.core_type else ()
        self._shares.append((share, scope + core_type))

    def layout_of(self, window: Sequence[Count]) -> Layout:
        """The layout of one interval's counts. Notes their shares of time on a counter."""
        columns, clocks, is_hybrid = [], {}, False
        for line, count in enumerate(window):
            series = self._series_of(count)
            columns.append(self._builder.column(series))
            is_hybrid |= "core_type" in dict(series.scope)
            if series.key in CLOCKS and count.absence != "not supported":
                clocks[line] = counts.to_nanoseconds(count)
            elif count.absence:
                self.notes.unavailable.setdefault(series.key, count.absence)
            else:
                self._builder.note_shares(columns[-1], count.share, 1)
        events, cgroups = {count.event for count in window}, {count.cgroup for count in window}
        return Layout(np.array(columns, np.intp), clocks, events, cgroups, is_hybrid)

    def add_intervals(self, layout: Layout, ends: Floats, values: Floats) -> bool:
        """Whole intervals at once, with a column for each line. False if they need `add`."""
        last = self._window[0].time if self._window else self._clock
        if last is None or not (np.diff(ends, prepend=last) > 0).all():
            return False
        if layout.is_hybrid and self.notes.covers != "system":
            return False
        self._close_window()
        if clocks := [*layout.clocks]:
            values[:, clocks] = np.nan_to_num(values[:, clocks]) * [*layout.clocks.values()]
        starts = np.append(self._clock, ends[:-1])
        self.notes.has_timeline = True
        windows = self._builder.windows(self._run(), starts, ends - starts)
        self._builder.add_block(windows, layout.columns, values)
        self._clock = float(ends[-1])
        self.events |= layout.events
        self.cgroups |= layout.cgroups
        return True

    def _series_of(self, count: Count) -> Series:
        """An event keeps its first spelling, since a second series would look half counted."""
        series = counts.series_of(count)
        spelling = series.event, series.unit
        first = self._spellings.setdefault((series.event.lower(), series.unit.lower()), spelling)
        return series if first == spelling else series._replace(event=first[0], unit=first[1])

    def _run(self) -> str:
        self._runs += not self._in_run
        self._in_run = True
        return f"run{self._runs}"

    def _close_window(self) -> None:
        window, self._window = self._window, []
        if window and (end := window[0].time) is not None:
            self.notes.has_timeline = True
            window = [count for count in window if count.event]
            self._add_window(window, self._clock, end - self._clock)
            if not self._clock and (self._saw_start or _was_enabled_for(window, end)):
                self.notes.whole_from_start.add(self._run())
            self._clock = end
            self.events.update(count.event for count in window)
            self.cgroups.update(count.cgroup for count in window)
        elif window or (self._shares and not self._clock):
            runs = _split_repeats(window) if math.isnan(self.elapsed) else [window]
            shares, per_run = self._shares, len(self._shares) // len(runs)
            for index, run in enumerate(runs):
                self._in_run, self._shares = False, shares[index * per_run : (index + 1) * per_run]
                self._add_window(run, 0.0, self.elapsed if self.elapsed > 0 else _elapsed(run))
            self._in_run = False
        self._shares = []

    def _add_window(self, window: list[Count], start: float, duration: float) -> None:
        builder, notes = self._builder, self.notes
        builder.begin(self._run(), start, duration)
        values: dict[Series, float] = {}
        for count in window:
            series, value = self._series_of(count), count.value
            if series.key in CLOCKS and count.absence != "not supported":
                # A clock that was not counted belongs to a task that did not run.
                value = 0.0 if count.absence else value * counts.to_nanoseconds(count)
            elif count.absence:
                notes.unavailable.setdefault(series.key, count.absence)
            earlier = values.setdefault(series, value)
            if count.time is None and max(earlier, value) > _DISAGREE * min(earlier, value):
                notes.warn(f"{count.event} is listed twice with unlike counts; the mean is used.")
            builder.add(series, value, count.share)
            if count.miss_rate is not None:
                builder.add(*miss_rates.hidden_count(series, value, count.miss_rate), count.share)

        if self.cpu_seconds > 0:
            builder.add(Series("user_and_system_time", unit="s"), self.cpu_seconds)
        for scope, share in self._residencies(window).items():
            builder.add(Series(RESIDENCY, scope), share)
        cycles = {series.scope: values[series] for series in values if series.key in _CYCLES}
        for (feature, value), scope in self._shares:
            weight = cycles.get(scope, duration if duration > 0 else 1.0)
            if math.isfinite(value * weight):
                notes.meanings[f"{feature}_weighted"] = "TopdownL1 as perf printed it"
                builder.add(Series(f"{feature}_weighted", scope), value * weight)
                builder.add(Series(f"{feature}_weight", scope), weight)

    def _residencies(self, window: list[Count]) -> dict[Scope, float]:
        """A process's share of time on each kind of core, whose counts perf scales up to all."""
        by_place: dict[Scope, dict[Scope, list[Count]]] = defaultdict(lambda: defaultdict(list))
        for count in window:
            scope = counts.series_of(count).scope
            is_split = self.notes.covers != "system" and "core_type" in dict(scope)
            if is_split and count.absence != "not supported":
                by_place[counts.scope(count.place, count.cgroup)][scope].append(count)
        residencies: dict[Scope, float] = {}
        for kinds in (kinds for kinds in by_place.values() if len(kinds) > 1):
            shares = {
                scope: float(np.mean([0 if line.absence else line.share for line in lines]))
                for scope, lines in kinds.items()
            }
            total = sum(shares.values())
            if self.notes.covers != "process" and (total > 1.02 or _unlike_cpu_counts(kinds)):
                self.notes.covers = "system"
            elif total:
                residencies |= {scope: share / total for scope, share in shares.items()}
        return residencies


def _was_enabled_for(window: list[Count], seconds: float) -> bool:
    """Whether some event's time is a whole multiple of these seconds: once for each CPU or PMU."""
    stated = (count.value for count in window if count.event.lower() == "duration_time")
    enabled = [*stated, *(count.running_ns / count.share for count in window[:64] if count.share)]
    units = np.array(enabled) / (1e9 * seconds or math.nan)
    return bool(((units > 0.9) & (abs(units - units.round()) < 0.005 * np.sqrt(units))).any())


def _unlike_cpu_counts(kinds: dict[Scope, list[Count]]) -> bool:
    """Whether kinds of core were enabled for unlike times, as only a whole system's are."""
    firsts = [lines[0] for lines in kinds.values()]
    enabled = [count.running_ns / count.share for count in firsts if count.share > 0.05]
    return len(enabled) > 1 and max(enabled) > 1.1 * min(enabled)


def _split_repeats(window: list[Count]) -> list[list[Count]]:
    """Splits runs that were appended with no heading, and show only as the same lines again."""
    keys = [(count.event, count.place, count.cgroup) for count in window]
    starts = [index for index, key in enumerate(keys) if index and key == keys[0]]
    for period in starts[:64]:
        if 2 * period <= len(keys) and keys[period:] == keys[:-period]:
            return [window[first : first + period] for first in range(0, len(window), period)]
    return [window]


def _elapsed(window: list[Count]) -> float:
    for count in window:
        if counts.series_of(count).key == "duration_time" and count.value > 0:
            return count.value / 1e9
    for count in window:
        if count.cpus_utilized > 0 and count.value > 0:
            return count.value * counts.to_nanoseconds(count) / 1e9 / count.cpus_utilized
    return math.nan
