"""Decides which events to open, and which of them share a group."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, cast

from extractors import catalog
from extractors.caller import call
from extractors.counters import access, events
from extractors.counters.events import Event, Group
from extractors.counters.simulation import Simulation
from extractors.counters.sysfs import EncodingError, NoSuchPmuError, Pmu
from extractors.counters.tables import EventTable
from extractors.documents import Sentence, Stored
from extractors.fingerprint import CounterSummary
from extractors.reasons import Reason, has_code
from extractors.trace import Notes, Series, event_key

RESTRICTED_COUNTERS = 4
SHARED_COUNTERS = 4
_CLOCKS = {catalog.SECONDS, "busy_time"}

Mode = Literal["pmu", "simulate", "none"]
# What runs on the other thread of each measured core.
Siblings = Literal["idle", "counted", "unknown"]


class CounterPlan(Stored):
    """Stored with a run, so that its trace can be reduced on any machine."""

    source: str = "none"  # the CounterSource that made it
    mode: Mode = "none"
    reason: Sentence = ""
    asked_for: bool = False  # by name, so that its failure is an error
    table: str = ""
    verified: bool = False
    vendor: str = ""
    quantities: dict[str, list[str]] = {}
    software: Group = []
    user_only: bool = True
    # Each pass is groups that fit on the hardware together: one on each PMU.
    passes: list[list[Group]] = []
    gaps: dict[str, Sentence] = {}  # by feature, why these counters cannot give it
    may_be_zero: list[str] = []
    silent: dict[str, str] = {}  # by event key, why a count of zero is not believed
    simulation: Simulation | None = None
    profiler: str = ""  # on a GPU
    meanings: dict[str, str] = {}  # by event key, what a simulator or profiler counts

    @property
    def counts_apart(self) -> bool:
        """In passes of their own, not while the workload is timed."""
        return bool(self.simulation or self.profiler)

    def notes(self) -> Notes:
        meanings = dict(self.meanings)
        return Notes("perfprint", vendor=self.vendor, quantities=self.quantities, meanings=meanings)

    def explain(self, missing: dict[str, str]) -> dict[str, str]:
        """Where a feature's events are simply absent, says why they were not counted."""
        return {
            name: self.gaps.get(name, why)
            if self.counts_apart or has_code(why, "no_events")
            else why
            for name, why in missing.items()
        }

    def announcement(self) -> str:
        how = {"pmu": "Counting", "simulate": "Simulating", "none": "Timing only"}[self.mode]
        caches = f" Caches: {self.simulation.geometry}." if self.simulation else ""
        return f"{how}, since {self.reason}.{caches}"

    def summary(self) -> CounterSummary:
        of_pmu = {"profiler"} if self.profiler else {"table", "verified"} if self.passes else set()
        kept = self.model_dump(include={"mode", "reason", "simulation", *of_pmu}, exclude_none=True)
        return cast(CounterSummary, kept)


@dataclass
class Hardware:
    """What planning needs to know of a host. The defaults trust the table."""

    pmus: list[Pmu]
    watchdog: bool = False
    siblings: Siblings = "idle"
    # Events that must not be used, by key, with the reason.
    barred: Mapping[str, str] = field(default_factory=dict)
    # Tries a group on the real PMU, and says why it cannot count, if it cannot.
    objection: Callable[[Group], str] = lambda _: ""


def make_plan(table: EventTable, hardware: Hardware) -> CounterPlan:
    quantities = _quantities(table, hardware.siblings)
    usable, why_not = _resolve(table, hardware)
    keys = {_key(found[0]): name for name, found in usable.items()}
    recipes = catalog.recipes(keys.keys() | _CLOCKS, table.vendor, quantities)
    gaps = _gaps(table, quantities, recipes, why_not)
    if hardware.siblings == "unknown" and table.smt_quantities:
        what = "on this CPU with SMT on, top-down needs both threads of a core"
        why = Reason("smt", what, f"Use {call('record_run', whole_host=True)}")
        gaps |= {name: why for name in gaps if catalog.features()[name].family == "topdown"}

    packer = _Packer(table, hardware, usable)
    shared: dict[str, None] = {}
    for feature, recipe in recipes.items():
        names = [keys[event] for event in recipe.events if event in keys]
        shared |= {name: None for name in names if usable[name][0].shared}
        if not packer.place([name for name in names if name not in shared]):
            remedy = "`sysctl kernel.nmi_watchdog=0` frees one" if hardware.watchdog else ""
            what = "its events do not fit on this host's counters together"
            gaps[feature] = Reason("too_few_counters", what, remedy)

    passes = [packer.groups_of(names) for names in packer.bins]
    for turn, group in _shared_groups(table, [e for name in shared for e in usable[name]]):
        passes += [[] for _ in range(turn + 1 - len(passes))]
        passes[turn].append(group)
    return CounterPlan(
        source="pmu",
        mode="pmu",
        table=table.name,
        vendor=table.vendor,
        quantities=quantities,
        passes=passes,
        gaps=gaps,
        may_be_zero=[*map(event_key, table.may_be_zero)],
    )


