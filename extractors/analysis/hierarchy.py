"""The memory hierarchy as one thread finds it, read from the chase and read curves.

What sysfs claims only says where to look for each plateau: a guest may own a tenth of its L3.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from extractors.kernels.model import LINE, Role
from extractors.kernels.points import Point
from extractors.model import cache_levels
from extractors.model.fingerprint import Feature
from extractors.model.host import Host

DRAM = "DRAM"
_PAST = 1.5  # times a cache: nearly every access then misses it
_WITHIN = 0.55
# How much cheaper than DRAM an access must be to count as a last-level hit.
LLC_ADVANTAGE = {"latency_curve": 2.0, "read_curve": 1.3}
_DISTINCT = 1.15


class Timing(NamedTuple):
    """Neighbours only ever add time, so the fastest quarter of the slices shows the hardware."""

    point: Point
    median_ns: float  # for each access, or each iteration of a kernel that makes none
    fast_ns: float
    fast_gbps: float
    uncertainty: float
    spread: float = 0  # of the middle half of its slices, as a share of their median
    is_disturbed: bool = False  # something else had the CPU in all of its slices but a few


@dataclass
class CostCurve:
    """One kernel's cost for a line against its working set, with the plateaus found on it."""

    sizes: list[int] = field(default_factory=list)
    usual: dict[int, float] = field(default_factory=dict)  # by size, of the median slice
    plateaus: dict[str, float] = field(default_factory=dict)
    uncertainties: dict[str, float] = field(default_factory=dict)  # of the plateaus
    fastest: dict[str, Timing] = field(default_factory=dict)  # that each plateau rests on
    capacities: dict[str, int] = field(default_factory=dict)
    # For each of those, the measured sizes on either side.
    brackets: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass
class Hierarchy:
    claimed: dict[str, int]
    chase: CostCurve
    read: CostCurve
    peaks: dict[str, Timing]
    refused: Timing | None = None  # the fastest from "DRAM", if a GPU's memory bus cannot carry it

    @property
    def levels(self) -> list[str]:
        return [*self.claimed, DRAM]

    def cached_bytes(self, curve: CostCurve) -> int | None:
        """The most that stays out of DRAM, where the curve reaches that far."""
        if DRAM not in curve.plateaus or len(curve.plateaus) < 2:
            return None
        bracket = curve.brackets.get(list(curve.plateaus)[-2])
        return bracket[0] if bracket else None

    def features(self) -> dict[str, Feature]:
        found = {}
        for level in self.levels:
            for name, feature in self._features_of(level).items():
                found[f"{level.lower()}_{name}"] = feature
        return found

    def _features_of(self, level: str) -> dict[str, Feature]:
        found = {}
        kernel, curve = ("chase", self.chase) if self.chase.brackets else ("read", self.read)
        if level in curve.brackets:
            low, high = curve.brackets[level]
            how = f"the size at which a {kernel} costs halfway from this level to the next"
            found["capacity_bytes"] = Feature(
                value=curve.capacities[level],
                low=low,
                high=high,
                source="estimated",
                definition=how,
            )
        if level in self.claimed:
            found["claimed_bytes"] = Feature(value=self.claimed[level], definition="sysfs")
        if ns := self.chase.plateaus.get(level):
            found["latency_ns"] = _timed(ns, self.chase.uncertainties[level], "the chase plateau")
        peak = self.peaks.get(level)
        if ns := self.read.plateaus.get(level):
            # A thread's own clock leaves out the start of a slice, which a peak includes.
            gbps = min(LINE / ns, peak.fast_gbps if peak else math.inf)
            found["thread_gbps"] = _timed(gbps, self.read.uncertainties[level], "the read plateau")
        if peak:
            found["peak_gbps"] = _timed(peak.fast_gbps, peak.uncertainty, peak.point.label)
        return found


def _timed(value: float, uncertainty: float, definition: str) -> Feature:
    known = round(uncertainty, 4) if math.isfinite(uncertainty) else None
    return Feature(value=value, uncertainty=known, source="timed", definition=definition)


def infer(timings: list[Timing], host: Host) -> Hierarchy:
    claimed = {f"L{n}": size for n, size in host.capacities([host.cpus[0].id]).items()}
    local = [each for each in timings if each.point.placement.node == "local"]
    if host.is_gpu and host.caches_assumed:  # no size is then known to be in the L2
        claimed = {}
    hierarchy = Hierarchy(
        claimed,
        _curve(local, "latency_curve", claimed, host),
        _curve(local, "read_curve", claimed, host),
        {},
    )
    for timing in sorted(local, key=lambda each: each.fast_gbps):
        if level := level_of(timing.point, hierarchy, host):
            hierarchy.peaks[level] = timing
    # A plateau may rest on a point too near its level's edge to be sure of on its own.
    for level, fastest in hierarchy.read.fastest.items():
        if level in hierarchy.peaks and fastest.fast_gbps > hierarchy.peaks[level].fast_gbps:
            hierarchy.peaks[level] = fastest
    peak = hierarchy.peaks.get(DRAM)
    if peak and exceeds_the_bus(peak.fast_gbps, host):
        hierarchy.refused = hierarchy.peaks.pop(DRAM)
        hierarchy.read.plateaus.pop(DRAM, None)
    return hierarchy


