"""One line of `perf stat`, and what its event and place are called in a trace."""

import functools
import math
import re
from typing import NamedTuple

from extractors.model import catalog
from extractors.model.counters import sysfs
from extractors.model.trace import Scope, Series, event_key
from extractors.readers import numbers

LONGEST_LINE = 2000  # far past any of perf's, and a bound on the time that patterns take
ABSENT = "(?i:<not (?:counted|supported)>)"
# --per-socket and its like: the name is followed by the number of CPUs.
AGGREGATE = r"(?i:S\d+(?:-D\d+)?(?:-C\d+|-CLS\d+|-L\d+-ID\d+)?|N\d+)"
RUN_START = re.compile("# started on", re.I)
CORE_TYPE = re.compile("cpu_(?:core|atom|lowpower)", re.I)
CLOCKS = ("task_clock", "cpu_clock")

_PLACES = {
    "socket": r"S\d+",
    "die": r"S\d+-D\d+",
    "core": r"S\d+(-D\d+)?-C\d+",
    "cluster": r"S\d+-D\d+-CLS\d+",
    "cache": r"S\d+-D\d+-L\d+-ID\d+",
    "node": r"N\d+",
    "cpu": r"(S\d+(-D\d+)?-C\d+-)?CPU\d+",
}
# perf's own differ by case: h is the hypervisor, and H the host. U, K and g are no others' letters.
_MODIFIERS = "[ukhIGHpPSDWebRUKg]+"
_AS_PERF_WRITES = str.maketrans("UKg", "ukG")
_EVENT = re.compile(
    rf"(?:(?P<pmu>[\w.-]+)/(?P<term>.+?)(?::(?P<inner>{_MODIFIERS}))?/:?"
    r"|(?P<name>.+?)(?::|(?= |$)))"
    rf"(?P<outer>{_MODIFIERS})?(?: \[(?P<merged>[\w.-]+)\])?"
)
# "% frontend cycles idle" is a share of cycles, not of slots, and must not match.
_TOPDOWN = re.compile(
    r"(?:%(?: ?(?:of )?(?:slots|ops))?|percent of slots)\s*(?:tma_)?"
    r"(?:(frontend|backend)[_ ]bound|(bad)[_ ]speculation|(retiring))(?!\S)",
    re.I,
)
_FEWEST_STEPS = 200  # of a figure's last digit, so that rounding moves it by 0.25% at most
_APPLE_CORES = re.compile(r"apple_\w+_pmu")
_MESH_NODE = re.compile(r"(\w+)((?:,(?:by)?nodeid=\w+)+)", re.I)
_ALWAYS_KNOWN = {*CLOCKS, "duration_time", "page_faults", "context_switches", "cpu_migrations"}


class Count(NamedTuple):
    event: str
    value: float  # NaN for <not counted> and <not supported>
    time: float | None = None
    place: str = ""
    cgroup: str = ""
    unit: str = ""
    share: float = 1.0
    absence: str = ""  # "not counted" or "not supported"
    running_ns: float = math.nan
    cpus_utilized: float = math.nan
    miss_rate: float | None = None  # where it gives a count that perf does not print
    span: tuple[int, int, int] = (0, 0, 0)  # its value's start and end, and its label's end


class Share(NamedTuple):
    """A top-down share that perf printed without its counts."""

    feature: str
    value: float


def topdown(value: str, label: str) -> Share | None:
    if not (match := _TOPDOWN.match(label.strip())):
        return None
    try:
        name = "bad_speculation" if match[2] else match[1] or match[3]
        return Share(f"topdown_{name.lower()}", numbers.decimal(value) / 100)
    except ValueError:
        return None


def cpus_utilized(value: str, label: str) -> float:
    """The metric beside a clock, if it has the digits to give the elapsed time. Else NaN."""
    if not label.lower().startswith("cpus"):
        return math.nan
    # perf printed three decimals until it gave the metric this name, and since then one.
    last_digit = 0.1 if "cpus_utilized" in label.lower() else 0.001
    cpus = numbers.ungrouped(value)
    return cpus if cpus >= _FEWEST_STEPS * last_digit else math.nan


def absence_of(value: str) -> str:
    """Why perf printed no number, or nothing if it did."""
    return value.strip("<>").lower() if value.startswith("<") else ""


def shows_topdown(line: str) -> bool:
    return bool(_TOPDOWN.search(line))


@functools.lru_cache(maxsize=8192)
def is_known(event: str) -> bool:
    key = _unplaced(event, "").key
    known = catalog.known_events()
    return key in _ALWAYS_KNOWN or key in known or f"{key}_bytes" in known


@functools.lru_cache(maxsize=8192)
def scope(place: str, cgroup: str = "") -> Scope:
    kinds = (kind for kind, pattern in _PLACES.items() if re.fullmatch(pattern, place, re.I))
    kind = next(kinds, "thread")
    named = ((kind, place if kind == "thread" else place.upper()), ("cgroup", cgroup))
    return tuple(pair for pair in named if pair[1])


@functools.lru_cache(maxsize=1 << 17)
def _placed(event: str, unit: str, place: str, cgroup: str) -> Series:
    series = _unplaced(event, unit)
    unit = "ns" if series.key in CLOCKS else unit  # as `to_nanoseconds` makes it
    return Series(series.event, scope(place, cgroup) + series.scope, unit, series.mode)


@functools.lru_cache(maxsize=8192)
def _unplaced(event: str, unit: str) -> Series:
    """From an event as perf spells it, with its PMU and modifiers."""
    where: Scope = ()
    if not (match := _EVENT.fullmatch(event.rstrip("."))):
        return Series(event, where, unit)
    name, pmu = match["term"] or match["name"], (match["pmu"] or match["merged"] or "cpu").lower()
    if sysfs.CORE_NAMES.fullmatch(pmu) or _APPLE_CORES.fullmatch(pmu):
        where += (("core_type", pmu),) if pmu != "cpu" else ()
    elif (node := _MESH_NODE.fullmatch(name)) and _counts_memory(node[1]):
        name, where = node[1], (("unit", pmu), ("mesh_node", node[2].lower()))
    elif match["merged"] or _counts_memory(name):
        where += (("unit", pmu),) if re.search(r"_\d+$", pmu) else ()
    else:
        name = f"{pmu}/{name}/"  # an interconnect's `cycles` are not the core's

    modifiers = ((match["inner"] or "") + (match["outer"] or "")).translate(_AS_PERF_WRITES)
    if ("G" in modifiers) != ("H" in modifiers):
        where += (("side", "guest" if "G" in modifiers else "host"),)
    # The hypervisor's counts alone are not the whole, and no feature is made from them.
    levels = {"u", "k"}.intersection(modifiers) or {"h"}.intersection(modifiers)
    is_timeless = event_key(name) in (*CLOCKS, "duration_time") or _counts_memory(name)
    return Series(name, where, unit, levels.pop() if len(levels) == 1 and not is_timeless else "")


def _counts_memory(name: str) -> bool:
    key = event_key(name)
    return not catalog.known_events(socket_wide=True).isdisjoint((key, f"{key}_bytes"))


def series_of(count: Count) -> Series:
    return _placed(count.event, count.unit, count.place, count.cgroup)


def to_nanoseconds(count: Count) -> float:
    """The factor for a clock, which perf's versions print in ms or ns, named or not."""
    if math.isclose(count.value, count.running_ns, rel_tol=0.05) or count.unit.lower() == "ns":
        return 1.0
    in_milliseconds = math.isclose(count.value * 1e6, count.running_ns, rel_tol=0.05)
    return 1e6 if count.unit or in_milliseconds or count.value % 1 else 1.0
