"""For each feature, how this host can get it, or why not and the remedy."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from extractors import catalog, documents
from extractors.counters import access, events, sysfs, tables
from extractors.counters.access import Obstacle
from extractors.counters.plan import Plan, countable_features
from extractors.errors import HostError, PerfprintError
from extractors.harness import build
from extractors.harness import gpu as device
from extractors.host import ROOT, Host
from extractors.sources import choose
from extractors.sources import valgrind as callgrind
from extractors.sources import vendor_tools as profilers
from extractors.sources.choose import Request

_COUNTED_AS = {"dram_utilization": "dram_gbps", "instructions_per_access": "ipc"}
_MODELLED = (
    "dram_gbps",
    "dram_read_gbps",
    "dram_write_gbps",
    "dram_gbps_per_core",
    "dram_utilization",
)


@dataclass
class Check:
    ok: bool
    detail: str
    cause: str = ""
    remedy: str = ""


@dataclass
class Way:
    """The best source in a sweep, and why it is not counted, where it could be."""

    source: str | None
    why: str = ""
    remedy: str = ""


@dataclass
class Diagnosis:
    host: Host
    plan: Plan
    checks: dict[str, Check]
    features: dict[str, Way] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": documents.FORMAT,
            "host": self.host.model_dump(mode="json"),
            "counters": self.plan.summary(),
            "checks": {name: asdict(check) for name, check in self.checks.items()},
            "features": {name: asdict(way) for name, way in self.features.items()},
        }


def diagnose(host: Host, root: Path = ROOT) -> Diagnosis:
    rights, table = access.inspect(root), tables.for_processor(host.processor)
    plan = choose.choose(Request(auto_simulates=False), host, root)
    wanted = {events.split_spec(spec)[0] for specs in table.events.values() for spec in specs}
    found = sorted(name for name in wanted - {"amd_l3"} if _has_uncore(name, root))
    valgrind = callgrind.version()
    state = "verified" if plan.verified else "unverified"
    checks = {
        "compiler": _compiler(),
        "perf_event_open": _check(rights.software, "allowed for this user's programs"),
        "system_wide": _check(rights.system_wide, "allowed, for record --all and --cgroup"),
        "pmu": _check(rights.hardware, f"event table {table.name}, {state}"),
        "uncore": _check(rights.system_wide if found else access.NO_UNCORE, ", ".join(found)),
        "valgrind": Check(True, valgrind)
        if valgrind
        else Check(False, "not installed", "no_valgrind", callgrind.INSTALL),
    }
    checks |= {api: _gpu(api) for api in ("cuda", "hip", "opencl")}
    diagnosis = Diagnosis(host, plan, checks)
    diagnosis.features = {name: _way(name, plan, checks) for name in catalog.features()}
    return diagnosis


def _has_uncore(name: str, root: Path) -> bool:
    return any(not pmu.is_core for pmu in sysfs.instances(name, sysfs.pmus(root)))


def _check(obstacle: Obstacle | None, detail: str) -> Check:
    return (
        Check(False, obstacle.what, obstacle.cause, obstacle.remedy)
        if obstacle
        else Check(True, detail)
    )


def _failed(error: PerfprintError, cause: str) -> Check:
    what, _, remedy = str(error).rstrip(".").removeprefix("setup: ").rpartition(". ")
    return Check(False, what or remedy, cause, remedy)


def _compiler() -> Check:
    try:
        built = build.build()
    except HostError as error:
        return _failed(error, "no_compiler")
    return Check(True, f"{built.compiler}, {built.isa}")


def _gpu(api: str) -> Check:
    try:
        found = device.open_device(api, 0)[0].device
    except PerfprintError as error:
        return _failed(error, "no_gpu")
    assert found
    profiler = profilers.find(api, found.architectures)
    counters = (
        f"Counters through {profiler.name}" if profiler else f"Timing only: {profilers.ABSENT[api]}"
    )
    return Check(True, f"{found.name}, a {found.kind.upper()}. {counters}")


def _way(name: str, plan: Plan, checks: dict[str, Check]) -> Way:
    compiler, valgrind = checks["compiler"], checks["valgrind"]
    counted_as = _COUNTED_AS.get(name, name)
    if counted_as not in countable_features():
        return Way("timed") if compiler.ok else Way(None, compiler.detail, compiler.remedy)
    if counted_as not in plan.gaps:
        return Way("counted")
    why, _, remedy = plan.gaps[counted_as].partition(". ")
    can_simulate = name in (*_MODELLED, *_COUNTED_AS) or any(
        name in each for each in callgrind.FEATURES.values()
    )
    remedy = remedy.removesuffix(access.OR_SIMULATE)
    if can_simulate and valgrind.ok:
        return Way("simulated", why, remedy)
    if can_simulate:
        remedy = f"{remedy or 'None for counting'}; or, to simulate, install Valgrind"
    is_modelled = name in (*_MODELLED, "dram_read_fraction", "llc_miss_ratio") and compiler.ok
    return Way("estimated" if is_modelled else None, why, remedy)
