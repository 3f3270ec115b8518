"""`perf stat -x`, with any separator.

    [time] [place [cpus]] value unit event [cgroup] [variance%] running share metric metric-unit

perf quotes nothing, so a separator may also be a decimal comma or part of an event's name.
Lines are therefore matched against that grammar, not split.
"""

import math
import re
from collections import Counter
from functools import lru_cache
from itertools import islice

from extractors.readers import numbers
from extractors.readers.perf import counts
from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import ABSENT, AGGREGATE, Count
from extractors.readers.perf.torn import Mender
from extractors.readers.source import Source
from extractors.trace_builder import TraceBuilder

_LONGEST_LINE = 2000
_BULK_FROM = 2 << 20  # below this, importing Arrow costs more than it saves
_UP_TO_EVENT = r"(?:\d|ed>)(?P<sep>[^\w\n<>]{1,3})(?:[A-Za-z]{1,7})?(?P=sep)"
_MODERN = re.compile(
    rf"{_UP_TO_EVENT}[A-Za-z][^\n]{{0,300}}?(?P=sep)\d[\d.E+]*(?P=sep)\d{{1,3}}"
    r"(?:(?P<comma>,\d\d(?![\d.]))|\.\d\d?(?!\d)|(?=(?P=sep)|$))",
    re.M,
)
# Before Linux 4.1 a line ended with the event, and before 3.14 it had no unit.
_OLD = re.compile(r"(?:\d|ed>)(?P<sep>[,;|\t:])(?:\w*(?P=sep))?(?P<event>[A-Za-z][\w.:-]+)$", re.M)


class Grammar:
    def __init__(self, separator: str, decimal_comma: bool, is_old: bool, has_cgroup: bool) -> None:
        self.separator, self.decimal_comma, self.is_old = separator, decimal_comma, is_old
        self.has_cgroup = has_cgroup
        sep = re.escape(separator)
        other = rf"(?:(?!{sep}).)"
        point = "[.,]" if separator != "," else "," if decimal_comma else r"\."
        real = rf"\d{{1,30}}(?:{point}\d+)?(?:E\+\d\d)?"
        # perf's own time stamp has a point in any locale; a spreadsheet's may not.
        time = r"\d{1,9}\.\d+" if point == "," else rf"\d{{1,9}}(?:{point}\d+)?"
        prefix = (
            rf" *(?:(?P<time>{time}){sep}|(?P<summary>summary){sep})?"
            rf"(?:(?P<aggregate>{AGGREGATE}){sep}(?P<cpus>\d+){sep}"
            rf"|(?P<place>CPU\d+|\S.{{0,30}}?-\d+){sep})??"
        )
        name = r"[\w.:=-]" if separator == ":" else rf"(?:(?!{sep})[\w.:=-])"
        event = rf"(?=[A-Za-z_]){name}+?(?:/[^/\s]*/{name}*?)?(?: \[[\w.-]+\])?"
        unit = rf"(?:(?P<unit>[A-Za-z%']{{0,7}}){sep}){'?' if is_old else ''}"
        cgroup = rf"{sep}(?P<cgroup>{other}*)" if has_cgroup else "(?P<cgroup>)"
        running = rf"\d+|\d{point}\d+E\+\d\d"
        timing = rf"{sep}(?P<running>{running}){sep}(?P<share>\d{{1,3}}(?:{point}\d\d?)?)"
        self._count = re.compile(
            rf"{prefix}(?P<value>{real}|{ABSENT}){sep}{unit}(?P<event>{event}){cgroup}"
            rf"(?:{sep}(?P<variance>{real})%)?"
            + (rf"(?:{timing})?\s*$" if is_old else rf"{timing}(?![\d.%]|,\d\d%)")
        )
        self._metric = re.compile(rf"{sep}(-?{real}){sep}((?:%|percent|CPUs).*?)(?:{sep})*$")
        self._no_count = re.compile(rf"{prefix}(?:{sep}|$)")

    def count(self, line: str) -> Count | None:
        if len(line) > _LONGEST_LINE or not (found := self._count.match(line)):
            return None
        if self.is_old and not (
            found["time"] or found["running"] or counts.is_known(found["event"])
        ):
            return None
        absence = found["value"].strip("<>") if found["value"][0] == "<" else ""
        metric = self.metric(line) if "CPUs" in line and not found["variance"] else None
        return Count(
            event=found["event"] if found["cpus"] != "0" and not found["summary"] else "",
            value=math.nan if absence else numbers.decimal(found["value"]),
            time=numbers.decimal(found["time"]) if found["time"] else None,
            place=found["aggregate"] or found["place"] or "",
            cgroup=found["cgroup"] or "",
            unit=found["unit"] or "",
            share=numbers.decimal(found["share"] or "100") / 100,
            absence=absence,
            running_ns=numbers.decimal(found["running"] or "nan"),
            cpus_utilized=numbers.decimal(metric[0]) if metric else math.nan,
        )

    def metric(self, line: str) -> tuple[str, str] | None:
        found = self._metric.search(line[:_LONGEST_LINE])
        return (found[1], found[2]) if found else None

    def place_of_metric_line(self, line: str) -> str | None:
        """None unless the line has an empty count, as those that carry only a metric do."""
        found = self._no_count.match(line[:_LONGEST_LINE])
        return (found["aggregate"] or found["place"] or "") if found else None


