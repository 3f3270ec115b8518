"""The `perf stat` line for a host where nothing may be installed."""

import math
from collections.abc import Sequence

from extractors import host
from extractors.caller import argument, call, note
from extractors.counters import portable, tables
from extractors.record.run import request_for
from extractors.sources import choose
from extractors.sources.source import Schedule
from extractors.store.settings import Settings

OUTPUT = "prod.csv"
_DEFAULT_SECONDS = 60


def for_target(
    cpu: str | None,
    command: Sequence[str] | None,
    pid: int | None,
    cgroup: str | None,
    schedule: Schedule,
) -> list[str]:
    """The command's words. With no `cpu`, it is for this host."""
    system_wide = not (command or pid or cgroup)
    note(f"Then: {call('extract', OUTPUT)}")
    if cpu:
        table = tables.named(cpu)
        plan = portable.plan_elsewhere(table, system_wide)
        if any(group[0].shared for groups in plan.passes for group in groups):
            note("In a virtual machine, leave out the last -e: those PMUs need bare metal.")
        elif not system_wide:
            note("DRAM traffic is counted for whole sockets only: record the whole host for it.")
    else:
        here = host.detect()
        table = tables.for_processor(here.processor)
        plan = choose.choose(request_for(Settings(), system_wide), here).plan
        if not plan.passes:
            note(
                f"Little can be counted here: {plan.reason}. "
                f"For another host, pass {argument('cpu')}."
            )

    milliseconds = max(10, round(schedule.interval * 1e3))
    words = ["perf", "stat", "-x", ";", "-I", str(milliseconds), "-o", OUTPUT]
    for listed in portable.perf_events(plan, table, with_uncore=system_wide):
        words += ["-e", listed]
    if command:
        return [*words, "--", *command]
    where = ["-a", "--for-each-cgroup", cgroup] if cgroup else ["-a", "--per-socket"]
    where = ["-p", str(pid)] if pid else where
    seconds = schedule.duration if math.isfinite(schedule.duration) else _DEFAULT_SECONDS
    return [*words, *where, "--", "sleep", f"{seconds:g}"]
