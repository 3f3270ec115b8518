"""An event as perf_event_open takes it."""

from pydantic import ConfigDict

from extractors.base.documents import Stored
from extractors.model.counters import sysfs
from extractors.model.counters.sysfs import EncodingError, Pmu
from extractors.model.trace import event_key

TYPE_HARDWARE, TYPE_SOFTWARE, TYPE_CACHE = 0, 1, 3
_PMU_TYPE_SHIFT = 32

# The kernel's own names, from include/uapi/linux/perf_event.h.
GENERIC = {
    "cycles": (TYPE_HARDWARE, 0),
    "instructions": (TYPE_HARDWARE, 1),
    "cache-references": (TYPE_HARDWARE, 2),
    "cache-misses": (TYPE_HARDWARE, 3),
    "branch-misses": (TYPE_HARDWARE, 5),
    "L1-dcache-load-misses": (TYPE_CACHE, 0x10000),
    "LLC-loads": (TYPE_CACHE, 0x2),
    "LLC-load-misses": (TYPE_CACHE, 0x10002),
    "dTLB-load-misses": (TYPE_CACHE, 0x10003),
}


class Event(Stored):
    model_config = ConfigDict(frozen=True)

    name: str
    pmu: str
    type: int
    config: int
    config1: int = 0
    config2: int = 0
    shared: bool = False  # counts for a whole socket, and is opened on each of `cpus`
    cpus: tuple[int, ...] = ()  # for a core event on a hybrid host, where it counts
    scale: float = 1.0
    unit: str = ""

    @property
    def key(self) -> str:
        return event_key(self.name)

    @property
    def has_modes(self) -> bool:
        """Whether it can count user mode alone. Other PMUs refuse the exclusion bits."""
        return not self.shared and self.pmu != "msr"

    @property
    def core_type(self) -> str:
        return self.pmu if self.cpus and not self.shared else ""


Group = list[Event]


def _software(name: str, config: int, unit: str = "") -> Event:
    return Event(name=name, pmu="software", type=TYPE_SOFTWARE, config=config, unit=unit)


CPU_CLOCK = _software("cpu-clock", 0, "ns")
TASK_CLOCK = _software("task-clock", 1, "ns")
PAGE_FAULTS = _software("page-faults", 2)
# These two happen in the kernel, so a user-mode counter reads zero.
CONTEXT_SWITCHES = _software("context-switches", 3)
MIGRATIONS = _software("cpu-migrations", 4)


def software_events(user_only: bool) -> Group:
    return [TASK_CLOCK, PAGE_FAULTS, *([] if user_only else [CONTEXT_SWITCHES, MIGRATIONS])]


def split_spec(spec: str) -> tuple[str, str]:
    """`uncore_imc/event=4,umask=3/` into its PMU and terms. With no PMU, it is the core's."""
    pmu, slash, terms = spec.strip().rstrip("/").partition("/")
    return (pmu, terms) if slash else ("core", pmu)


def resolve(name: str, spec: str, available: list[Pmu]) -> list[Event]:
    """One event for each PMU instance that the spec names. Raises EncodingError."""
    wanted, terms = split_spec(spec)
    pmus = sysfs.instances(wanted, available)
    if not pmus:
        raise sysfs.NoSuchPmuError(f"this host has no {wanted} PMU")
    hybrid = len(sysfs.instances("core", available)) > 1
    return [_on_pmu(name, terms, pmu, hybrid) for pmu in pmus]


def _on_pmu(name: str, terms: str, pmu: Pmu, hybrid: bool) -> Event:
    cpus = tuple(pmu.cpus) if hybrid or not pmu.is_core else ()
    if pmu.is_core and terms in GENERIC:
        kind, config = GENERIC[terms]
        config |= pmu.type << _PMU_TYPE_SHIFT if hybrid else 0
        return Event(name=name, pmu=pmu.name, type=kind, config=config, cpus=cpus)
    is_shared = not pmu.is_core and pmu.name != "msr"
    if is_shared and not cpus:
        raise EncodingError(f"the {pmu.name} PMU names no CPU to open it on")
    encoding = pmu.encode(terms)
    return Event(
        name=name,
        pmu=pmu.name,
        type=pmu.type,
        shared=is_shared,
        cpus=cpus,
        scale=encoding.scale,
        unit=encoding.unit,
        **encoding.configs,
    )
