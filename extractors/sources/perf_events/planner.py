"""Decides which events to open, and which of them share a group."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from extractors.base.reasons import Reason, has_code
from extractors.model import catalog
from extractors.model.counters import events
from extractors.model.counters.events import Event, Group
from extractors.model.counters.plan import CounterPlan, needs_both_threads
from extractors.model.counters.sysfs import EncodingError, NoSuchPmuError, Pmu
from extractors.model.counters.tables import EventTable, Siblings, names_by_key
from extractors.model.trace import Series, event_key
from extractors.sources.perf_events import access

_RESTRICTED_COUNTERS = 4  # on which a table's `restricted` events can count
_SHARED_COUNTERS = 4  # of an uncore PMU, unless its table says otherwise
_CLOCKS = {catalog.SECONDS, "busy_time"}
_NO_DIRECTION = Reason("no_direction", "this host counts DRAM reads and writes only together")


@dataclass
class Hardware:
    """What planning needs to know of a host. The defaults trust the table."""

    pmus: list[Pmu]
    watchdog: bool = False
    siblings: Siblings = "idle"
    # Events that must not be used, by key, with the reason.
    barred: Mapping[str, str] = field(default_factory=dict)
    # Tries a group on the real PMU, and says why it cannot count, if it cannot.
    try_group: Callable[[Group], str] = lambda _: ""


def make_plan(table: EventTable, hardware: Hardware) -> CounterPlan:
    quantities = table.quantities_with(hardware.siblings)
    usable, why_not = _resolve(table, hardware)
    keys = {_key(instances[0]): name for name, instances in usable.items()}
    recipes = catalog.recipes(keys.keys() | _CLOCKS, table.vendor, quantities)
    gaps = _gaps(table, quantities, recipes, why_not)
    if hardware.siblings == "unknown" and table.smt_quantities:
        why = needs_both_threads()
        gaps |= {name: why for name in gaps if catalog.features()[name].family == "topdown"}

    packer = _Packer(table, hardware, usable)
    shared: dict[str, None] = {}
    apart: set[str] = set()
    for feature, recipe in recipes.items():
        names = [keys[event] for event in recipe.events if event in keys]
        shared |= {name: None for name in names if usable[name][0].shared}
        on_core = [name for name in names if name not in shared]
        if packer.place(on_core):
            continue
        apart |= {_key(usable[name][0]) for name in on_core}
        if not all(packer.place([name]) for name in on_core):
            remedy = "`sysctl kernel.nmi_watchdog=0` frees one" if hardware.watchdog else ""
            gaps[feature] = Reason("too_few_counters", "no counter is free for it", remedy)

    passes = [packer.groups_of(names) for names in packer.bins]
    for turn, group in _shared_groups(table, hardware, [e for n in shared for e in usable[n]]):
        passes += [[] for _ in range(turn + 1 - len(passes))]
        passes[turn].append(group)
    return CounterPlan(
        source="pmu",
        mode="pmu",
        table=table.name,
        vendor=table.vendor,
        quantities=quantities,
        passes=passes,
        apart=sorted(apart),
        gaps=gaps,
        may_be_zero=[event_key(name) for name in usable if name not in table.sure_to_count],
    )


def _key(event: Event) -> str:
    return Series(event.name, unit=event.unit).key


def _resolve(
    table: EventTable, hardware: Hardware
) -> tuple[dict[str, list[Event]], dict[str, str]]:
    """The table's events that this host can count, and why it cannot count the others."""
    usable: dict[str, list[Event]] = {}
    why_not = {}
    for name in sorted(table.events, key=lambda name: name in table.leaders):
        countable, reason = [], hardware.barred.get(event_key(name), "")
        for spec in [] if reason else table.events[name]:
            try:
                candidates = events.resolve(name, spec, hardware.pmus)
            except EncodingError as error:
                code = "no_such_pmu" if isinstance(error, NoSuchPmuError) else ""
                reason = Reason(code, str(error))
                continue
            leaders = usable.get(table.leaders.get(name, ""), [])
            refusals = {
                event: hardware.try_group([*(e for e in leaders if e.pmu == event.pmu), event])
                for event in candidates
            }
            reason = next(filter(None, refusals.values()), reason)
            # One kind of core may lack an event. One memory channel may not: the sum would be low.
            if not (candidates[0].shared and any(refusals.values())):
                countable += [event for event, refusal in refusals.items() if not refusal]
        if countable:
            usable[name] = countable
        else:
            why_not[name] = reason
    return usable, why_not


