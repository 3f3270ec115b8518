"""`perf stat` as it prints for people."""

import math
import re

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers
from extractors.readers.perf import bulk, counts, miss_rates
from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import ABSENT, AGGREGATE, LONGEST_LINE, Count
from extractors.readers.perf.torn import Mender
from extractors.readers.source import TraceFile

_PREFIX = (
    r"\s*(?!\s)(?:(?P<time>\d{1,9}\.\d{9})\s+)?"
    rf"(?:(?P<aggregate>{AGGREGATE})\s+(?P<cpus>\d+)\s+|(?P<place>(?i:CPU)\d+|\S.{{0,30}}?-\d+)\s+)??"
)
_UNIT = r"msec|[num]s|[kKMGT]i?B|\d*[bB]ytes?|B|Joules|m?Watts|MHz|'C"
_COUNT = re.compile(
    rf"{_PREFIX}(?P<value>{numbers.GROUPED}|{ABSENT})(?P<gap>\s+)(?:(?P<unit>(?i:{_UNIT}))\s+)?"
    r"(?P<event>[A-Za-z_][^\s#]*(?: \[[\w.-]+\])?)(?P<milliseconds> \((?i:msec)\))?(?P<rest>.*)"
)
_METRIC = re.compile(rf"{_PREFIX}(?:[A-Za-z]\w*(?: \((?P<core_type>(?i:cpu)_\w+)\))?\s+)?(?:#|$)")
_COMMENT = re.compile(r"#\s*(-?\d+[.,]\d+)\s*(.*)")
_CGROUP = re.compile(r"\s+([^\s#(\[]\S*)\s*(?:$|[#(\[])")
_PROSE = re.compile(r"\S* [^\s#(\[]+ [^\s#(\[]")  # where perf would pad, or name one cgroup
_SHARE = re.compile(r"[(\[]\s*(?:scaled from )?(\d+[.,]\d+)%[)\]]\s*$", re.I)
_EVENT_NAME = re.compile(r"\w+(?:[_./-]\w+)+\S*")  # as no word of a program's is
HEADING = re.compile(r"Performance counter stats for (.*)", re.I)
SECONDS = re.compile(r"\s*(\d+[.,]\d+)(?: \+- \S+)?\s+seconds (time elapsed|user|sys)", re.I)


def recognises(head: str) -> bool:
    if HEADING.search(head) or re.search(r"^# +time .*counts +(unit +)?events", head, re.M | re.I):
        return True
    lines = (line for line in head.split("\n", 2000)[:2000] if len(line) < LONGEST_LINE)
    counted = filter(None, map(_COUNT.match, lines))
    return any(counts.is_known(each["event"]) or counts.shows_topdown(each[0]) for each in counted)


def read(source: TraceFile, builder: TraceBuilder) -> None:
    _TextReader(source, builder).read()


def _is_metric(line: str) -> bool:
    return bool(_METRIC.match(line) and _COMMENT.search(line))


class _TextReader:
    def __init__(self, source: TraceFile, builder: TraceBuilder) -> None:
        self._source, self._into = source, Assembler(source, builder)
        self._mender = Mender(source, self._into, self._parse, " ")
        # Outside perf's own block, "100 cycles" is the program talking.
        self._has_headings = bool(HEADING.search(source.head(1 << 20)))
        self._in_block = self._finished = False

    def read(self) -> None:
        lines = bulk.LineReader(self._take, self._parse, _is_metric, None)
        bulk.read(self._source, self._into, lines)
        self._mender.finish()
        if self._in_block and self._into.has_places and not self._into.notes.has_timeline:
            self._into.notes.warn("It ends before the elapsed time, so some counts may be cut off.")

    def _take(self, line: str) -> None:
        if not line.strip() or self._frame(line):
            return
        count = self._parse(line)
        if count and (count.time is not None or not self._mender.is_waiting):
            self._mender.give_up()
            self._count(count, line)
        elif not self._metric(line):
            self._mender.take(line)

    def _frame(self, line: str) -> bool:
        """The lines around the counts."""
        into = self._into
        if heading := HEADING.search(line):
            self._mender.give_up()
            if not into.is_timed:  # after intervals, it opens their --summary
                into.end_run()
            self._in_block, self._finished = True, False
            is_system = re.match(r"'(system wide|CPU\(s\) )", heading[1], re.I)
            into.notes.covers = "system" if is_system else "process"
            into.notes.is_whole_job = not is_system and heading[1].startswith("'")
        elif counts.RUN_START.match(line):
            into.start_run()
        elif seconds := SECONDS.match(line):
            value = numbers.decimal(seconds[1])
            if seconds[2].lower() == "time elapsed":
                into.elapsed, self._in_block, self._finished = value, False, True
            else:
                into.cpu_seconds = value + (0 if math.isnan(into.cpu_seconds) else into.cpu_seconds)
        else:
            return line.startswith("#")
        return True

    def _parse(self, line: str) -> Count | None:
        if len(line) > LONGEST_LINE or not (found := _COUNT.match(line)):
            return None
        into, event, rest = self._into, found["event"], found["rest"]
        if not found["time"] and self._has_headings and not self._in_block:
            return None
        if _PROSE.match(rest) and event not in into.events and not counts.is_known(event):
            return None
        cgroup = named[1] if (named := _CGROUP.match(rest)) else ""
        if found["time"] and into.events:
            if event not in into.events and not (counts.is_known(event) or len(found["gap"]) > 1):
                return None
            cgroup = cgroup if into.cgroups != {""} else ""
        elif not counts.is_known(event):
            is_padded = len(found["gap"]) > 1 or found["unit"] or "#" in rest
            is_pasted = _EVENT_NAME.fullmatch(event) and not self._has_headings
            if not is_padded or not (found["time"] or self._in_block or is_pasted):
                return None
        absence = counts.absence_of(found["value"])
        try:
            value = math.nan if absence else numbers.grouped(found["value"])
        except ValueError:
            return None
        share = _SHARE.search(rest)
        count = Count(
            event=event if found["cpus"] != "0" else "",
            value=value,
            time=float(found["time"]) if found["time"] else None,
            place=found["aggregate"] or found["place"] or "",
            cgroup=cgroup,
            unit="msec" if found["milliseconds"] else found["unit"] or "",
            share=numbers.decimal(share[1]) / 100 if share else 1.0,
            absence=absence,
            span=(*found.span("value"), found.start("rest") + (named.end(1) if named else 0)),
        )
        comment = _COMMENT.search(rest)
        return miss_rates.with_rate(count, comment[1], comment[2]) if comment else count

    def _count(self, count: Count, line: str) -> None:
        if self._finished:  # the last run's footer has passed, and this one has no heading
            self._into.end_run()
            self._finished = False
        self._into.add(count)
        if "#" in line:
            scope = dict(counts.series_of(count).scope)
            self._into.core_type = scope.get("core_type", "")
            self._share(line, count.place, count.time is not None)

    def _metric(self, line: str) -> bool:
        """A line with a derived figure and no count."""
        if "#" not in line or not (found := _METRIC.match(line[:LONGEST_LINE])):
            return False
        self._into.core_type = (found["core_type"] or self._into.core_type).lower()
        self._share(line, found["aggregate"] or found["place"], bool(found["time"]))
        return bool(_COMMENT.search(line))

    def _share(self, line: str, place: str | None, is_timed: bool) -> None:
        comment = _COMMENT.search(line)
        is_summary = self._into.is_timed and self._in_block and not is_timed
        if comment and not is_summary and (share := counts.topdown(comment[1], comment[2])):
            self._into.add_share(share, place)
