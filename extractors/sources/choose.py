"""Decides where a host's counts come from."""

from extractors.base.caller import argument
from extractors.base.errors import HostError, InputError
from extractors.base.reasons import Reason
from extractors.model.counters.plan import CounterPlan
from extractors.model.host import Host
from extractors.model.settings import Settings
from extractors.sources.pmu import PmuSource
from extractors.sources.profiler import ProfilerSource
from extractors.sources.simulator.builtin import BuiltinSimulator
from extractors.sources.simulator.callgrind import CallgrindSource
from extractors.sources.source import CounterSource, Request
from extractors.sources.timing import TimingSource

# Best first. The last is always there.
SOURCES: tuple[type[CounterSource], ...] = (
    PmuSource,
    ProfilerSource,
    BuiltinSimulator,
    CallgrindSource,
    TimingSource,
)


def choose(request: Request, host: Host) -> CounterSource:
    """The best source that works here. It fails only if a mode that was asked for does not."""
    passed_over: list[Reason] = []
    for source in SOURCES:
        if not source.is_candidate(request):
            continue
        plan = source.make_plan(request, host, passed_over)
        if not isinstance(plan, Reason):
            plan.source, plan.asked_for = source.name, request.settings.counters != "auto"
            return source(plan, host, request)
        passed_over.append(plan)
    if not passed_over:
        raise InputError(f"A GPU cannot be simulated. Use {argument('counters', 'auto')}.")
    raise HostError(passed_over[0].saying(f"Cannot count: {passed_over[0].what}"))


def of_plan(plan: CounterPlan, host: Host) -> CounterSource:
    """The source that made a stored plan, to go on with it."""
    for source in SOURCES:
        if source.name == plan.source:
            return source(plan, host, Request(Settings()))
    raise InputError(f"This perfprint has no counter source {plan.source}. Upgrade it.")
