"""A workload's curves at every size: what its fingerprints say, and what is assumed beyond."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from extractors.base.errors import InputError
from extractors.base.units import format_size
from extractors.match import pair
from extractors.model.conditions import CACHES_DIFFER
from extractors.model.counters.simulation import LINE, TLB_ENTRIES, Geometry
from extractors.model.fingerprint import Curve, Fingerprint

KIB, MIB = 1 << 10, 1 << 20
LLC_CURVES = ("llc_mpki", "llc_demand_mpki", "dram_bytes_per_ki")
LLC_SIZES = [(256 * KIB << n // 2) * (2 + n % 2) // 2 for n in range(25)]
_SIZES = {
    **dict.fromkeys(LLC_CURVES, LLC_SIZES),
    "l1i_mpki": [32 * KIB << n for n in range(5)],
    "dtlb_mpki": [512, 1024, TLB_ENTRIES, 2048, 3072, 4096],
}
# The usual rule of thumb: four times the cache, half the misses (Hartstein and others, 2008).
_USUAL_SLOPE = -0.5
_USUAL_READ_FRACTION = 0.75
_FEW = 1e-3  # misses per thousand instructions


@dataclass
class MissCurves:
    curves: dict[str, Curve] = field(default_factory=dict)
    # By curve, the sizes between which it comes from a target.
    known: dict[str, tuple[float, float]] = field(default_factory=dict)
    l1_misses: float = 0
    assumptions: list[str] = field(default_factory=list)

    def is_known(self, name: str, size: float) -> bool:
        low, high = self.known.get(name, (0, 0))
        return low <= size <= high

    def working_set(self) -> float:
        """The size past which, as far as is known, a larger cache gains next to nothing."""
        points = [
            each for each in self.curves["llc_mpki"].points if self.is_known("llc_mpki", each[0])
        ]
        level = (size for size, value in points if value <= 1.05 * points[-1][1] + 0.02)
        return next(level, 0)


def working_set_of(targets: Sequence[Fingerprint]) -> float:
    curves = (
        each.curves["working_set_bytes"] for each in targets if "working_set_bytes" in each.curves
    )
    return max((size for curve in curves for _, size in curve.points), default=0)


@dataclass
class _Point:
    """What one target says of one LLC."""

    size: float
    misses: float
    demand: float
    traffic: float


def of_targets(
    targets: Sequence[Fingerprint], wanted: Sequence[str], caches: Geometry
) -> MissCurves:
    """The first target is the one whose features are fitted. The others add to its curve."""
    first, profile = targets[0], MissCurves()
    values = {name: each.value for name, each in first.comparable.items() if name in wanted}
    sizes = caches.sizes | first.conditions.caches
    measured = next((each for each in targets if "llc_mpki" in each.curves), None)
    if measured:
        _from_curves(profile, measured.curves)
    else:
        _check_is_for_one_cache(first)
        points = [_point_of(first, values, sizes, profile)]
        for other in targets[1:]:
            if "llc" in (own := other.conditions.caches):
                theirs = {name: each.value for name, each in other.comparable.items()}
                points.append(_point_of(other, theirs, sizes | own, MissCurves()))
        _from_points(profile, points, values, sizes, working_set_of(targets))
        if "llc" not in first.conditions.caches and profile.known:
            profile.assumptions.append(
                "The workload does not give its cache sizes, "
                f"so its misses are taken to be for {caches}. "
                "To give them, add `caches: {l1d: 48KiB, l2: 2MiB, llc: 32MiB}` to its fingerprint."
            )
    below = profile.curves["llc_mpki"].points[0][1]
    profile.l1_misses = max(values.get("l1d_mpki", 1.5 * below) + values.get("l1i_mpki", 0), below)
    for name, size, slope in (
        ("l1i_mpki", sizes["l1i"], -1),
        ("dtlb_mpki", TLB_ENTRIES, _USUAL_SLOPE),
    ):
        if name in first.curves and (name in values or name not in first.features):
            _take(profile, name, first.curves[name])
        elif name in values:
            profile.curves[name] = _sampled(name, {size: values[name]}, slope)
    return profile


def _check_is_for_one_cache(target: Fingerprint) -> None:
    """A mean of miss rates at several sizes is a point on no curve."""
    known = target.conditions
    if known.has_warning(CACHES_DIFFER) and not {"l2", "llc"} <= known.caches.keys():
        raise InputError(
            f"{target.name} pools runs that had different caches, so its miss rates hold for no "
            "one size. Pool only the runs of one type of host."
        )


def _take(profile: MissCurves, name: str, curve: Curve) -> None:
    low, high = profile.known[name] = curve.points[0][0], curve.points[-1][0]
    beyond = _sampled(name, dict(curve.points), _USUAL_SLOPE if name in LLC_CURVES else 0)
    points = [
        (size, curve.at(size) if low <= size <= high else value) for size, value in beyond.points
    ]
    profile.curves[name] = Curve(source=curve.source, points=points)


def _from_curves(profile: MissCurves, curves: Mapping[str, Curve]) -> None:
    for name in (name for name in LLC_CURVES if name in curves):
        _take(profile, name, curves[name])
    if "llc_demand_mpki" not in curves:
        profile.assumptions.append(
            "The workload has no curve of demand misses, so its accesses are scattered."
        )
        profile.curves["llc_demand_mpki"] = profile.curves["llc_mpki"]
    if (last := profile.known["llc_mpki"][1]) < LLC_SIZES[-1]:
        profile.assumptions.append(_past(last, 0))


def _point_of(
    target: Fingerprint,
    values: Mapping[str, float],
    sizes: Mapping[str, float],
    profile: MissCurves,
) -> _Point:
    misses, demand = values.get("llc_mpki"), values.get("llc_demand_mpki")
    traffic, fraction = values.get("dram_bytes_per_ki"), values.get("dram_read_fraction")
    if misses is not None and pair.counts_demand_misses(target):
        misses, demand = None, misses
    if traffic is not None and fraction is None:
        fraction = min(1, LINE * misses / traffic) if misses and traffic else _USUAL_READ_FRACTION
        if not misses:
            profile.assumptions.append(f"Reads are taken to be {fraction:.0%} of its DRAM traffic.")
    if misses is None and traffic is not None and fraction:
        misses = max(traffic * fraction / LINE, demand or 0)
    if misses is None and {"l2_mpki", "llc_miss_ratio"} <= values.keys():
        misses = values["l2_mpki"] * values["llc_miss_ratio"]
    if (misses := demand if misses is None else misses) is not None:
        profile.known = dict.fromkeys(LLC_CURVES, (sizes["llc"], sizes["llc"]))
    else:
        level = "l2" if "l2_mpki" in values else "l1d"
        misses = values.get(f"{level}_mpki", 1.0) * (sizes["llc"] / sizes[level]) ** _USUAL_SLOPE
    demand = misses if demand is None else demand
    return _Point(sizes["llc"], misses, demand, LINE * misses / max(fraction or 1, 0.5))


def _from_points(
    profile: MissCurves,
    points: list[_Point],
    values: Mapping[str, float],
    sizes: Mapping[str, float],
    working_set: float,
) -> None:
    own, last = points[0], max(points, key=lambda each: each.size)
    anchors = {each.size: each.misses for each in points}
    if values.get("llc_miss_ratio") and sizes["l2"] < own.size:
        anchors[sizes["l2"]] = own.misses / values["llc_miss_ratio"]
    if "l2_mpki" in values and sizes["l2"] < own.size:
        anchors[sizes["l2"]] = values["l2_mpki"]
    if "l1d_mpki" in values:
        anchors[sizes["l1d"]] = values["l1d_mpki"] + values.get("l1i_mpki", 0)
    # What prefetchers cover streams through any cache. The curve of the rest is what is assumed.
    streamed = min(each.misses - each.demand for each in points)
    scattered = _sampled(
        "llc_mpki", {size: value - streamed for size, value in anchors.items()}, _USUAL_SLOPE
    )
    cached_from = max(working_set, 1.5 * last.size) if working_set else math.inf
    traffic_a_miss = own.traffic / own.misses if own.misses else LINE
    rows = [
        (size, value, streamed) if size < cached_from else (size, 0, 0)
        for size, value in scattered.points
    ]
    profile.curves = {
        "llc_mpki": Curve(points=[(size, a + b) for size, a, b in rows]),
        "llc_demand_mpki": Curve(points=[(size, a) for size, a, _ in rows]),
        "dram_bytes_per_ki": Curve(
            points=[(size, traffic_a_miss * (a + b)) for size, a, b in rows]
        ),
    }
    if not profile.known:
        profile.assumptions.append(
            "The workload says nothing of its LLC misses, so their curve is a guess."
        )
        return
    profile.known = dict.fromkeys(LLC_CURVES, (min(each.size for each in points), last.size))
    listed = ", ".join(map(format_size, sorted(anchors)))
    between = "Between them they" if len(anchors) > 1 else "Below that they"
    profile.assumptions += [
        f"The workload gives its misses only at {listed}. "
        f"{between} are taken to follow a power law.",
        _past(last.size, working_set),
    ]
    if streamed > 0.05 * last.misses:
        profile.assumptions.append(
            f"{streamed / last.misses:.0%} of its DRAM reads are not among its counted misses. "
            "They are taken to be prefetched streams, which no cache holds."
        )


def _past(size: float, working_set: float) -> str:
    end = f", until its working set of {format_size(working_set)} fits" if working_set else ""
    return f"Past {format_size(size)}, four times the cache is taken to halve its misses{end}."


def _sampled(name: str, anchors: Mapping[float, float], slope: float) -> Curve:
    """Power laws between the anchors, and `slope` outside them. It never rises."""
    sizes = np.array(sorted(anchors))
    logs = np.log(np.maximum.accumulate([max(anchors[size], _FEW) for size in sizes[::-1]])[::-1])
    at = np.array(sorted({*_SIZES[name], *(size for size in sizes if size >= _SIZES[name][0])}))
    outside = np.log(at / at.clip(sizes[0], sizes[-1]))
    values = np.exp(np.interp(np.log(at), np.log(sizes), logs) + slope * outside)
    return Curve(points=list(zip(at.tolist(), values.tolist(), strict=True)))
