"""A monitor's readings, by sample and GPU, as a trace. Each feature is their mean."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from extractors.base.caller import argument
from extractors.base.errors import abridged
from extractors.model import catalog
from extractors.model.trace import DETAIL, Floats, Indices, Mask, Series
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers, timeline
from extractors.readers.table import coded

SLICE = "MIG"  # in the name of a GPU that is only part of one
_ONE_SAMPLE_SECONDS = 0.1  # a sample's rows are stamped within milliseconds of each other
_UNIT = re.compile(r" ?(%|W|MHz)$", re.I)
_NO_DRAM_FIELD = {
    "DCGM": "it has no value of field 1005, DRAM active, which needs DCGM's profiling module",
    "nvidia-smi": "nvidia-smi's memory utilization is a share of time, not of bandwidth. Use DCGM",
    "amd-smi": "amd-smi's memory activity is not known to be a share of the peak bandwidth",
}


class Field(NamedTuple):
    title: str  # as its tool spells it
    feature: str
    scale: float = 1  # to the feature's unit


def parsed(texts: Iterable[str], decimal_comma: bool = False) -> Floats:
    """The numbers in cells that may have a unit, with NaN for N/A and its like."""
    codes, known = coded(texts)  # even a day's column has few different texts
    bare = [_UNIT.sub("", text.strip()) for text in known]
    # A unit in the cell hides its decimal comma from the table's own search for one.
    decimal_comma = decimal_comma or any(re.fullmatch(r"\d+,\d\d?", text) for text in bare)
    cells = [numbers.cell(text, decimal_comma) for text in bare]
    return np.array(cells, float)[codes]


def stamp(text: str) -> float:
    """A clock, or the seconds since 1970."""
    if ":" not in text:
        return numbers.ungrouped(text)
    return timeline.stamp(re.sub(r"^(\d{4})/?(\d\d)/?", r"\1-\2-", text.strip()))


class UnnamedGpus:
    """Tells the GPUs of a query that does not name them, by the order of each sample's rows."""

    def __init__(self) -> None:
        self._last_stamp, self._last_place, self._longest_step = math.nan, -1, 0.0

    def by_place(self, stamps: list[float]) -> tuple[Indices, list[str]]:
        """Each row's place in its sample, which may have begun in the rows before these."""
        rows, steps = np.arange(len(stamps)), np.diff(stamps, prepend=self._last_stamp)
        self._longest_step = float(np.fmax.reduce(steps, initial=self._longest_step))
        continues = steps < min(_ONE_SAMPLE_SECONDS, self._longest_step / 2)
        places = rows - np.maximum.accumulate(np.where(continues, -1 - self._last_place, rows))
        self._last_stamp, self._last_place = stamps[-1], int(places[-1])
        return places, [f"GPU {n}" for n in range(places.max() + 1)]


class Readings:
    def __init__(self, builder: TraceBuilder) -> None:
        self._builder, self._notes = builder, builder.notes
        self.stamps: list[float] = []  # one for each sample
        self.interval: float | None = None  # where there are no stamps, and the file states it
        self.unnamed = UnnamedGpus()
        self._gpus: dict[str, int] = {}
        self._cells: dict[Field, list[tuple[Indices, Indices, Floats]]] = defaultdict(list)
        self._last_gpu = math.inf

    def numbered(self, codes: Indices, names: list[str]) -> Indices:
        """Each row's GPU, numbered as they first appear, which is their order in every sample."""
        for code in codes[np.sort(np.unique(codes, return_index=True)[1])].tolist():
            self._gpus.setdefault(names[code], len(self._gpus))
        return np.array([self._gpus.get(name, 0) for name in names], np.intp)[codes]

    def samples_of(self, gpus: Indices) -> tuple[Indices, Indices]:
        """For rows of one GPU each: their samples, and the rows that begin one."""
        begins = np.diff(gpus, prepend=self._last_gpu) <= 0
        self._last_gpu = gpus[-1]
        return len(self.stamps) - 1 + np.cumsum(begins), np.flatnonzero(begins)

    def add(self, field: Field, samples: Indices, gpus: Indices, values: Floats) -> None:
        self._cells[field].append((samples, gpus, values))

    def finish(self) -> None:
        builder, notes = self._builder, self._notes
        notes.device, notes.has_counts, notes.has_timeline = "gpu", False, True
        if not (self.stamps and self._cells):
            return
        builder.check_size(len(self.stamps), 2 * len(self._gpus) * len(self._cells))
        times = timeline.of_stamps(np.array(self.stamps), notes)
        times = times.with_known_lengths(notes, self.interval)
        columns: dict[Series, Floats] = {}
        is_listed = np.zeros((len(self.stamps), len(self._gpus)), bool)
        for field, blocks in self._cells.items():
            samples, gpus, values = map(np.concatenate, zip(*blocks, strict=True))
            is_listed[samples, gpus] = True
            table = np.full(is_listed.shape, math.nan)
            table[samples, gpus] = values * field.scale
            if f"{field.feature}_weighted" not in notes.meanings:
                columns |= self._series(field, table[times.order], times.seconds)
        if "dram_utilization_weighted" not in notes.meanings:
            for end in ("weighted", "weight"):
                notes.unavailable[f"dram_utilization_{end}"] = _NO_DRAM_FIELD[notes.tool]
        self._note_absences(is_listed[times.order])
        builder.add_table(times.points, times.start, times.seconds, columns)

    def _series(self, field: Field, table: Floats, seconds: Floats) -> dict[Series, Floats]:
        """`table` has a row for each sample, and a column for each GPU."""
        notes, names = self._notes, [*self._gpus]
        # Drivers mark a value that they lack with a huge number.
        if (is_wild := (table < 0) | (table > catalog.features()[field.feature].at_most)).any():
            notes.warn(f"{field.title}: left out {is_wild.sum():,} impossible readings.")
            table[is_wild] = math.nan
        has_values = np.flatnonzero(~np.isnan(table).all(axis=0)).tolist()
        if not has_values:
            notes.warn(f"{field.title} is N/A throughout, so these GPUs do not report it.")
            return {}
        notes.meanings[f"{field.feature}_weighted"] = f"mean of [{field.title}]"
        whole = [n for n in has_values if SLICE not in names[n]]
        if len(whole) < len(has_values):
            outcome = "left out of the whole GPUs' means" if whole else "averaged as if equal"
            by_gpu = argument("by", "gpu")
            notes.warn(f"MIG slices are each a part of a GPU, and are {outcome}. See {by_gpu}.")
        series: dict[Series, Floats] = {}
        for n in has_values:
            scope, group = (("gpu", names[n]),), DETAIL if whole and n not in whole else 0
            series |= metrics.weighted(field.feature, table[:, n], seconds, scope, group)
        return series

    def _note_absences(self, is_listed: Mask) -> None:
        """Warns of GPUs that a sample lacks, but for the first and last, which may be partial."""
        inner = is_listed[1:-1]
        absent = [
            f"{name} ({1 - inner[:, n].mean():.1%} of them)"
            for name, n in self._gpus.items()
            if not inner[:, n].all()
        ]
        if absent:
            self._notes.warn(
                f"Some samples lack {abridged(absent)}. A GPU that vanishes may have failed or "
                "been reset. The means are of the readings that there are."
            )
