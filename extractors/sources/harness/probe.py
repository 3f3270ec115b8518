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
_TRIGGERS = [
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
    """A point that keeps the CPUs as busy as a kernel would, and touches no memory."""
    return expand(SweepConfig(sweeps=[Block(kernel=["calibrate"])]), host)[0]


def sure_to_count(plan: CounterPlan) -> set[str]:
    """The keys of the planned events that should not read zero."""
    planned = {event.key for groups in plan.passes for group in groups for event in group}
    return planned - {*plan.may_be_zero}


def silent_events(command: list[str], plan: CounterPlan, host: Host) -> dict[str, str]:
    """By key, the events that counted nothing under kernels that must trigger them, and why."""
    planned = expand(SweepConfig(name="probe", sweeps=_TRIGGERS), host)
    totals: Counter[str] = Counter()
    slab, placement = max(point.slab_bytes for point in planned), planned[0].placement
    # One CPU of each kind of core.
    kinds = {event.cpus for groups in plan.passes for event, *_ in groups if not event.shared}
    allowed = [cpu.id for cpu in host.cpus]
    by_kind = ([cpu for cpu in allowed if not kind or cpu in kind] for kind in kinds)
    cpus = {of_kind[0] for of_kind in by_kind if of_kind}
    with Harness(command, sorted(cpus) or allowed[:1], slab, placement) as harness:
        for groups in plan.passes:
            slots = slots_for(groups, harness.cpus)
            for point in planned:
                scaled: Params = {"size": int(point.params["size"]) * len(harness.cpus)}
                answer = harness.run(point.with_params(scaled), _PACE, 0, slots)
                for slot, count in zip(slots, answer.events, strict=True):
                    if count.running:
                        totals[slot.event.key] += count.count
    silent = sorted(key for key in sure_to_count(plan) if not totals[key])
    return {key: DEAD if key in totals else _UNCONFIRMED for key in silent}