def exceeds_the_bus(gbps: float, host: Host) -> bool:
    return bool(host.device and host.device.bus_gbps and gbps > host.device.bus_gbps)


def _copies_of(level: int, host: Host) -> int:
    """Until a set is past all of a GPU's L2s together, a stream finds part of it in them."""
    return host.device.l2_count if host.device and level == 2 else 1


def _curve(timings: list[Timing], role: Role, claimed: dict[str, int], host: Host) -> CostCurve:
    """From the undisturbed points alone, unless a level would then be lost."""
    every = _staircase(timings, role, claimed, host)
    clean = _staircase([each for each in timings if not each.is_disturbed], role, claimed, host)
    is_whole = clean.plateaus.keys() >= every.plateaus.keys()
    return clean if is_whole and clean.brackets.keys() >= every.brackets.keys() else every


def _staircase(timings: list[Timing], role: Role, claimed: dict[str, int], host: Host) -> CostCurve:
    best: dict[int, Timing] = {}
    for each in sorted(timings, key=lambda each: each.median_ns, reverse=True):
        point = each.point
        is_dense = point.model.step_bytes(point.params) <= LINE
        if (point.model.role, point.threads) == (role, 1) and is_dense:
            best[point.footprint] = each
    curve = CostCurve(sorted(best), {size: best[size].median_ns for size in sorted(best)})
    sizes = np.array(curve.sizes)
    # A larger set is never truly cheaper.
    largest_first = [(best[size].median_ns, best[size].fast_ns) for size in reversed(curve.sizes)]
    usual, costs = np.minimum.accumulate(np.array(largest_first).reshape(-1, 2))[::-1].T

    def add_plateau(level: str, points: NDArray[np.intp]) -> None:
        if len(points):
            curve.plateaus[level] = float(np.median(costs[points]))
            # Drift moves a plateau's points together, so having more of them does not lessen it.
            each = [best[size].uncertainty for size in sizes[points]]
            curve.uncertainties[level] = float(np.median(each))
            onward = (best[size] for size in sizes[points[0] :])
            curve.fastest[level] = min(onward, key=lambda timing: timing.fast_ns)

    beyond = np.flatnonzero(sizes >= host.smallest_dram_set([host.cpus[0].id]))
    below = 0
    for level, size in claimed.items():
        inside = (sizes >= _PAST * below) & (sizes <= _WITHIN * size)
        # A CPU's last level is shared, so only DRAM's cost shows whether it is ours.
        if level not in ("L1", "L2") and not host.device:
            inside &= costs * LLC_ADVANTAGE[role] <= (costs[beyond[0]] if len(beyond) else 0)
        add_plateau(level, np.flatnonzero(inside))
        below = size * (_copies_of(int(level[1:]), host) if role == "read_curve" else 1)
    add_plateau(DRAM, beyond[-2:])

    for (level, cost), (_, next_cost) in pairwise(curve.plateaus.items()):
        seen = cache_levels.capacity(curve.sizes, usual, cost, next_cost, claimed[level])
        if seen.bytes and next_cost > _DISTINCT * cost:
            curve.capacities[level] = seen.bytes
            curve.brackets[level] = (int(seen.low), int(seen.high))
    return curve


def level_of(point: Point, hierarchy: Hierarchy, host: Host) -> str | None:
    """Where a streaming point's data surely is."""
    if not point.model.arrays:
        return None
    capacities = host.capacities(cpus := point.placement.cpus(host))
    if point.footprint >= host.smallest_dram_set(cpus):
        return DRAM
    if not hierarchy.claimed:
        return None
    below = 0
    for number, capacity in capacities.items():
        if number > 2 and not host.device:
            usable = hierarchy.cached_bytes(hierarchy.read) or 0
            capacity = min(capacity, usable * capacity // hierarchy.claimed[f"L{number}"] * 2)
        # A shared cache takes in what the L2s evict, so a little past them is still mostly L2.
        if (2 if number > 2 else _PAST) * below <= point.footprint <= _WITHIN * capacity:
            return None if point.params.get("nontemporal") else f"L{number}"
        below = capacity * _copies_of(number, host)
    return None