@lru_cache(maxsize=1)  # recognising a file and reading it ask about the same head
def _grammar(head: str) -> Grammar | None:
    head = head.replace('"', "")
    for pattern in (_MODERN, _OLD):
        found = list(islice(pattern.finditer(head), 200))
        for separator, _ in Counter(each["sep"] for each in found).most_common(3):
            alike = [each for each in found if each["sep"] == separator]
            commas = sum(bool(each.groupdict().get("comma")) for each in alike)
            starts = (head.rfind("\n", 0, each.start()) + 1 for each in alike)
            lines = [head[start : start + _LONGEST_LINE].partition("\n")[0] for start in starts]
            rivals = [
                Grammar(separator, 2 * commas > len(alike), pattern is _OLD, has_cgroup)
                for has_cgroup in (False, True)
            ]
            parsed = {each: [*filter(None, map(each.count, lines))] for each in rivals}
            best = max(parsed, key=lambda each: len(parsed[each]))
            if any(counts.is_known(each.event) or each.running_ns > 1e4 for each in parsed[best]):
                return best
    return None


def recognises(head: str) -> bool:
    grammar = _grammar(head)
    return bool(grammar and not (grammar.is_old and "Performance counter stats for" in head))


def read(source: Source, builder: TraceBuilder) -> None:
    grammar = next(filter(None, map(_grammar, source.growing_heads())))
    into = Assembler(source, builder)
    mender = Mender(source, into, grammar.count, grammar.separator)

    def line_by_line(block: bytes) -> None:
        for line in source.lines_of(block):
            _take(line.replace('"', ""), grammar, into, mender)

    if len(source.head(_BULK_FROM)) > _BULK_FROM // 2:
        from extractors.readers.perf import bulk

        bulk.read(grammar, source, into, line_by_line)
    else:
        for block in source.blocks():
            line_by_line(block)
    mender.finish()


def _take(line: str, grammar: Grammar, into: Assembler, mender: Mender) -> None:
    count = grammar.count(line)
    if count and (count.time is not None or not mender.is_waiting):
        mender.give_up()
        into.add(count)
        place: str | None = count.place
        if "E+" in line:
            into.notes.warn("A spreadsheet has rounded some counts, as in 1.23E+11.")
    elif line.startswith("#"):
        return into.end_run() if line.startswith("# started on") else None
    elif mender.is_waiting or (place := grammar.place_of_metric_line(line)) is None:
        return mender.take(line)
    if "opdown" in line or "%" in line or "percent" in line:
        _take_share(line, place, grammar, into)
    return None


def _take_share(line: str, place: str | None, grammar: Grammar, into: Assembler) -> None:
    if core_type := re.search(r"cpu_(?:core|atom|lowpower)", line):
        into.core_type = core_type[0]
    metric = grammar.metric(line)
    if metric and (share := counts.topdown(*metric)) and "summary" not in line:
        into.add_share(share, place or None)