def _key(event: Event) -> str:
    return Series(event.name, unit=event.unit).key


def _quantities(table: EventTable, siblings: Siblings) -> dict[str, list[str]]:
    if siblings == "idle":
        return table.quantities
    if siblings == "counted":
        return table.quantities | table.smt_quantities
    return {
        name: ways for name, ways in table.quantities.items() if name not in table.smt_quantities
    }


def _resolve(
    table: EventTable, hardware: Hardware
) -> tuple[dict[str, list[Event]], dict[str, str]]:
    """The table's events that this host can count, and why it cannot count the others."""
    usable: dict[str, list[Event]] = {}
    why_not = {}
    for name in sorted(table.events, key=lambda name: name in table.leaders):
        found, reason = [], hardware.barred.get(event_key(name), "")
        for spec in [] if reason else table.events[name]:
            try:
                candidates = events.resolve(name, spec, hardware.pmus)
            except EncodingError as error:
                reason = Reason(
                    "no_such_pmu" if isinstance(error, NoSuchPmuError) else "", str(error)
                )
                continue
            leaders = usable.get(table.leaders.get(name, ""), [])
            objections = {
                event: hardware.objection([*(e for e in leaders if e.pmu == event.pmu), event])
                for event in candidates
            }
            reason = next(filter(None, objections.values()), reason)
            # One kind of core may lack an event. One memory channel may not: the sum would be low.
            if not (candidates[0].shared and any(objections.values())):
                found += [event for event, objection in objections.items() if not objection]
        if found:
            usable[name] = found
        else:
            why_not[name] = reason
    return usable, why_not


def _gaps(
    table: EventTable,
    quantities: dict[str, list[str]],
    recipes: Mapping[str, catalog.Recipe],
    why_not: dict[str, str],
) -> dict[str, str]:
    # Whether an alias is scaled to bytes shows only in sysfs, so allow for both.
    names = {event_key(name) + end: name for name in table.events for end in ("", "_bytes")}
    wished = catalog.recipes(names.keys() | _CLOCKS, table.vendor, quantities)
    gaps: dict[str, str] = {}
    for feature in (name for name in catalog.countable_features() if name not in recipes):
        lacking = (
            [names.get(event, "") for event in wished[feature].events] if feature in wished else []
        )
        failed = next((name for name in lacking if name in why_not), None)
        if failed is None:
            gaps[feature] = Reason(
                "not_in_table", f"the {table.name} event table has no events for it"
            )
            continue
        why = Reason.of(why_not[failed])
        is_uncore = why.code == "no_such_pmu" and catalog.features()[feature].family == "dram"
        gaps[feature] = access.no_uncore() if is_uncore else why.saying(f"{failed}: {why.what}")
    return gaps


class _Packer:
    """First-fit packing of each formula's core events into groups."""

    def __init__(
        self, table: EventTable, hardware: Hardware, usable: dict[str, list[Event]]
    ) -> None:
        self._table, self._hardware, self._usable = table, hardware, usable
        self.bins: list[list[str]] = []

    def place(self, names: list[str]) -> bool:
        leaders = [self._table.leaders[name] for name in names if name in self._table.leaders]
        wanted = list(dict.fromkeys(leaders + names))
        if not wanted:
            return True
        if not self._usable.keys() >= set(wanted):
            return False
        for taken in sorted(self.bins, key=lambda taken: len(set(wanted) - set(taken))):
            joined = list(dict.fromkeys(taken + wanted))
            if joined == taken or self._fits(joined):
                taken[:] = joined
                return True
        if self._fits(wanted):
            self.bins.append(wanted)
        return self._fits(wanted)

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
            and sum(name in table.restricted for name in names) <= RESTRICTED_COUNTERS
            and not any(map(self._hardware.objection, self.groups_of(names)))
        )


def _shared_groups(table: EventTable, wanted: list[Event]) -> list[tuple[int, Group]]:
    """Each uncore PMU's events, in as many turns as its counters need."""
    by_pmu = defaultdict(list)
    for event in wanted:
        by_pmu[event.pmu].append(event)
    groups: list[tuple[int, Group]] = []
    for pmu, members in by_pmu.items():
        room = table.shared_counters.get(pmu.rstrip("_0123456789"))
        room = room or table.shared_counters.get(pmu, SHARED_COUNTERS)
        groups += enumerate(members[first : first + room] for first in range(0, len(members), room))
    return groups
