"""likwid-perfctr, as text or CSV. Only raw events are read: its metrics print 0 for "unknown"."""

import math
import re

from extractors.model import catalog
from extractors.model.trace import Scope, Series, event_key
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers, table
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_HEADER = Sign(["counter"], r'[| \t"]*Event[ "]*([|,;\t])[ "]*Counter[ "]*\1')
_TITLE = re.compile(r"(?:TABLE\W+)?(?:Region:? (?P<region>.+?)\W+)?Group:? ?\d*(?P<rest>.*)", re.I)
_THREAD = re.compile(r"(?:core|hwthread) (\d+)", re.I)
_RUNTIMES = ("rdtsc_runtime_s", "runtime_rdtsc_s")
_CPU = re.compile(r"\"?CPU (name|type|clock):[\s,;\"]*(.*?)[\s,;\"]*$", re.I)
_COUNTER = re.compile(r"[A-Za-z]\w*(?:\d|FIX|CLK)(?::.*)?", re.I)
_CHANNEL = re.compile(r"DRAM_CHANNEL_(\d+)", re.I)
# Ice Lake and later give each as a share of TOPDOWN_SLOTS. These are perf's names for the counts.
_SHARES = {
    "retiring": "topdown-retiring",
    "bad_speculation": "topdown-bad-spec",
    "frontend_bound": "topdown-fe-bound",
    "backend_bound": "topdown-be-bound",
}

recognises = _HEADER.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    header = next(filter(None, map(_HEADER.find, source.growing_heads())))
    reader = _LikwidReader(source, builder, header[1])
    for line in source.lines():
        if not line.startswith("+-") and not reader.take(line.strip()):
            source.skip(line)
    reader.finish()


