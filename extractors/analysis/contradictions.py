"""Checks each point's simulated or estimated misses against the times of the same sweep.

No one LLC size suits every point. On a shared host, a slow chase loses its lines to the
neighbours at a size where a fast stream still keeps them.
"""

from extractors.analysis.hierarchy import DRAM, LLC_ADVANTAGE, Hierarchy, Timing
from extractors.base.errors import abridged
from extractors.base.reasons import Reason
from extractors.base.units import format_number, format_size
from extractors.kernels.model import LINE, Role
from extractors.kernels.points import Point
from extractors.model import catalog
from extractors.model.cache_levels import FASTEST_DRAM_NS
from extractors.model.fingerprint import Fingerprint
from extractors.store.manifest import Manifest

# Times on one plateau differ by a third or so, from TLB misses, distant slices and noise.
_MARGIN = 1.5
# A stream may be less than that quicker in the LLC than in DRAM. Then the nearer of them decides.
_NEARER = 0.5
_FEW_MISSES = 0.1  # for each access: too few to explain a time that is like DRAM's
_MODELLED = ("simulated", "estimated")


def drop_contradicted(
    points: list[Fingerprint],
    timings: list[Timing],
    manifest: Manifest,
    levels: Hierarchy,
    peak_gbps: float,
) -> list[str]:
    """Leaves a contradicted point's LLC and DRAM features missing. Gives the run's warnings."""
    names = []
    for point, timing in zip(points, timings, strict=True):
        if why := _contradiction(point, timing, manifest, levels, peak_gbps):
            reason = Reason("contradicted", why)
            for name in [name for name in point.features if _rests_on_the_llc(name, point)]:
                del point.features[name]
                point.missing[name] = reason
            point.missing["dram_utilization"] = reason
            names.append(point.name)
    if not names:
        return []
    return [
        f"LLC and DRAM features are missing for {len(names)} of {len(points)} points, since "
        f"this host's timings contradict the modelled cache: {abridged(names, 3)}"
    ]


def _rests_on_the_llc(name: str, point: Fingerprint) -> bool:
    is_outer = name.startswith("llc_") or catalog.features()[name].family in ("dram", "overlap")
    return is_outer and point.features[name].source in _MODELLED


def _contradiction(
    fingerprint: Fingerprint,
    timing: Timing,
    manifest: Manifest,
    levels: Hierarchy,
    peak_gbps: float,
) -> str:
    traffic, point = fingerprint.features.get("dram_gbps"), timing.point
    if not traffic or traffic.source not in _MODELLED:
        return ""
    if point.model.role in ("latency_curve", "read_curve"):
        share = min(1, traffic.value / point.threads * timing.median_ns / LINE)
        if _is_against_its_own_time(timing, share, manifest, levels):
            return (
                f"it took {format_number(timing.median_ns)} ns for each line, which contradicts "
                f"the {traffic.source} share of lines from DRAM, {share:.0%}"
            )
    # An estimate already rests on the measured cache.
    if _is_on_a_curve(point) or traffic.source != "simulated":
        return ""
    if traffic.value > _MARGIN * peak_gbps:
        return (
            f"its simulated DRAM traffic, {format_number(traffic.value)} GB/s, is more than this "
            "host can deliver, so the real cache held more than the simulated one"
        )
    surely_hit = point.model.arrays and timing.fast_gbps > _MARGIN * peak_gbps
    return "" if surely_hit else _too_large_for_the_real_llc(point, manifest, levels)


def _is_on_a_curve(point: Point) -> bool:
    """Whether the sweep's plateaus say what its hits and misses cost."""
    placement = point.placement
    return (
        point.model.role in ("latency_curve", "read_curve")
        and point.model.step_bytes(point.params) <= LINE
        and (placement.threads, placement.node) == (1, "local")
        and placement.pages != "small"
    )


def _is_against_its_own_time(
    timing: Timing, share: float, manifest: Manifest, levels: Hierarchy
) -> bool:
    point, ns = timing.point, timing.median_ns
    # Page walks, other threads and distant memory slow a point without making it miss, and no
    # neighbour takes a core's own caches. There, only too quick a time is a contradiction.
    can_be_too_slow = _is_on_a_curve(point) and point.footprint > levels.claimed["L2"]
    role: Role = "latency_curve" if point.model.dependent else "read_curve"
    if costs := _hit_and_miss_ns(role, levels):
        hit, miss = costs
        expected = hit + share * (miss - hit)
        return _disagree(ns, expected, costs) and (ns < expected or can_be_too_slow)
    # With no curve, only a chase's time tells where its data was. Someone who times a few sizes
    # with another LLC than the host's is asking about that cache, and not about this one.
    simulation = manifest.counters.simulation
    simulated = simulation.geometry.llc.bytes if simulation else 0
    is_own_llc = 1 / _MARGIN < simulated / levels.claimed[levels.levels[-2]] < _MARGIN
    is_too_slow = can_be_too_slow and share < _FEW_MISSES and ns > _MARGIN * FASTEST_DRAM_NS
    return point.model.dependent and is_own_llc and (is_too_slow or ns < share * FASTEST_DRAM_NS)


def _hit_and_miss_ns(role: Role, levels: Hierarchy) -> tuple[float, float] | None:
    plateaus = (levels.chase if role == "latency_curve" else levels.read).plateaus
    if not (miss := plateaus.get(DRAM)):
        return None
    # An LLC that no point was seen to hit is given the slowest speed that would count as one.
    return plateaus.get(levels.levels[-2], miss / LLC_ADVANTAGE[role]), miss


def _disagree(ns: float, expected_ns: float, costs: tuple[float, float]) -> bool:
    hit, miss = costs
    timed = min(max(ns, hit), miss)
    is_far = max(timed / expected_ns, expected_ns / timed) > _MARGIN
    return is_far or abs(timed - expected_ns) > _NEARER * (miss - hit)


def _too_large_for_the_real_llc(point: Point, manifest: Manifest, levels: Hierarchy) -> str:
    """Judges a kernel that has no plateaus of its own by a chase or read that is no larger."""
    host, simulation = manifest.host, manifest.counters.simulation
    is_slow = point.model.is_slow(point.params)
    costs = _hit_and_miss_ns("latency_curve" if is_slow else "read_curve", levels)
    cpus, size = point.placement.cpus(host), point.model.cached_bytes(point.params)
    if not (simulation and costs) or size <= host.capacities(cpus)[2]:
        return ""
    size /= len(host.caches_of(host.last_level, cpus))
    curve = levels.chase if is_slow else levels.read
    like = max((measured for measured in curve.sizes if measured <= size), default=0)
    if size > simulation.geometry.llc.bytes or not like:
        return ""
    ns = min(ns for measured, ns in curve.median_ns.items() if measured >= like)
    if not _disagree(ns, costs[0], costs):
        return ""
    return (
        f"it fits the simulated LLC, but here a {'chase' if is_slow else 'read'} of "
        f"{format_size(like)} was too slow to have stayed in the real one"
    )
