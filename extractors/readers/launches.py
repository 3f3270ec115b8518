"""GPU kernel launches, as every GPU profiler's reader yields them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from extractors.model.trace import Floats, Indices, Series
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics

SECONDS, INVOCATIONS = "seconds", "invocations"


@dataclass
class Launches:
    """Each column has a value for each launch, or NaN."""

    kernels: list[str]
    seconds: Floats
    invocations: Indices  # more than 1 in a summary, whose amounts are then totals
    amounts: dict[str, Floats]
    rates: dict[str, Floats]
    devices: set[str] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.kernels)

    def take(self, indices: Sequence[int]) -> "Launches":
        at = np.array(indices, np.intp)
        amounts = {name: column[at] for name, column in self.amounts.items()}
        rates = {name: column[at] for name, column in self.rates.items()}
        kernels = [self.kernels[index] for index in indices]
        return Launches(kernels, self.seconds[at], self.invocations[at], amounts, rates)


class Collector:
    """Gathers launches from the values in one or more files, in any order."""

    def __init__(self) -> None:
        self.devices: set[str] = set()
        self._kernels: list[str] = []
        self._launches: dict[Hashable, int] = {}
        self._names: dict[tuple[str, bool], int] = {(SECONDS, False): 0, (INVOCATIONS, False): 1}
        self._cells: list[list[Floats]] = []

    def launches(
        self, owner: object, identities: Iterable[Hashable], kernels: list[str]
    ) -> Indices:
        """The index of each row's launch. Identities hold only within their `owner`."""
        indices, known = [], self._launches
        for identity, kernel in zip(identities, kernels, strict=True):
            indices.append(index := known.setdefault((owner, identity), len(known)))
            if index == len(self._kernels):
                self._kernels.append(kernel)
        return np.array(indices, np.intp)

    def metric(self, name: str, is_amount: bool = False) -> int:
        """The number by which `add` knows a metric."""
        return self._names.setdefault((name, is_amount), len(self._names))

    def add(self, launches: Indices, names: Indices | int, values: Floats) -> None:
        """The arrays broadcast. An amount that comes again is added, and a rate is averaged."""
        self._cells.append([*map(np.ravel, np.broadcast_arrays(launches, names, values))])

    def finish(self, builder: TraceBuilder) -> Launches:
        count = len(self._kernels)
        builder.check_size(count, len(self._names))
        launches, names, values = map(np.concatenate, zip([[]] * 3, *self._cells, strict=True))
        cell, size = (names * count + launches).astype(np.intp), len(self._names) * count
        readings = np.bincount(cell, minlength=size).reshape(len(self._names), count)
        sums = np.where(readings, np.bincount(cell, values, size).reshape(readings.shape), math.nan)
        means = sums / np.maximum(readings, 1)
        invocations = np.nan_to_num(means[1]).clip(1, 1e15).astype(np.intp)
        measured = [*enumerate(self._names)][2:]
        return Launches(
            self._kernels,
            np.where(means[0] > 0, means[0] * invocations, math.nan),
            invocations,
            {name: sums[n] * invocations for n, (name, is_amount) in measured if is_amount},
            {name: means[n] for n, (name, is_amount) in measured if not is_amount},
            self.devices,
        )


def add_all(launches: Launches, builder: TraceBuilder) -> None:
    """Adds a window for each launch, with its kernel as the point."""
    notes = builder.notes
    notes.device, notes.points_are = "gpu", "kernel"
    notes.hardware = notes.hardware or ", ".join(sorted(launches.devices - {""}))
    if not launches:
        return
    both = launches.amounts | launches.rates
    used = {name: column for name, column in both.items() if metrics.is_used(name)}
    columns = {Series(name): column for name, column in launches.amounts.items()}
    columns |= metrics.series_of(used, launches.seconds, notes)
    if Series("vector_flops") in columns and Series("tensor_flops") not in columns:
        notes.warn(
            "gflops leaves out the tensor cores, whose sm__ops_path_tensor metrics it lacks."
        )
    columns[Series("launches")] = launches.invocations.astype(float)
    if notes.peak_dram_gbps:
        notes.meanings["peak_dram_bytes"] = f"({notes.peak_dram_gbps:g} GB/s * seconds)"
        columns[Series("peak_dram_bytes")] = notes.peak_dram_gbps * 1e9 * launches.seconds
    builder.add_table(
        launches.kernels, np.zeros(len(launches)), launches.seconds, columns, launches.invocations
    )
