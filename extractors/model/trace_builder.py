"""Collects counts, one at a time or in blocks, into a trace of bounded size."""

import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from extractors.base.errors import InputError
from extractors.base.reasons import ASIDE, Reason
from extractors.model.trace import Floats, Indices, Notes, Series, Trace

# Far past any real trace. They bound the memory that a wrong or hostile file can take.
MAX_SERIES, MAX_CELLS = 100_000, 24_000_000
# Past this many values, neighbouring intervals are merged. Sums, and so features, stay exact.
MERGE_ABOVE = 6_000_000
_FLUSH_AT = 200_000  # single counts, which take three times the room of those in a block
_FIELDS = {"point": int, "repeat": int, "start": float, "duration": float, "intervals": int}
_WINDOW = np.dtype([*_FIELDS.items()])
Windows = np.ndarray[tuple[int, ...], np.dtype[np.void]]


@dataclass
class _Block:
    windows: Windows
    columns: Indices
    values: Floats

    @property
    def cost(self) -> int:
        return self.values.size + self.windows.nbytes // self.values.itemsize


class TraceBuilder:
    """Call `begin` for each window, then `add` for each of its counts, then `finish`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes = Notes()
        self._points: dict[str, int] = {}
        self._columns: dict[Series, int] = {}
        self._shares, self._readings = array("d"), array("d")
        self._blocks: list[_Block] = []
        self._cost = 0
        self._merged = 1
        self._clear_pending()

    def _clear_pending(self) -> None:
        self._windows: list[tuple[int, int, float, float, int]] = []
        self._rows, self._cells, self._values = array("q"), array("q"), array("d")

    def begin(self, point: str, start: float = 0.0, duration: float = math.nan) -> None:
        if len(self._values) > _FLUSH_AT:
            self._flush()
        self._windows.append((self._point(point), 0, start, duration, 1))

    def set_duration(self, duration: float) -> None:
        """For formats that give a window's length after its counts."""
        self._windows[-1] = (*self._windows[-1][:3], duration, 1)

    def add(self, series: Series, value: float, counted: float = 1.0) -> None:
        """Adds a count to the last window. A series that is given twice there is averaged."""
        column = self.column(series)
        if math.isfinite(value):
            self._rows.append(len(self._windows) - 1)
            self._cells.append(column)
            self._values.append(value)
            self._shares[column] += counted
            self._readings[column] += 1

    def add_row(self, columns: Sequence[int], values: Sequence[float]) -> None:
        """As `add`, for many counts that were not multiplexed."""
        self._rows.extend([len(self._windows) - 1] * len(columns))
        self._cells.extend(columns)
        self._values.extend(values)

    def add_table(
        self,
        points: Sequence[str],
        start: Floats,
        duration: Floats,
        values: Mapping[Series, Floats],
        intervals: Indices | int = 1,
    ) -> None:
        """Many windows at once, each series as a column."""
        if values:
            self.check_size(len(points), len(values))
            windows = self.windows(points, start, duration)
            windows["intervals"] = intervals
            columns = np.array([self.column(series) for series in values], np.intp)
            self.add_block(windows, columns, np.array([*values.values()]).T)

    def windows(self, points: Sequence[str] | str, start: Floats, duration: Floats) -> Windows:
        """The rows for `add_block`, each with its point or all with one."""
        windows = np.zeros(len(start), _WINDOW)
        labels = [points] if isinstance(points, str) else points
        windows["point"] = [self._point(label) for label in labels]
        windows["start"], windows["duration"], windows["intervals"] = start, duration, 1
        return windows

    def add_block(self, windows: Windows, columns: Indices, values: Floats) -> None:
        """`values` has a row for each window. Columns that repeat are averaged."""
        self._flush()
        if np.bincount(columns).max(initial=0) > 1:
            rows, at = np.nonzero(~np.isnan(values))
            columns, values = pivoted(len(windows), rows, columns[at], values[rows, at])
        if len(windows):
            self._store(_Block(windows, columns, values))

    def note_shares(self, column: int, total: float, readings: float) -> None:
        """The shares of time for which a series was on a counter, summed over some readings."""
        self._shares[column] += total
        self._readings[column] += readings

    def finish(self) -> Trace:
        self._flush()
        count = sum(len(block.windows) for block in self._blocks)
        self.check_size(count, len(self._columns))
        windows = np.concatenate([np.zeros(0, _WINDOW), *(block.windows for block in self._blocks)])
        values = np.empty((count, len(self._columns)), order="F")
        while self._blocks:  # each block is freed once copied
            block = self._blocks.pop()
            rows = values[count - len(block.windows) : count]
            if len(block.columns) < len(self._columns):
                rows[:] = math.nan
            rows[:, block.columns] = block.values
            count -= len(block.windows)
        if self._merged > 1:
            merged = (
                f"The trace is long, so up to {self._merged} neighbouring intervals were merged. "
                "Values are exact; the spread and phases are those of the merged intervals."
            )
            self.notes.warn(Reason(ASIDE, merged))
        return Trace(
            points=list(self._points),
            **{name: windows[name].copy() for name in _FIELDS},  # each contiguous
            series=list(self._columns),
            values=values,
            counted=np.where(self._readings, self._shares / np.maximum(self._readings, 1), 1),
            notes=self.notes,
        )

    def _point(self, label: str) -> int:
        return self._points.setdefault(label, len(self._points))

    def column(self, series: Series) -> int:
        """The series' column, which is added if it is new."""
        column = self._columns.setdefault(series, len(self._columns))
        if column == len(self._shares):
            if column == MAX_SERIES:
                raise InputError(
                    f"{self.name}: more than the limit of {MAX_SERIES:,} event and scope pairs. "
                    "Record with coarser scopes."
                )
            self._shares.append(0.0)
            self._readings.append(0)
        return column

    def check_size(self, windows: int, series: int = 1) -> None:
        if windows * series > MAX_CELLS:
            raise InputError(
                f"{self.name}: windows times series exceeds the limit of {MAX_CELLS:,}. "
                "Split the file."
            )

    def _flush(self) -> None:
        if not self._windows:
            return
        rows, cells = np.array(self._rows, np.intp), np.array(self._cells, np.intp)
        self.check_size(len(self._windows), int(np.count_nonzero(np.bincount(cells))))
        columns, values = pivoted(len(self._windows), rows, cells, np.array(self._values))
        block = _Block(np.array(self._windows, _WINDOW), columns, values)
        self._clear_pending()
        self._store(block)

    def _store(self, block: _Block) -> None:
        """Adds the block, and merges intervals for as long as that is needed and helps."""
        self._blocks.append(_merge(block, self._merged))
        self._cost += self._blocks[-1].cost
        while self._cost > MERGE_ABOVE and self.notes.has_timeline:
            before = self._cost
            self._blocks = [_merge(stored, 2) for stored in self._blocks]
            self._cost = sum(stored.cost for stored in self._blocks)
            self._merged *= 2 if self._cost < before else 1
            if self._cost > 0.75 * before:
                break
        self.check_size(self._cost)


