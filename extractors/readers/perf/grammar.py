"""One line of `perf stat -x`.

    [time] [place [cpus]] value unit event [cgroup] [variance%] running share metric metric-unit

perf quotes nothing, so a separator may also be a decimal comma or part of an event's name.
Lines are therefore matched against that grammar, not split.
"""

import math
import re

from extractors.readers import numbers
from extractors.readers.perf import counts, miss_rates
from extractors.readers.perf.counts import ABSENT, AGGREGATE, Count

LONGEST_LINE = 2000
_EXPONENT = r"[Ee][+-]\d\d"  # as a spreadsheet saves a number


class Grammar:
    def __init__(self, separator: str, decimal_comma: bool, is_old: bool, has_cgroup: bool) -> None:
        self.separator, self.decimal_comma, self.is_old = separator, decimal_comma, is_old
        self.has_cgroup = has_cgroup
        sep = re.escape(separator)
        other = rf"(?:(?!{sep}).)"
        point = "[.,]" if separator != "," else "," if decimal_comma else r"\."
        real = rf"\d{{1,30}}(?:{point}\d+)?(?:{_EXPONENT})?"
        # perf's own time stamp has a point in any locale; a spreadsheet's may not.
        time = r"\d{1,9}\.\d+" if point == "," else rf"\d{{1,9}}(?:{point}\d+)?"
        prefix = (
            rf" *(?:(?P<time>{time}(?:{_EXPONENT})?){sep}|(?P<summary>(?i:summary)){sep})?"
            rf"(?:(?P<aggregate>{AGGREGATE}){sep}(?P<cpus>\d+){sep}"
            rf"|(?P<place>(?i:CPU)\d+|\S.{{0,30}}?-\d+){sep})??"
        )
        name = r"[\w.:=-]" if separator == ":" else rf"(?:(?!{sep})[\w.:=-])"
        event = rf"(?=[A-Za-z_]){name}+?(?:/[^/\s]*/{name}*?)?(?: \[[\w.-]+\])?"
        unit = rf"(?:(?P<unit>[A-Za-z%']{{0,7}}){sep}){'?' if is_old else ''}"
        cgroup = rf"{sep}(?P<cgroup>{other}*)" if has_cgroup else "(?P<cgroup>)"
        zeros = "" if point == "," else rf"(?:{point}0+)?"  # as pandas saves a count
        scientific = rf"\d(?:{point}\d+)?{_EXPONENT}"
        running, share = rf"{scientific}|\d+{zeros}", rf"{scientific}|\d{{1,3}}(?:{point}\d\d?)?"
        timing = rf"{sep}(?P<running>{running}){sep}(?P<share>{share})"
        padding = "" if " " in separator else " *"
        self._count = re.compile(
            rf"{prefix}(?P<value>{real}|{ABSENT}){sep}{unit}"
            rf"{padding}(?P<event>{event}){padding}{cgroup}"
            rf"(?:{sep}(?P<variance>{real})%)?"
            + (rf"(?:{timing})?\s*$" if is_old else rf"{timing}(?![\d.%]|,\d\d%)")
        )
        self._metric = re.compile(rf"{sep}(-?{real}){sep}((?i:%|percent|CPUs).*?)(?:{sep})*$")
        self._no_count = re.compile(rf"{prefix}(?:{sep}|$)")

    def count(self, line: str) -> Count | None:
        if len(line) > LONGEST_LINE or not (found := self._count.match(line)):
            return None
        if self.is_old and not (
            found["time"] or found["running"] or counts.is_known(found["event"])
        ):
            return None
        absence = counts.absence_of(found["value"])
        lowered = line.lower()
        is_used = "cpus" in lowered or "_miss_rate" in lowered
        metric = (self.metric(line) if is_used else None) or ("", "")
        count = Count(
            event=found["event"] if found["cpus"] != "0" and not found["summary"] else "",
            value=math.nan if absence else numbers.decimal(found["value"]),
            time=numbers.decimal(found["time"]) if found["time"] else None,
            place=found["aggregate"] or found["place"] or "",
            cgroup=found["cgroup"] or "",
            unit=found["unit"] or "",
            share=numbers.decimal(found["share"] or "100") / 100,
            absence=absence,
            running_ns=numbers.decimal(found["running"] or "nan"),
            cpus_utilized=math.nan if found["variance"] else counts.cpus_utilized(*metric),
            span=(*found.span("value"), found.end("cgroup")),
        )
        return miss_rates.with_rate(count, *metric)

    def metric(self, line: str) -> tuple[str, str] | None:
        found = self._metric.search(line[:LONGEST_LINE])
        return (found[1], found[2]) if found else None

    def place_of_metric_line(self, line: str) -> str | None:
        """None unless the line has an empty count, as those that carry only a metric do."""
        found = self._no_count.match(line[:LONGEST_LINE])
        return (found["aggregate"] or found["place"] or "") if found else None
