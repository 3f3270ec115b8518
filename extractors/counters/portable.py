"""A table's events as `perf stat` takes and prints them, on a host that is not this one."""

import re
from dataclasses import dataclass
from pathlib import Path

from extractors.counters import events, sysfs
from extractors.counters.events import Event
from extractors.counters.plan import CounterPlan, Hardware, Siblings, make_plan
from extractors.counters.sysfs import Encoding, Pmu
from extractors.counters.tables import EventTable

# A software event that counts nothing, and whose name tells `extract` which table was used.
MARKER = "cpu_model."
_DUMMY = "software/config=9,name={}/"
_X86_BITS = {
    "event": "0-7,32-35",
    "umask": "8-15",
    "edge": "18",
    "any": "21",
    "inv": "23",
    "cmask": "24-31",
}
_ARM_BITS = {"event": "0-15"}


@dataclass(frozen=True)
class _AssumedPmu(Pmu):
    """Enough of a PMU to plan groups with."""

    type = 4
    cpus = (0,)  # type: ignore[assignment]

    def encode(self, terms: str) -> Encoding:
        in_bytes = "=" not in terms and self.name.startswith("uncore_")
        return Encoding({"config": 0}, unit="MiB" if in_bytes else "")


def plan_elsewhere(table: EventTable, system_wide: bool) -> CounterPlan:
    """Memory controllers are only there on bare metal, and only count system-wide."""
    names = dict.fromkeys(["cpu_core", "cpu_atom"] if table.hybrid else ["cpu"])
    for specs in table.events.values() if system_wide else ():
        names |= {pmu: None for pmu, _ in map(events.split_spec, specs) if pmu != "core"}
    pmus: list[Pmu] = [_AssumedPmu(Path(name)) for name in names if name not in table.optional_pmus]
    # Most hosts run the NMI watchdog, and with SMT on.
    siblings: Siblings = "counted" if system_wide else "unknown"
    return make_plan(table, Hardware(pmus, watchdog=table.vendor != "arm", siblings=siblings))


def raw_config(terms: str, vendor: str) -> int | None:
    """None for terms that only sysfs can encode, such as a kernel's alias."""
    layout, given = _ARM_BITS if vendor == "arm" else _X86_BITS, sysfs.split_terms(terms)
    if not given.keys() <= layout.keys():
        return None
    return sum(sysfs.deposit(value, layout[key]) for key, value in given.items())


def perf_name(event: Event, table: EventTable) -> str:
    """Raw codes need no event list in perf, which knows only the CPUs older than itself."""
    ways = dict(map(events.split_spec, table.events[event.name]))
    pmu = next((name for name in ways if event.pmu.startswith(name)), "core")
    if event.shared or event.core_type:
        return f"{event.pmu if event.core_type else pmu}/{ways[pmu]}/"
    config = raw_config(ways[pmu], table.vendor)
    return ways[pmu] if config is None else f"r{config:x}"


def perf_events(plan: CounterPlan, table: EventTable, with_uncore: bool) -> list[str]:
    """Arguments for -e: the clocks, each group of core events, and last the socket-wide ones."""
    listed = [f"task-clock,duration_time,{_DUMMY.format(MARKER + table.name)}"]
    shared: dict[str, None] = {}
    for group in (group for groups in plan.passes for group in groups):
        names = [perf_name(event, table) for event in group]
        if group[0].shared:
            shared |= dict.fromkeys(names)
        else:
            listed.append(f"{{{','.join(names)}}}")
    if not plan.passes:
        listed.append("cycles,instructions")
    return [*listed, ",".join(shared)] if shared and with_uncore else listed


def name_of_raw(table: EventTable, printed: str, core_type: str) -> str | None:
    """The table's name for what perf printed as `r412e`, or as terms with or without a PMU."""
    pmu, terms = events.split_spec(printed)
    pmu = core_type or re.sub(r"_\d+$", "", pmu)
    try:
        wanted = _identity(pmu, terms, table.vendor)
        for name, specs in table.events.items():
            for own_pmu, own_terms in map(events.split_spec, specs):
                applies = own_pmu == pmu or (own_pmu == "core" and core_type)
                if (
                    applies
                    and "=" in own_terms
                    and _identity(pmu, own_terms, table.vendor) == wanted
                ):
                    return name
    except sysfs.EncodingError:
        pass
    return None


def _identity(pmu: str, terms: str, vendor: str) -> object:
    if raw := re.fullmatch(r"(?:r|r0x|config=0x)([\da-f]+)", terms, re.I):
        return int(raw[1], 16)
    given = {
        key: value for key, value in sysfs.split_terms(terms).items() if value and key != "period"
    }
    is_core = pmu == "core" or sysfs.CORE_NAMES.fullmatch(pmu)
    config = (
        raw_config(",".join(f"{k}={v}" for k, v in given.items()), vendor)
        if is_core and given
        else None
    )
    return given if config is None else config
