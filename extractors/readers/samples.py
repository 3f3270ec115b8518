"""A time series of metric rows, whose lengths are known only once all are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from extractors.readers import metrics, table
from extractors.trace import Scope
from extractors.trace_builder import TraceBuilder


@dataclass
class Samples:
    stamps: list[float] = field(default_factory=list)
    _rows: list[dict[tuple[Scope, int], dict[str, float]]] = field(default_factory=list)

    def begin(self, stamp: float) -> None:
        self.stamps.append(stamp)
        self._rows.append({})

    def put(self, row: Mapping[str, float], scope: Scope = (), group: int = 0) -> None:
        self._rows[-1][scope, group] = dict(row)

    def add(self, stamp: float, row: Mapping[str, float], scope: Scope) -> None:
        """Rows that follow one another with one stamp, for different scopes, are one sample."""
        if not self.stamps or stamp != self.stamps[-1] or (scope, 0) in self._rows[-1]:
            self.begin(stamp)
        self.put(row, scope)

    def into(self, builder: TraceBuilder, has_rates: bool = True) -> None:
        """Rates need no clock: without one, each sample stands for a nominal second."""
        builder.notes.has_timeline = True
        for index, (run, start, seconds) in enumerate(table.intervals(self.stamps)):
            if math.isnan(seconds):
                start, seconds = index, 1.0 if has_rates else math.nan
                builder.notes.time_is_nominal = True
            builder.begin(run, start, seconds)
            for (scope, group), row in self._rows[index].items():
                metrics.add(builder, row, seconds, scope, group)
