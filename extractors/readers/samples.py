"""A tool's own metrics by sample and scope. Samples' lengths are known only once all are read."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from extractors.model.trace import Floats, Indices, Scope, Series
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, timeline
from extractors.readers.timeline import Timeline

Place = tuple[Scope, int]  # with its group
WHOLE: Place = ((), 0)


def numbered_scope(kind: str, number: str) -> Scope:
    """A socket or CPU under the name that perf gives it."""
    return ((kind, {"socket": "S", "cpu": "CPU"}.get(kind, "") + number),)


class Samples:
    """Filled a column at a time, or with `begin` and `put` a value at a time."""

    def __init__(self) -> None:
        self.stamps: list[float] = []
        self._columns: dict[tuple[Place, str], list[tuple[Indices, Floats]]] = defaultdict(list)
        self._singles: dict[tuple[Place, str], dict[int, float]] = defaultdict(dict)

    def __len__(self) -> int:
        return len(self.stamps)

    def begin(self, stamp: float = math.nan) -> None:
        self.stamps.append(stamp)

    def has(self, title: str, place: Place = WHOLE) -> bool:
        """Whether the last sample has that title."""
        return len(self.stamps) - 1 in self._singles.get((place, title), ())

    def put(self, title: str, value: float, place: Place = WHOLE) -> None:
        """Adds to the last sample, or begins another if that has the title already."""
        by_sample = self._singles[place, title]
        if not self.stamps or len(self.stamps) - 1 in by_sample:
            self.begin()
        by_sample[len(self.stamps) - 1] = value

    def extend(self, stamps: Floats) -> Indices:
        """Begins a sample for each, and gives their indices."""
        self.stamps += stamps.tolist()
        return np.arange(len(self.stamps) - len(stamps), len(self.stamps))

    def put_columns(
        self, indices: Indices, titles: Sequence[tuple[Place, str]], values: Floats
    ) -> None:
        for title, column in zip(titles, values.T, strict=True):
            self._columns[title].append((indices, column))

    def drop(self, titles: Collection[str]) -> None:
        """Forgets these columns, in every place."""
        for key in [key for key in self._columns if key[1] in titles]:
            del self._columns[key]

    def as_intervals(self, builder: TraceBuilder, seconds: Floats | float | None = None) -> None:
        """`seconds` is each sample's length, where the tool states it. Else the stamps tell."""
        if not self.stamps:
            return
        if seconds is None:
            times = timeline.of_stamps(np.array(self.stamps), builder.notes)
        else:
            times = timeline.of_lengths(np.full(len(self), seconds, float))
        builder.notes.has_timeline = True
        self.as_windows(builder, times.with_known_lengths(builder.notes))

    def as_runs(self, builder: TraceBuilder, seconds: Floats | None = None) -> None:
        """Each sample is a report of a whole run."""
        order = np.arange(len(self))
        if seconds is None or not (seconds > 0).all():
            builder.notes.time_is_nominal, seconds = True, np.ones(len(self))
        self.as_windows(builder, Timeline(order, order, np.zeros(len(self)), seconds))

    def as_windows(self, builder: TraceBuilder, times: Timeline) -> None:
        series: dict[Series, Floats] = {}
        for (scope, group), columns in self._by_place(builder).items():
            in_order = {title: column[times.order] for title, column in columns.items()}
            series |= metrics.series_of(in_order, times.seconds, builder.notes, scope, group)
        builder.add_table(times.points, times.start, times.seconds, series)

    def _by_place(self, builder: TraceBuilder) -> Mapping[Place, Mapping[str, Floats]]:
        for key, put in self._singles.items():
            self._columns[key].append((np.array([*put], np.intp), np.array([*put.values()])))
        builder.check_size(len(self), len(self._columns))
        places: dict[Place, dict[str, Floats]] = defaultdict(dict)
        for place, title in list(self._columns):
            column = places[place][title] = np.full(len(self), math.nan)
            for indices, values in self._columns.pop((place, title)):
                column[indices] = values
        return places


class ScopedRows:
    """For tables with a row for each scope: rows that share a stamp are one sample."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._seen: set[Scope] = set()

    def add(
        self, stamps: Floats, scopes: Sequence[Scope], titles: Sequence[str], values: Floats
    ) -> None:
        samples, seen = self._samples, self._seen
        indices, rows = [], defaultdict(list)
        for row, (stamp, scope) in enumerate(zip(stamps.tolist(), scopes, strict=True)):
            if scope in seen or not samples.stamps or abs(stamp - samples.stamps[-1]) > 0:
                samples.begin(stamp)
                seen.clear()
            seen.add(scope)
            indices.append(len(samples.stamps) - 1)
            rows[scope].append(row)
        sample_of = np.array(indices, np.intp)
        for scope, of_scope in rows.items():
            placed = [((scope, 0), title) for title in titles]
            samples.put_columns(sample_of[of_scope], placed, values[of_scope])
