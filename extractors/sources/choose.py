"""Decides where this host's counts come from, trying each group on the real PMU."""

import errno
import os
import time
from dataclasses import dataclass
from pathlib import Path

from extractors.counters import access, events, syscall, sysfs, tables, verdicts
from extractors.counters.access import Access
from extractors.counters.events import Group
from extractors.counters.plan import Hardware, Plan, Siblings, countable_features, make_plan
from extractors.errors import HostError, InputError, choices, quoted
from extractors.files import system_text
from extractors.host import ROOT, Host
from extractors.sources import valgrind as callgrind
from extractors.sources.valgrind import Pass, Simulation
from extractors.trace import event_key

MODES = ("auto", "pmu", "simulate", "none")
ASKED_FOR = "that was asked for"
_TRIAL_SECONDS = 0.0005


@dataclass(frozen=True)
class Request:
    mode: str = "auto"
    llc_size: int | None = None
    passes: tuple[Pass, ...] = ("llc", "l2")
    length: int = 1
    auto_simulates: bool = True
    siblings: Siblings = "idle"
    user_only: bool = True
    # A shared cache's counts belong to every program, so they say nothing of one among many.
    has_the_host: bool = True
    heed_verdict: bool = True


def choose(request: Request, host: Host, root: Path = ROOT) -> Plan:
    """Fails only where the mode that was asked for by name cannot be had."""
    if request.mode not in MODES:
        raise InputError(
            f"--counters: unknown mode {quoted(request.mode)}. {choices(request.mode, MODES)}"
        )
    geometry = callgrind.geometry_of(host, request.llc_size)
    if request.mode == "none":
        return _without_pmu("counters are off (--counters none)")
    rights = access.inspect(root)
    user_only = request.user_only or bool(rights.kernel_mode)
    if request.mode == "pmu" and rights.hardware:
        raise HostError(f"Cannot count: {rights.hardware}.")

    if request.mode != "simulate" and not rights.hardware:
        plan = _with_pmu(request, host, rights, user_only, root)
    elif request.mode == "auto" and not request.auto_simulates:
        plan = _without_pmu(str(rights.hardware))
    elif version := callgrind.version():
        simulation = Simulation(
            valgrind=version, geometry=geometry, passes=list(request.passes), length=request.length
        )
        plan = _simulated(simulation, rights.hardware if request.mode == "auto" else None)
    elif request.mode == "simulate":
        raise HostError(f"--counters simulate needs Valgrind. {callgrind.INSTALL}.")
    else:
        assert rights.hardware
        what, remedy = rights.hardware.what, rights.hardware.remedy
        plan = _without_pmu(f"{what}, and Valgrind is not installed. {remedy}")
    plan.software = [] if rights.software else events.software_events(user_only)
    plan.user_only = user_only
    return plan


def _without_pmu(reason: str) -> Plan:
    return Plan(reason=reason, gaps=dict.fromkeys(countable_features(), reason))


def _simulated(simulation: Simulation, obstacle: access.Obstacle | None) -> Plan:
    remedy = obstacle.remedy.removesuffix(access.OR_SIMULATE) if obstacle else "Use --counters pmu"
    gaps = dict.fromkeys(countable_features(), f"it needs a PMU, and is never simulated. {remedy}")
    for which, names in callgrind.FEATURES.items():
        why = f"it takes another simulation pass. Add --extra-pass {which}"
        gaps |= dict.fromkeys(
            names, "the simulation did not finish" if which in simulation.passes else why
        )
    gaps["dram_read_fraction"] = "nothing reaches DRAM"
    if simulation.geometry.llc.bytes < simulation.geometry.l2.bytes:
        simulation.passes = [each for each in simulation.passes if each != "l2"]
        gaps |= dict.fromkeys(callgrind.FEATURES["l2"], "the simulated LLC is smaller than the L2")
    if "l2" in simulation.passes:
        gaps["llc_miss_ratio"] = "almost nothing misses the L2, so almost nothing reaches the LLC"
    for name in ("dram_gbps", "dram_read_gbps", "dram_write_gbps", "dram_gbps_per_core"):
        gaps[name] = "a rate needs the time of a native run. Add --extra-pass time"
    reason = f"{obstacle.what}, and Valgrind is installed" if obstacle else ASKED_FOR
    return Plan(mode="simulate", reason=reason, simulation=simulation, gaps=gaps)


def _with_pmu(request: Request, host: Host, rights: Access, user_only: bool, root: Path) -> Plan:
    table = tables.for_processor(host.processor)
    verdict = verdicts.load(host, table) if request.heed_verdict else None
    barred = dict(verdict.failed) if verdict else {}
    if not request.has_the_host:
        shared = (name for name, specs in table.events.items() if specs[0].startswith("amd_l3/"))
        why = "the L3's counters cannot tell programs apart. Use record --all"
        barred |= dict.fromkeys(map(event_key, shared), why)
    hardware = Hardware(
        pmus=sysfs.pmus(root),
        watchdog=system_text(root / "proc/sys/kernel/nmi_watchdog") == "1",
        siblings=request.siblings if host.smt else "idle",
        barred=barred,
        objection=lambda group: _objection(group, user_only, rights),
    )
    plan = make_plan(table, hardware)
    plan.verified = bool(verdict and verdict.passed)
    state = "verified here" if plan.verified else "unverified until `perfprint doctor --validate`"
    plan.reason = f"this host has a PMU. Its event table, {table.name}, is {state}"
    return plan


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
