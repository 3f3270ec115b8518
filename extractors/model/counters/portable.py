"""A table's events as `perf stat` takes and prints them, on a host that is not this one."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from extractors.model import catalog
from extractors.model.counters import events, sysfs
from extractors.model.counters.tables import EventTable, Siblings, names_by_key

# In traces of released perf lines, an event whose name tells which table was used.
MARKER = "cpu_model."
# Starts each line on which the printed script says something of its host.
HOST_LINE = "# host "
_X86_BITS = {
    "event": "0-7,32-35",
    "umask": "8-15",
    "edge": "18",
    "any": "21",
    "inv": "23",
    "cmask": "24-31",
}
_ARM_BITS = {"event": "0-15"}
_HYBRID_PMUS = ("cpu_core", "cpu_atom")


class PerfEventList(NamedTuple):
    """What to ask of perf. The host keeps whatever it can count."""

    singles: list[str]
    led: list[list[str]]  # a leader and its members; where there is no leader, they count alone
    dram: list[list[str]]  # ways to DRAM traffic, best first. One is enough, and it must be whole


def events_to_ask_for(table: EventTable, whole_host: bool) -> PerfEventList:
    """The events for `perf stat`. Few are grouped, since a guest may have few counters."""
    shared = {name for name, specs in table.events.items() if not _is_on_core(specs[0])}
    on_core = table.events.keys() - shared
    in_a_guest = on_core - table.leaders.keys()
    used: set[str] = set()
    for names in (on_core, in_a_guest, *([table.events] if whole_host else [])):
        for siblings in ("idle", "counted") if whole_host else ("idle",):
            used |= {*_used(table, names, siblings, catalog.countable_features())}
    dram, left = [], {*table.events}
    while whole_host and (way := _used(table, left, "idle", ["dram_gbps"])):
        dram.append([spelling for name in way for spelling in _spellings(table, name)])
        left -= {*way}
    followers = [name for name in table.leaders if name in used]
    singles = [name for name in table.events if name in used & left and name not in followers]
    led = [table.leaders[followers[0]], *followers] if followers else []
    by_pmu: dict[str, list[str]] = {}
    for spelling in (spelling for name in led for spelling in _spellings(table, name)):
        by_pmu.setdefault(events.split_spec(spelling)[0], []).append(spelling)
    alone = [spelling for name in singles for spelling in _spellings(table, name)]
    alone += [spelling for group in by_pmu.values() if len(group) < len(led) for spelling in group]
    return PerfEventList(
        alone, [group for group in by_pmu.values() if len(group) == len(led)], dram
    )


def _is_on_core(spec: str) -> bool:
    return events.split_spec(spec)[0] in ("core", *_HYBRID_PMUS)


def _used(
    table: EventTable, names: Collection[str], siblings: Siblings, features: list[str]
) -> list[str]:
    """Of these events, the ones that the features would be computed from."""
    by_key = names_by_key(names)
    quantities = table.quantities_with(siblings)
    recipes = catalog.recipes({*by_key, catalog.SECONDS}, table.vendor, quantities)
    keys = (key for feature in features if feature in recipes for key in recipes[feature].events)
    return [*dict.fromkeys(by_key[key] for key in keys)]


def _spellings(table: EventTable, name: str) -> Iterator[str]:
    """An event as perf takes it: a raw code if possible, since perf may not know a new CPU."""
    for pmu, terms in map(events.split_spec, table.events[name]):
        if pmu != "core":
            yield f"{pmu}/{terms}/"
        elif table.hybrid:
            yield from (f"{core_pmu}/{terms}/" for core_pmu in _HYBRID_PMUS)
        else:
            config = raw_config(terms, table.vendor)
            yield terms if config is None else f"r{config:x}"


def raw_config(terms: str, vendor: str) -> int | None:
    """The raw code of these terms. None if only sysfs can encode them, as for an alias."""
    layout, given = _ARM_BITS if vendor == "arm" else _X86_BITS, sysfs.split_terms(terms)
    if not given.keys() <= layout.keys():
        return None
    return sum(sysfs.deposit(value, layout[key]) for key, value in given.items())


def name_of_raw(table: EventTable, printed: str, core_type: str) -> str | None:
    """The table's name for what perf printed as `r412e`, or as terms with or without a PMU."""
    pmu, terms = events.split_spec(printed)
    pmu = core_type or re.sub(r"_\d+$", "", pmu)
    try:
        wanted = _identity(pmu, terms, table.vendor)
        for name, specs in table.events.items():
            for own_pmu, own_terms in map(events.split_spec, specs):
                applies = own_pmu == pmu or (own_pmu == "core" and core_type)
                is_coded = applies and "=" in own_terms
                if is_coded and _identity(pmu, own_terms, table.vendor) == wanted:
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
    text = ",".join(f"{key}={value}" for key, value in given.items())
    config = raw_config(text, vendor) if is_core and given else None
    return given if config is None else config
