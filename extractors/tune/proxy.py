"""Which behaviours and buffer sizes the mix kernel needs for a target."""

from extractors.kernels.points import PAST_THE_LLC, host_names
from extractors.kernels.registry import with_role
from extractors.model import catalog
from extractors.model.counters.plan import CounterPlan
from extractors.model.counters.simulation import LINE
from extractors.model.fingerprint import Fingerprint, Params
from extractors.model.host import Host
from extractors.tune.blend import IDLE
from extractors.tune.goal import Goal

TIMED = {"throughput_gbps", "ns_per_access"}  # of what a kernel can declare, the proxy has these
_ROOM_FOR_AN_LLC_BUFFER = 6  # times the L2: for its data and code, and the stream that passes
_PREFETCHED = (
    "the target's dram_bytes_per_ki is not what its llc_mpki implies, as happens with prefetching. "
    "Callgrind has none, so llc_mpki comes first"
)


def behaviours(goal: Goal, plan: CounterPlan, host: Host) -> list[str]:
    """Those to blend. Each costs a measurement, so only those that a target needs are taken."""
    wanted = goal.targets.keys()
    idle = [IDLE] if _has_a_rate(goal) or "ns_per_access" in wanted else []
    if plan.mode == "none":
        spin = ["parallel"] if "dram_gbps_per_core" in wanted else []
        cached = ["l1"] if wanted & TIMED else []
        return ["read", "write", "streamed", *cached, *spin, *idle]

    l2, llc = _sizes(plan, host)[1:]
    has_room = llc >= _ROOM_FOR_AN_LLC_BUFFER * l2 and bool(wanted & {"l2_mpki", "llc_miss_ratio"})
    fraction = goal.targets.get("dram_read_fraction")
    needed = {
        "l2": "l1d_mpki" in wanted,
        "llc": has_room,
        "page": "dtlb_mpki" in wanted,
        "read": True,
        "write": any(catalog.features()[name].family == "dram" for name in wanted),
        # An ordinary write reads its line first, so only these take the fraction below a half.
        "streamed": plan.mode == "pmu" or bool(fraction and fraction.value < 0.49),
        "dependent": plan.mode == "pmu" or "llc_demand_mpki" in wanted,
        "parallel": True,
        "serial": plan.mode == "pmu",
        "branches": bool(wanted & {"branch_mpki", "topdown_bad_speculation"}),
        "code": bool(wanted & {"l1i_mpki", "topdown_frontend"}),
        "far_code": has_room and bool(wanted & {"l1i_mpki", "itlb_mpki", "topdown_frontend"}),
    }
    return ["l1", *(name for name, is_needed in needed.items() if is_needed), *idle]


def _has_a_rate(goal: Goal) -> bool:
    return any(catalog.features()[name].scale == "per_second" for name in goal.targets)


def _sizes(plan: CounterPlan, host: Host) -> tuple[int, int, int]:
    if plan.simulation:
        geometry = plan.simulation.geometry
        return geometry.l1d.bytes, geometry.l2.bytes, geometry.llc.bytes
    capacities = host.capacities([host.cpus[0].id])
    return capacities[1], capacities[2], capacities[max(capacities)]


def fixed_knobs(goal: Goal, plan: CounterPlan, host: Host, threads: int | None) -> Params:
    """The knobs that are not fitted. Sizes are bytes, so that a replay runs the same program."""
    l1, l2, llc = _sizes(plan, host)
    threads = threads or (host.cores if _has_a_rate(goal) else 1)
    dram = host_names(host, [cpu.id for cpu in host.cpus[:threads]])["DRAM"]
    return {
        "threads": threads,
        "size": max(dram, PAST_THE_LLC * llc),
        "pages": "small" if "dtlb_mpki" in goal.targets else "huge",
        "l2_size": 2 * l1,
        "llc_size": 3 * l2 // 2,
        "code_size": min(3 * l2 // 2, int(with_role("proxy").knobs["code_size"].most)),
    }


def known_limits(goal: Goal, plan: CounterPlan, host: Host) -> dict[str, str]:
    """By feature, what binds if it is missed."""
    if "l2_mpki" in goal.targets and "llc" not in behaviours(goal, plan, host):
        why = f"l2_mpki needs an LLC of at least {_ROOM_FOR_AN_LLC_BUFFER} times the L2"
        return {"l2_mpki": why}
    return {}


def settle_conflict(goal: Goal, target: Fingerprint) -> dict[str, str]:
    """Gives up DRAM traffic that a simulation cannot have beside the LLC misses, and says why.

    In callgrind every DRAM read is an LLC miss.
    """
    misses, traffic = (goal.targets.get(name) for name in ("llc_mpki", "dram_bytes_per_ki"))
    fraction = target.comparable.get("dram_read_fraction")
    if not (misses and traffic and fraction and traffic.value):
        return {}
    implied = LINE * misses.value / max(fraction.value, 0.01)
    if abs(implied - traffic.value) <= goal.allowance("dram_bytes_per_ki", traffic.value):
        return {}
    traffic.weight = misses.weight * 1e-4
    return {"dram_bytes_per_ki": _PREFETCHED}
