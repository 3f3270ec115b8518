"""Event tables: for each CPU, which events give the features. One YAML file a CPU."""

import functools
import hashlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from extractors.base import documents, files, formulas
from extractors.base.documents import Model
from extractors.base.errors import InputError, choices, quoted
from extractors.base.paths import CONFIGS, shipped, user_configs
from extractors.model.counters import events, sysfs
from extractors.model.host import Processor
from extractors.model.trace import event_key

GENERIC = "generic"
# What runs on the other thread of each measured core.
Siblings = Literal["idle", "counted", "unknown"]


def _numbers(value: Any) -> list[int]:
    """`[0x55, 0x10-0x1f]`, spelt out."""
    numbers: list[int] = []
    for item in documents.listed(value or []):
        first, _, last = str(item).partition("-")
        try:
            numbers += range(int(first, 0), min(int(last or first, 0), 0xFFFF) + 1)
        except ValueError:
            raise ValueError(
                f"expected a number or a range like 0x10-0x1f: {quoted(item)}"
            ) from None
    return numbers


def _event_spec(spec: str) -> str:
    sysfs.split_terms(events.split_spec(spec)[1])
    return spec


def _formula(text: str) -> str:
    formula = formulas.parse(text)
    try:
        formula.evaluate({name: 1.0 + index**0.5 for index, name in enumerate(formula.names)}) + 0
    except (TypeError, ArithmeticError):
        raise ValueError(f"{quoted(text)} does not give a number") from None
    return text


Numbers = Annotated[list[int], BeforeValidator(_numbers)]
EventName = Annotated[str, Field(pattern=r"^[A-Za-z][\w.*-]*$")]
_AS_LIST = BeforeValidator(lambda given: documents.listed(given or []))
Specs = Annotated[list[Annotated[str, AfterValidator(_event_spec)]], _AS_LIST]
Formulas = Annotated[list[Annotated[str, AfterValidator(_formula)]], _AS_LIST]


class ProcessorMatch(Model):
    """An empty list matches anything."""

    family: Numbers = []
    models: Numbers = []
    steppings: Numbers = []

    @property
    def exactness(self) -> int:
        return 1 + sum(map(bool, (self.family, self.models, self.steppings)))

    def specificity(self, processor: Processor) -> int:
        """How exactly it names this processor. Zero if it does not match."""
        wanted = [self.family, self.models, self.steppings]
        actual = [processor.family, processor.model, processor.stepping]
        pairs = zip(wanted, actual, strict=True)
        return 0 if any(known and value not in known for known, value in pairs) else self.exactness


class EventTable(Model):
    name: str = ""
    description: str = ""
    inherits: str = ""
    aliases: list[str] = []
    vendor: str = ""
    match: list[ProcessorMatch] = []
    hybrid: bool = False
    counters: Annotated[int, Field(ge=1)] = 4
    fixed: list[str] = []  # events with a counter of their own
    restricted: list[str] = []  # events that only counters 0 to 3 can count
    leaders: dict[str, str] = {}  # events that need this one to lead their group, where it exists
    shared_counters: dict[str, Annotated[int, Field(ge=1)]] = {}  # for each uncore PMU; else 4
    optional_pmus: list[str] = []  # accepted and ignored: every PMU is tried where it counts
    may_be_zero: list[str] = []  # events that no probe is sure to trigger; may have a *
    events: dict[EventName, Specs] = {}  # an empty one removes those inherited, and may have a *
    quantities: dict[str, Formulas] = {}
    # They replace `quantities` when both threads of each core run and are counted.
    smt_quantities: dict[str, Formulas] = {}

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @property
    def sure_to_count(self) -> list[str]:
        """The events for which a busy program's count of zero is not believed."""
        return [name for name in self.events if not _is_among(name, self.may_be_zero)]

    def quantities_with(self, siblings: Siblings) -> dict[str, list[str]]:
        if siblings == "idle":
            return self.quantities
        if siblings == "counted":
            return self.quantities | self.smt_quantities
        return {n: ways for n, ways in self.quantities.items() if n not in self.smt_quantities}

    def on_top_of(self, parent: "EventTable") -> "EventTable":
        changes = {name: getattr(self, name) for name in self.model_fields_set}
        for name in ("leaders", "shared_counters", "events", "quantities", "smt_quantities"):
            given = getattr(self, name)
            removed = [key for key, value in given.items() if not value]
            inherited = {
                k: v for k, v in getattr(parent, name).items() if not _is_among(k, removed)
            }
            changes[name] = inherited | {key: value for key, value in given.items() if value}
        return parent.model_copy(update={"match": [], "aliases": []} | changes)


def _is_among(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _paths() -> dict[str, Path]:
    """Each table's file. A user's replaces a shipped one of the same name."""
    return _shipped() | {path.stem: path for path in sorted(user_configs().glob("events/*.yaml"))}


@functools.cache
def _shipped() -> dict[str, Path]:
    return shipped("events")


@functools.lru_cache(maxsize=128)
def _parse(text: str, path: Path) -> tuple[EventTable, str]:
    """A file's own table, and where it names its parent."""
    document = documents.parse(text, str(path))
    document.data = documents.lower_keys(document.data)
    table = document.validate(EventTable)
    table.name = path.stem
    return table, document.where(("inherits",))


def _load(path: Path, below: tuple[Path, ...] = ()) -> EventTable:
    table, where = _parse(files.read_text(path, documents.MAX_BYTES), path)
    if not table.inherits:
        return table
    known = _paths()
    if table.inherits not in known:
        raise InputError(
            f"{where}: there is no table {quoted(table.inherits)}. {choices(table.inherits, known)}"
        )
    parent = known[table.inherits]
    if parent == path:  # a user's table may extend the shipped one that it replaces
        parent = CONFIGS / "events" / path.name
    if parent in (*below, path) or not parent.exists():
        raise InputError(f"{where}: these tables inherit from one another. Break the circle.")
    return table.on_top_of(_load(parent, (*below, path)))


def all_tables() -> dict[str, EventTable]:
    return {name: _load(path) for name, path in _paths().items()}


def named(name: str) -> EventTable:
    """By name, by alias, or from a YAML file."""
    if name.endswith((".yaml", ".yml")):
        return _load(Path(name))
    if path := _paths().get(name):
        return _load(path)
    tables = all_tables()
    known = {alias: table for table in tables.values() for alias in table.aliases} | tables
    if (key := name.strip().lower().replace("_", "-").replace(" ", "-")) not in known:
        raise InputError(f"There is no event table {quoted(name)}. {choices(name, tables)}")
    return known[key]


def for_processor(processor: Processor) -> EventTable:
    """The table that matches most exactly; of equals, the user's."""
    tables = all_tables()
    best, best_score = tables[GENERIC], 1
    for table in tables.values():
        score = max((match.specificity(processor) for match in table.match), default=0)
        if table.vendor == processor.vendor and score >= best_score:
            best, best_score = table, score
    return best


def names_by_key(names: Iterable[str]) -> dict[str, str]:
    """Events' names by key. Each has two, since only the host tells if it is scaled to bytes."""
    return {event_key(name) + end: name for name in names for end in ("", "_bytes")}
