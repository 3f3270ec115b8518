"""Plans the counters for this host, trying each group on the real PMU."""

import errno
import os
import time
from pathlib import Path

from extractors.counters import access, events, syscall, sysfs, tables
from extractors.counters.access import Access
from extractors.counters.events import Group
from extractors.counters.plan import Hardware, Plan, Siblings, countable_features, make_plan
from extractors.errors import HostError
from extractors.files import system_text
from extractors.host import ROOT, Host

_TRIAL_SECONDS = 0.0005


def choose(
    requested: str, host: Host, siblings: Siblings, user_only: bool = True, root: Path = ROOT
) -> Plan:
    """`requested` is auto, pmu or none. Only pmu fails on a host that cannot count."""
    if requested == "none":
        return _without_pmu("counters are off (--counters none)", [])
    rights = access.inspect(root)
    user_only = user_only or bool(rights.kernel_mode)
    software = [] if rights.software else events.software_events(user_only)
    if rights.hardware and requested == "pmu":
        raise HostError(f"Cannot count: {rights.hardware}.")
    if rights.hardware:
        plan = _without_pmu(str(rights.hardware), software)
    else:
        table = tables.for_processor(host.processor)
        hardware = Hardware(
            pmus=sysfs.pmus(root),
            watchdog=system_text(root / "proc/sys/kernel/nmi_watchdog") == "1",
            siblings=siblings if host.smt else "idle",
            objection=lambda group: _objection(group, user_only, rights),
        )
        plan = make_plan(table, hardware)
        plan.software, plan.reason = software, f"this host has a PMU; event table {table.name}"
    plan.user_only = user_only
    return plan


def _without_pmu(reason: str, software: Group) -> Plan:
    return Plan(reason=reason, software=software, gaps=dict.fromkeys(countable_features(), reason))


def _objection(group: Group, user_only: bool, rights: Access) -> str:
    """A virtual PMU may have fewer counters than the CPU, and a group that opens may never run."""
    if group[0].shared and rights.system_wide:
        return str(rights.system_wide)
    try:
        with syscall.opened(group, user_only) as counting:
            counting.enable()
            deadline = time.perf_counter() + _TRIAL_SECONDS
            while time.perf_counter() < deadline:
                pass
            ran = counting.read().running > 0
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EINVAL, errno.EOPNOTSUPP):
            return "not supported by this PMU"
        return f"refused: {os.strerror(error.errno or 0)}"
    # On a hybrid host this thread may simply be on the other kind of core.
    return "" if ran or group[0].core_type else "no counter is free for it"
