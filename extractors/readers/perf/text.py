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
_SECONDS = re.compile(r"\s*(\d+[.,]\d+)(?: \+- \S+)?\s+seconds (time elapsed|user|sys)", re.I)


def recognises(head: str) -> bool:
    if HEADING.search(head) or re.search(r"^# +time .*counts +(unit +)?events", head, re.M | re.I):
        return True
    lines = (line for line in head.split("\n", 2000)[:2000] if len(line) < LONGEST_LINE)
    counted = filter(None, map(_COUNT.match, lines))
    return any(counts.is_known(line["event"]) or counts.shows_topdown(line[0]) for line in counted)


def read(source: TraceFile, builder: TraceBuilder) -> None:
    _TextReader(source, builder).read()


def _is_metric(line: str) -> bool:
    return bool(_METRIC.match(line) and _COMMENT.search(line))


class _TextReader:
    def __init__(self, source: TraceFile, builder: TraceBuilder) -> None:
        self._source, self._assembler = source, Assembler(source, builder)
        self._mender = Mender(source, self._assembler, self._parse, " ")
        # Outside perf's own block, "100 cycles" is the program talking.
        self._has_headings = bool(HEADING.search(source.head(1 << 20)))
        self._in_block = self._finished = False

    def read(self) -> None:
        lines = bulk.LineReader(self._take, self._parse, _is_metric, None)
        bulk.read(self._source, self._assembler, lines)
        self._mender.finish()
        notes = self._assembler.notes
        if self._in_block and self._assembler.has_places and not notes.has_timeline:
            notes.warn("It ends before the elapsed time, so some counts may be cut off.")

    def _take(self, line: str) -> None:
        if not line.strip() or self._take_frame(line):
            return
        count = self._parse(line)
        if count and (count.time is not None or not self._mender.is_waiting):
            self._mender.give_up()
            self._take_count(count, line)
        elif not self._take_metric(line):
            self._mender.take(line)

    def _take_frame(self, line: str) -> bool:
        """Takes the line if it is a heading, a footer or a comment."""
        assembler = self._assembler
        if heading := HEADING.search(line):
            self._mender.give_up()
            if not assembler.is_timed:  # after intervals, it opens their --summary
                assembler.end_run()
            self._in_block, self._finished = True, False
            is_system = re.match(r"'(system wide|CPU\(s\) )", heading[1], re.I)
            assembler.notes.covers = "system" if is_system else "process"
            assembler.notes.is_whole_job = not is_system and heading[1].startswith("'")
        elif counts.RUN_START.match(line):
            assembler.start_run()
        elif seconds := _SECONDS.match(line):
            value = numbers.decimal(seconds[1])
            if seconds[2].lower() == "time elapsed":
                assembler.elapsed, self._in_block, self._finished = value, False, True
            else:
                assembler.cpu_seconds += value
        else:
            return line.startswith("#")
        return True

    def _parse(self, line: str) -> Count | None:
        if len(line) > LONGEST_LINE or not (match := _COUNT.match(line)):
            return None
        if not self._is_perfs(match):
            return None
        event, rest = match["event"], match["rest"]
        cgroup = named[1] if (named := _CGROUP.match(rest)) else ""
        if match["time"] and self._assembler.cgroups == {""}:  # the earlier intervals had none
            cgroup = ""
        absence = counts.absence_of(match["value"])
        try:
            value = math.nan if absence else numbers.grouped(match["value"])
        except ValueError:
            return None
        share = _SHARE.search(rest)
        count = Count(
            event=event if match["cpus"] != "0" else "",
            value=value,
            time=float(match["time"]) if match["time"] else None,
            place=match["aggregate"] or match["place"] or "",
            cgroup=cgroup,
            unit="msec" if match["milliseconds"] else match["unit"] or "",
            share=numbers.decimal(share[1]) / 100 if share else 1.0,
            absence=absence,
            span=(*match.span("value"), match.start("rest") + (named.end(1) if named else 0)),
        )
        comment = _COMMENT.search(rest)
        return miss_rates.with_rate(count, comment[1], comment[2]) if comment else count

    def _is_perfs(self, line: re.Match[str]) -> bool:
        """Whether a line that looks like a count is one, and not the program's own output."""
        event, events, is_timed = line["event"], self._assembler.events, bool(line["time"])
        if not is_timed and self._has_headings and not self._in_block:
            return False
        if counts.is_known(event):
            return True
        if _PROSE.match(line["rest"]) and event not in events:
            return False
        if is_timed and events:
            return event in events or len(line["gap"]) > 1
        is_padded = len(line["gap"]) > 1 or line["unit"] or "#" in line["rest"]
        is_pasted = _EVENT_NAME.fullmatch(event) and not self._has_headings
        return bool(is_padded and (is_timed or self._in_block or is_pasted))

    def _take_count(self, count: Count, line: str) -> None:
        if self._finished:  # the last run's footer has passed, and this one has no heading
            self._assembler.end_run()
            self._finished = False
        self._assembler.add(count)
        if "#" in line:
            scope = dict(counts.series_of(count).scope)
            self._assembler.core_type = scope.get("core_type", "")
            self._take_share(line, count.place, count.time is not None)

    def _take_metric(self, line: str) -> bool:
        """Takes the line if it has a derived figure and no count."""
        if "#" not in line or not (match := _METRIC.match(line[:LONGEST_LINE])):
            return False
        self._assembler.core_type = (match["core_type"] or self._assembler.core_type).lower()
        self._take_share(line, match["aggregate"] or match["place"], bool(match["time"]))
        return bool(_COMMENT.search(line))

    def _take_share(self, line: str, place: str | None, is_timed: bool) -> None:
        comment = _COMMENT.search(line)
        is_summary = self._assembler.is_timed and self._in_block and not is_timed
        if comment and not is_summary and (share := counts.topdown(comment[1], comment[2])):
            self._assembler.add_share(share, place)