def pivoted(count: int, rows: Indices, columns: Indices, values: Floats) -> tuple[Indices, Floats]:
    """The columns in use, and a matrix of `count` rows. A cell's values are averaged."""
    is_used = np.bincount(columns) > 0
    used, is_known = np.flatnonzero(is_used), np.isfinite(values)
    cell = (rows * len(used) + (np.cumsum(is_used) - 1)[columns])[is_known]
    sums = np.bincount(cell, values[is_known], count * len(used))
    with np.errstate(invalid="ignore"):
        return used, (sums / np.bincount(cell, minlength=len(sums))).reshape(count, len(used))


def _merge(block: _Block, factor: int) -> _Block:
    """Sums windows in groups of `factor`. Only those with the same gaps share a group."""
    if factor == 1 or not block.values.size:
        return block
    windows = block.windows
    weights = np.random.default_rng(0).integers(1, 1 << 48, len(block.columns))
    gaps = np.isnan(block.values) @ weights
    order = np.lexsort((gaps, windows["point"]))
    kind = np.stack([gaps[order], windows["point"][order]])
    new_kind = np.append(True, (kind[:, 1:] != kind[:, :-1]).any(axis=0))
    index = np.arange(len(order))
    firsts = np.flatnonzero((index - np.maximum.accumulate(index * new_kind)) % factor == 0)

    merged = windows[order[firsts]]
    for summed in ("duration", "intervals"):
        merged[summed] = np.add.reduceat(windows[summed][order], firsts)
    values = np.add.reduceat(block.values[order], firsts, axis=0)
    in_time = np.argsort(order[firsts])
    return _Block(merged[in_time], block.columns, values[in_time])