def _gaps(
    table: EventTable,
    quantities: dict[str, list[str]],
    recipes: Mapping[str, catalog.Recipe],
    why_not: dict[str, str],
) -> dict[str, str]:
    """By feature, why it cannot be counted."""
    # Of several ways to one feature, the one whose PMU is here explains best why it is missing.
    absent = {name for name, why in why_not.items() if has_code(why, "no_such_pmu")}
    names = names_by_key(table.events)
    here = {key for key, name in names.items() if name not in absent}
    possible = catalog.recipes(names.keys() | _CLOCKS, table.vendor, quantities)
    possible = possible | catalog.recipes(here | _CLOCKS, table.vendor, quantities)
    gaps: dict[str, str] = {}
    for feature in (name for name in catalog.countable_features() if name not in recipes):
        needed = possible[feature].events if feature in possible else ()
        failed = next((names[key] for key in needed if names.get(key) in why_not), None)
        if failed is None:
            what = f"the {table.name} event table has no events for it"
            gaps[feature] = Reason("not_in_table", what)
            continue
        why = Reason.of(why_not[failed])
        gaps[feature] = why.saying(f"{failed}: {why.what}")
        if why.code == "no_such_pmu" and catalog.features()[feature].family == "dram":
            gaps[feature] = _NO_DIRECTION if "dram_gbps" in recipes else access.no_uncore()
    return gaps


class _Packer:
    """First-fit packing of each formula's core events into groups."""

    def __init__(
        self, table: EventTable, hardware: Hardware, usable: dict[str, list[Event]]
    ) -> None:
        self._table, self._hardware, self._usable = table, hardware, usable
        self.bins: list[list[str]] = []

    def place(self, names: list[str]) -> bool:
        """Puts the events into one group, and says whether they fitted."""
        leaders = [self._table.leaders.get(name, "") for name in names]
        wanted = list(
            dict.fromkeys([leader for leader in leaders if leader in self._usable] + names)
        )
        if not wanted:
            return True
        for taken in sorted(self.bins, key=lambda taken: len(set(wanted) - set(taken))):
            joined = list(dict.fromkeys(taken + wanted))
            if joined == taken or self._fits(joined):
                taken[:] = joined
                return True
        if fits := self._fits(wanted):
            self.bins.append(wanted)
        return fits

    def groups_of(self, names: list[str]) -> list[Group]:
        """One group for each kind of core, with any required leader first."""
        by_pmu = defaultdict(list)
        for name in sorted(names, key=lambda name: name not in self._table.leaders.values()):
            for event in self._usable[name]:
                by_pmu[event.pmu].append(event)
        return list(by_pmu.values())

    def _fits(self, names: list[str]) -> bool:
        table = self._table
        programmable = sum(name not in table.fixed for name in names)
        # The watchdog pins a cycles event. It takes the fixed cycle counter where there is one.
        if self._hardware.watchdog:
            programmable += "cycles" in names or "cycles" not in table.fixed
        return (
            programmable <= table.counters
            and sum(name in table.restricted for name in names) <= _RESTRICTED_COUNTERS
            and not any(map(self._hardware.try_group, self.groups_of(names)))
        )


def _shared_groups(
    table: EventTable, hardware: Hardware, wanted: list[Event]
) -> list[tuple[int, Group]]:
    """Each uncore PMU's events, in as many turns as its counters need."""
    by_pmu = defaultdict(list)
    for event in wanted:
        by_pmu[event.pmu].append(event)
    groups: list[tuple[int, Group]] = []
    for pmu, members in by_pmu.items():
        room = table.shared_counters.get(pmu.rstrip("_0123456789"))
        room = room or table.shared_counters.get(pmu, _SHARED_COUNTERS)
        turns: list[Group] = [[]]
        for event in members:  # each counts alone, so a refusal of the group only starts another
            if len(turns[-1]) == room or hardware.try_group([*turns[-1], event]):
                turns.append([])
            turns[-1].append(event)
        groups += enumerate(filter(None, turns))
    return groups
