"""Tells a count of zero from an event that counts nothing, as a wrong code silently does."""

from collections import Counter

from extractors.kernels.config import Block, SweepConfig
from extractors.kernels.expansion import expand
from extractors.kernels.points import Point
from extractors.model.counters.plan import CounterPlan
from extractors.model.fingerprint import Params
from extractors.model.host import Host
from extractors.sources.harness.process import Harness
from extractors.sources.harness.protocol import Pace, slots_for

_PACE = Pace(min_ns=2_000_000)
DEAD = "reads zero even under a kernel that must trigger it"
_UNCONFIRMED = "reads zero, and no counter was free to check that it works"
# Between them, cold, these miss every cache, TLB and predictor, and write to DRAM.
_PROVOCATIONS = [
    Block.model_validate(block)
    for block in (
        {"kernel": "calibrate", "knobs": {"what": ["code", "branches"], "pages": "small"}},
        {
            "kernel": "stride",
            "knobs": {"size": "min(DRAM, 64MiB)", "order": "hashed", "pages": "small"}
            | {"writes": 16, "nontemporal": "yes", "write_size": "1MiB"},
        },
    )
]


def idle_point(host: Host) -> Point:
    """Keeps the CPUs as busy as a kernel would, and touches no memory."""
    return expand(SweepConfig(sweeps=[Block(kernel=["calibrate"])]), host)[0]


def provocations(host: Host) -> list[Point]:
    return expand(SweepConfig(name="probe", sweeps=_PROVOCATIONS), host)


def silent_events(command: list[str], plan: CounterPlan, host: Host) -> dict[str, str]:
    """By key, the events that were not seen to count under any provocation."""
    planned = provocations(host)
    totals: Counter[str] = Counter()
    slab, placement = max(point.slab_bytes for point in planned), planned[0].placement
    # One CPU of each kind of core.
    kinds = {event.cpus for groups in plan.passes for event, *_ in groups if not event.shared}
    allowed = [cpu.id for cpu in host.cpus]
    cpus = {
        cpu for kind in kinds for cpu in [each for each in allowed if not kind or each in kind][:1]
    }
    with Harness(command, sorted(cpus) or allowed[:1], slab, placement) as harness:
        for groups in plan.passes:
            slots = slots_for(groups, harness.cpus)
            for point in planned:
                scaled: Params = {"size": int(point.params["size"]) * len(harness.cpus)}
                answer = harness.run(point.with_params(scaled), _PACE, 0, slots)
                for slot, count in zip(slots, answer.events, strict=True):
                    if count.running:
                        totals[slot.event.key] += count.count
    wanted = {event.key for groups in plan.passes for group in groups for event in group}
    return {
        key: DEAD if key in totals else _UNCONFIRMED
        for key in sorted(wanted - {*plan.may_be_zero})
        if not totals[key]
    }
