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
_WITHIN = 0.55  # times a cache: a set of half its size, or just over, surely fits
# How much cheaper than DRAM an access must be to count as a last-level hit.
LLC_ADVANTAGE = {"latency_curve": 2.0, "read_curve": 1.3}
_DISTINCT = 1.15  # two plateaus that are closer than this show no step between them


class Timing(NamedTuple):
    """A point's speed. Other tasks only add time, so `fast` is the best quarter of its slices."""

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
    median_ns: dict[int, float] = field(default_factory=dict)  # by size
    plateaus: dict[str, float] = field(default_factory=dict)
    uncertainties: dict[str, float] = field(default_factory=dict)  # of the plateaus
    fastest: dict[str, Timing] = field(default_factory=dict)  # that each plateau rests on
    capacities: dict[str, int] = field(default_factory=dict)
    # For each of those, the measured sizes on either side.
    brackets: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass
class Hierarchy:
    """The curves and points that a sweep's figures for each level are read from."""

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
        return {
            f"{level.lower()}_{name}": feature
            for level in self.levels
            for name, feature in self._features_of(level).items()
        }

    def _features_of(self, level: str) -> dict[str, Feature]:
        features, chase, read = {}, self.chase, self.read
        kernel, curve = ("chase", chase) if chase.brackets else ("read", read)
        if level in curve.brackets:
            low, high = curve.brackets[level]
            how = f"the size at which a {kernel} costs halfway from this level to the next"
            features["capacity_bytes"] = Feature(
                value=curve.capacities[level],
                low=low,
                high=high,
                source="estimated",
                definition=how,
            )
        if level in self.claimed:
            features["claimed_bytes"] = Feature(value=self.claimed[level], definition="sysfs")
        if ns := chase.plateaus.get(level):
            features["latency_ns"] = _timed(ns, chase.uncertainties[level], "the chase plateau")
        peak = self.peaks.get(level)
        if ns := read.plateaus.get(level):
            # A thread's own clock leaves out the start of a slice, which a peak includes.
            gbps = min(LINE / ns, peak.fast_gbps if peak else math.inf)
            features["thread_gbps"] = _timed(gbps, read.uncertainties[level], "the read plateau")
        if peak:
            features["peak_gbps"] = _timed(peak.fast_gbps, peak.uncertainty, peak.point.label)
        return features


def _timed(value: float, uncertainty: float, definition: str) -> Feature:
    known = round(uncertainty, 4) if math.isfinite(uncertainty) else None
    return Feature(value=value, uncertainty=known, source="timed", definition=definition)


def infer(timings: list[Timing], host: Host) -> Hierarchy:
    claimed = {f"L{n}": size for n, size in host.capacities([host.cpus[0].id]).items()}
    local = [timing for timing in timings if timing.point.placement.node == "local"]
    if host.is_gpu and host.caches_assumed:  # no size is then known to be in the L2
        claimed = {}
    hierarchy = Hierarchy(
        claimed,
        _curve(local, "latency_curve", claimed, host),
        _curve(local, "read_curve", claimed, host),
        {},
    )
    for timing in sorted(local, key=lambda timing: timing.fast_gbps):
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
    """How many such caches a stream can hit in. A GPU may have several L2s."""
    return host.device.l2_count if host.device and level == 2 else 1


def _curve(timings: list[Timing], role: Role, claimed: dict[str, int], host: Host) -> CostCurve:
    """From the undisturbed points alone, unless a level would then be lost."""
    undisturbed = [timing for timing in timings if not timing.is_disturbed]
    every = _with_plateaus(timings, role, claimed, host)
    clean = _with_plateaus(undisturbed, role, claimed, host)
    is_whole = clean.plateaus.keys() >= every.plateaus.keys()
    return clean if is_whole and clean.brackets.keys() >= every.brackets.keys() else every


def _with_plateaus(
    timings: list[Timing], role: Role, claimed: dict[str, int], host: Host
) -> CostCurve:
    best: dict[int, Timing] = {}
    for timing in sorted(timings, key=lambda timing: timing.median_ns, reverse=True):
        point = timing.point
        is_dense = point.model.step_bytes(point.params) <= LINE
        if (point.model.role, point.threads) == (role, 1) and is_dense:
            best[point.footprint] = timing
    curve = CostCurve(sorted(best), {size: best[size].median_ns for size in sorted(best)})
    sizes = np.array(curve.sizes)
    # A larger set is never truly cheaper.
    largest_first = [(best[size].median_ns, best[size].fast_ns) for size in reversed(curve.sizes)]
    medians, costs = np.minimum.accumulate(np.array(largest_first).reshape(-1, 2))[::-1].T

    def add_plateau(level: str, points: NDArray[np.intp]) -> None:
        if len(points):
            curve.plateaus[level] = float(np.median(costs[points]))
            # Drift moves a plateau's points together, so having more of them does not lessen it.
            uncertainties = [best[size].uncertainty for size in sizes[points]]
            curve.uncertainties[level] = float(np.median(uncertainties))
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
        seen = cache_levels.capacity(curve.sizes, medians, cost, next_cost, claimed[level])
        if seen.bytes and next_cost > _DISTINCT * cost:
            curve.capacities[level] = seen.bytes
            curve.brackets[level] = (int(seen.low), int(seen.high))
    return curve


def level_of(point: Point, hierarchy: Hierarchy, host: Host) -> str | None:
    """The level that surely holds a streaming point's data, if one does."""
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