class _LikwidReader:
    def __init__(self, source: TraceFile, builder: TraceBuilder, delimiter: str) -> None:
        self._source, self._builder, self._notes = source, builder, builder.notes
        self._delimiter = delimiter
        self._runs = 0
        self._region = self._run_time = ""
        self._cpus: tuple[str, ...] = ()  # of the event table being read. "" is a STAT table's sum
        self._has_window = self._has_threads = False
        self._groups: set[str] = set()
        self._columns: dict[tuple[str, str, tuple[str, ...]], list[int]] = {}
        self._slots: list[float] = []
        self._channels: dict[str, list[float]] = {}  # of this table
        self._all_channels: set[str] = set()

    def take(self, line: str) -> bool:
        """False if the line is not likwid's."""
        row = table.cells(line.strip("|"), self._delimiter, 2)
        keys = table.keys(row[:2])
        first = keys[0].removesuffix("_stat") if keys else ""
        if self._cpus and len(row) == 3 and _COUNTER.fullmatch(row[1]):
            return self._take_event(re.sub("(?i) STAT$", "", row[0]), row[1], row[2])
        if name := _CPU.match(line):
            self._notes.hardware = name[2] if name[1].lower() == "name" else self._notes.hardware
        elif (title := _TITLE.match(line.replace('"', ""))) and "thread" not in line.lower():
            self._end_table()
            if not re.search(r"\b(Metric|STAT)\b", title["rest"], re.I):
                self._start_group(title["region"] or "", title["rest"])
        elif keys == ["event", "counter"]:
            self._start_events(self._cells(line)[2:])
        elif first in _RUNTIMES:
            cells = self._cells(line)
            self._take_run_time(cells[3:4] if keys[0] != first else cells[1:])  # STAT's maximum
        elif first in ("metric", "region_info", "struct"):
            self._end_table()
        else:
            return len(row) > 1 or not line.strip("+-")
        return True

    def finish(self) -> None:
        self._end_table()
        if 0 < len(self._all_channels) < self._channels_a_socket():
            self._notes.assumptions["dram_channels"] = (
                f"likwid counted {len(self._all_channels)} of the socket's "
                f"{self._channels_a_socket()} DRAM channels, and the others are taken to be as busy"
            )

    def _cells(self, line: str) -> list[str]:
        return table.cells(line.strip("|"), self._delimiter)

    def _start_group(self, region: str, group: str) -> None:
        self._region, self._run_time = region, ""
        self._has_window = self._has_threads = False
        if region:
            self._notes.points_are = "region"
        elif group in self._groups or not self._runs:  # groups take turns within one run
            self._runs, self._groups = self._runs + 1, set()
        self._groups.add(group)

    def _start_events(self, columns: list[str]) -> None:
        """Begins a table of events. A STAT one is read only if the threads' own is absent."""
        self._end_table()
        cpus = tuple(f"CPU{thread[1]}" for thread in map(_THREAD.fullmatch, columns) if thread)
        is_alone = not self._has_threads and table.keys(columns[:1]) == ["sum"]
        self._cpus, self._slots = cpus or ("",) * is_alone, []
        if self._cpus:
            if self._has_window or not (self._region or self._runs):
                self._start_group(self._region, next(iter(self._groups), ""))
            seconds = _number(self._run_time)
            self._builder.begin(self._region or f"run{self._runs}", 0, seconds or math.nan)
            self._has_window = True
        self._has_threads = bool(cpus)

    def _end_table(self) -> None:
        """Scales the DRAM channels that the group counted up to all, which are interleaved."""
        if channels := self._channels:
            factor = max(1, self._channels_a_socket() / len(channels))
            totals = [factor * sum(of_cpu) for of_cpu in zip(*channels.values(), strict=True)]
            self._builder.add_row(self._columns_of("DRAM_CHANNELS", "DF"), totals)
            self._notes.meanings["dram_channels"] = f"({factor:g} * sum of DRAM_CHANNEL_n)"
            self._all_channels.update(channels)
        self._cpus, self._channels = (), {}

    def _channels_a_socket(self) -> int:
        name = self._notes.hardware.lower()
        is_first_epyc = re.search(r"epyc 7\d\d1", name)  # each of its dies has two
        return 2 if is_first_epyc or ("ryzen" in name and "threadripper" not in name) else 8

    def _take_run_time(self, cells: list[str]) -> None:
        """Takes the longest thread's time as the elapsed one, from its most precise printing."""
        longest = max((cell for cell in set(cells) if _number(cell) > 0), key=_number, default="")
        self._run_time = max(self._run_time, longest, key=_significant_digits)
        if self._has_window and self._run_time:
            self._builder.set_duration(_number(self._run_time))

    def _take_event(self, event: str, counter: str, rest: str) -> bool:
        texts = table.cells(rest, self._delimiter) if '"' in rest else rest.split(self._delimiter)
        is_share = counter.upper().startswith("TMA") and event.lower() in _SHARES
        texts = texts[3:4] if is_share and self._cpus == ("",) else texts[: len(self._cpus)]
        if len(texts) < len(self._cpus):
            return False
        try:
            values = [*map(float, texts)]
        except ValueError:
            values = [*map(_number, texts)]
        if rest.endswith(texts[-1]):
            self._source.check_last_number(texts[-1])
        name, _, options = event.partition(":")
        name = name if options.upper() in ("", "KERNEL") else event
        if all(map(math.isnan, values)):
            self._notes.unavailable.setdefault(event_key(name), "not measured")
        if name.upper() == "DATA_FROM_LOCAL_DRAM_CHANNEL":
            self._notes.warn(
                "On Zen 2 this group counts some of the DRAM channels, not the socket."
            )
        elif name.upper() == "TOPDOWN_SLOTS":
            self._slots = values
        elif is_share:
            name, slots = _SHARES[event.lower()], self._slots or [1.0] * len(values)
            values = [share * total for share, total in zip(values, slots, strict=True)]
        elif channel := _CHANNEL.fullmatch(name):
            self._channels[channel[1]] = values
        self._builder.add_row(self._columns_of(name, counter), values)
        return True

    def _columns_of(self, name: str, counter: str) -> list[int]:
        if (key := (name, counter, self._cpus)) not in self._columns:
            is_shared = event_key(name) in catalog.known_events(socket_wide=True)
            unit: Scope = (("unit", re.sub(r"C\d+$", "", counter.upper())),) if is_shared else ()
            scopes = ((("cpu", cpu), *unit) if cpu else unit for cpu in self._cpus)
            self._columns[key] = [self._builder.column(Series(name, scope)) for scope in scopes]
        return self._columns[key]


def _number(text: str) -> float:
    """In any locale. A mark that comes several times can only group digits."""
    return numbers.cell(text, decimal_comma=text.count(",") == 1 or text.count(".") > 1)


def _significant_digits(text: str) -> int:
    return len(re.sub(r"\D", "", text.lower().partition("e")[0]).lstrip("0"))
