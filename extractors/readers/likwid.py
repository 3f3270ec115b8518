"""likwid-perfctr, as text or CSV. Only raw events are read: its metrics print 0 for "unknown"."""

import math
import re

from extractors import catalog
from extractors.readers import numbers, table
from extractors.readers.source import Source
from extractors.trace import Scope, Series, event_key
from extractors.trace_builder import TraceBuilder

_HEADER = re.compile(r"^[|\s\"]*Event[\s\"]*([|,;\t])[\s\"]*Counter[\s\"]*\1", re.M | re.I)
_TITLE = re.compile(r"(?:TABLE\W+)?(?:Region:? (?P<region>.+?)\W+)?Group:? ?\d*(?P<rest>.*)", re.I)
_THREAD = re.compile(r"(?:core|hwthread) (\d+)", re.I)
_RUNTIMES = ("rdtsc_runtime_s", "runtime_rdtsc_s")


def recognises(head: str) -> bool:
    return bool(_HEADER.search(head))


def read(source: Source, builder: TraceBuilder) -> None:
    header = next(filter(None, map(_HEADER.search, source.growing_heads())))
    reader = _LikwidReader(builder, header[1])
    builder.notes.tool = "likwid-perfctr"
    for line in source.lines():
        if not reader.take(line.strip()):
            source.skip(line)


class _LikwidReader:
    def __init__(self, builder: TraceBuilder, delimiter: str) -> None:
        self._builder, self._notes, self._delimiter = builder, builder.notes, delimiter
        self._runs = 0
        self._region = self._run_time = ""
        self._cpus: list[str] = []  # of the event table being read
        self._has_window = False
        self._groups: set[str] = set()

    def take(self, line: str) -> bool:
        row = table.cells(line.strip("|"), self._delimiter)
        keys = table.keys(row[:2])
        if name := re.match(r"\"?CPU (name|type|clock):[\s,;\"]*(.*?)[\s,;\"]*$", line, re.I):
            self._notes.hardware = name[2] if name[1] == "name" else self._notes.hardware
        elif (title := _TITLE.match(line.replace('"', ""))) and "thread" not in line.lower():
            self._cpus = []
            if not re.search(r"\b(Metric|STAT)\b", title["rest"], re.I):
                self._start_group(title["region"] or "", title["rest"])
        elif keys == ["event", "counter"]:
            self._start_events(row[2:])
        elif keys and keys[0] in _RUNTIMES:
            self._take_run_time(row[1:])
        elif keys and keys[0] in ("metric", "region_info", "struct"):
            self._cpus = []
        elif self._cpus and len(row) >= 2 + len(self._cpus) and re.fullmatch(r"\w+", row[1]):
            self._take_event(row[0], row[1], row[2:])
        else:
            return len(row) > 1 or not line.strip("+-")
        return True

    def _start_group(self, region: str, group: str) -> None:
        self._region, self._run_time, self._has_window = region, "", False
        if region:
            self._notes.points_are = "region"
        elif group in self._groups or not self._runs:  # groups take turns within one run
            self._runs, self._groups = self._runs + 1, set()
        self._groups.add(group)

    def _start_events(self, columns: list[str]) -> None:
        """A STAT table has Sum, Min and Max here, and repeats what was just read."""
        self._cpus = [f"CPU{found[1]}" for found in map(_THREAD.fullmatch, columns) if found]
        if self._cpus:
            if self._has_window or not (self._region or self._runs):
                self._start_group(self._region, next(iter(self._groups), ""))
            seconds = self._number(self._run_time)
            self._builder.begin(self._region or f"run{self._runs}", 0, seconds or math.nan)
            self._has_window = True

    def _take_run_time(self, cells: list[str]) -> None:
        """Threads run side by side, so the longest is the elapsed time. It may be given twice."""
        times = [cell for cell in cells if self._number(cell) > 0]
        longest = max(times, key=self._number, default="")
        self._run_time = max(self._run_time, longest, key=_significant_digits)
        if self._has_window and self._run_time:
            self._builder.set_duration(self._number(self._run_time))

    def _take_event(self, event: str, counter: str, cells: list[str]) -> None:
        name, _, options = event.partition(":")
        name = name if options.upper() in ("", "KERNEL") else event
        box = re.sub(r"C\d+$", "", counter)
        is_shared = event_key(name) in catalog.known_events(socket_wide=True)
        values = [self._number(cell) for cell in cells]
        if all(map(math.isnan, values)):
            self._notes.unavailable.setdefault(event_key(name), "not measured")
        if event_key(name) == "data_from_local_dram_channel":
            self._notes.warn(
                "On Zen 2 this group counts some of the DRAM channels, not the socket."
            )
        for cpu, value in zip(self._cpus, values, strict=False):
            scope: Scope = (("cpu", cpu), ("unit", box)) if is_shared else (("cpu", cpu),)
            self._builder.add(Series(name, scope), value)

    def _number(self, text: str) -> float:
        return numbers.cell(text, decimal_comma="," in text)


def _significant_digits(text: str) -> int:
    return len(re.sub(r"\D", "", text.lower().partition("e")[0]).lstrip("0"))
