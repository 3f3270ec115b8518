"""The `perf stat` line for a host where nothing may be installed."""

import math
from collections.abc import Sequence

from extractors import host
from extractors.counters import portable, tables
from extractors.record.run import Timing
from extractors.sources import choose
from extractors.sources.choose import Request

OUTPUT = "prod.csv"
_DEFAULT_SECONDS = 60


def for_target(
    cpu: str | None,
    command: Sequence[str] | None,
    pid: int | None,
    cgroup: str | None,
    timing: Timing,
) -> tuple[list[str], list[str]]:
    """The command's words, and what to tell the user. With no `cpu`, it is for this host."""
    system_wide = not (command or pid or cgroup)
    notes = [f"Then: perfprint extract {OUTPUT}"]
    if cpu:
        table = tables.named(cpu)
        plan = portable.plan_elsewhere(table, system_wide)
        if any(group[0].shared for groups in plan.passes for group in groups):
            notes.append("In a virtual machine, leave out the last -e: those PMUs need bare metal.")
        elif not system_wide:
            notes.append("DRAM traffic is counted for whole sockets only: use --all for it.")
    else:
        here = host.detect()
        table = tables.for_processor(here.processor)
        request = Request(
            auto_simulates=False,
            has_the_host=system_wide,
            siblings="counted" if system_wide else "unknown",
        )
        plan = choose.choose(request, here)
        if not plan.passes:
            notes.append(
                f"Little can be counted here: {plan.reason}. For another host, pass --cpu."
            )

    words = [
        "perf",
        "stat",
        "-x",
        ";",
        "-I",
        str(max(10, round(timing.interval * 1e3))),
        "-o",
        OUTPUT,
    ]
    for listed in portable.perf_events(plan, table, with_uncore=system_wide):
        words += ["-e", listed]
    if command:
        return [*words, "--", *command], notes
    where = (
        ["-p", str(pid)]
        if pid
        else ["-a", "--for-each-cgroup", cgroup]
        if cgroup
        else ["-a", "--per-socket"]
    )
    seconds = timing.duration if math.isfinite(timing.duration) else _DEFAULT_SECONDS
    return [*words, *where, "--", "sleep", f"{seconds:g}"], notes
