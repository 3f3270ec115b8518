"""One line of `perf stat -x`.

    [time] [place [cpus]] value unit event [cgroup] [variance%] running share metric metric-unit

perf quotes nothing, so a separator may also be a decimal comma or part of an event's name.
Lines are therefore matched against that grammar, not split.
"""

import math
import re

from extractors.readers import numbers
from extractors.readers.perf import counts, miss_rates
from extractors.readers.perf.counts import ABSENT, AGGREGATE, LONGEST_LINE, Count

_EXPONENT = r"[Ee][+-]\d\d"  # as a spreadsheet saves a number


class Grammar:
    """`is_old` is for Linux before 4.1, whose lines end with the event."""

    def __init__(self, separator: str, decimal_comma: bool, is_old: bool, has_cgroup: bool) -> None:
        self.separator, self.decimal_comma, self.is_old = separator, decimal_comma, is_old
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
        ends_a_name = separator[0] in ".:=-" and separator != ":"  # which also starts modifiers
        name = rf"(?:(?!{sep})[\w.:=-])" if ends_a_name else r"[\w.:=-]"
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
        self._metric = rf"{sep}(-?{real}){sep}((?i:%|percent|CPUs).*?)(?:{sep})*$"
        self._no_count = rf"{prefix}(?:{sep}|$)"

    def count(self, line: str) -> Count | None:
        if len(line) > LONGEST_LINE or not (match := self._count.match(line)):
            return None
        time, summary, aggregate, cpus, place, value, unit, event, *rest = match.groups("")
        cgroup, variance, running, share = rest
        if self.is_old and not (time or running or counts.is_known(event)):
            return None
        absence = counts.absence_of(value)
        count = Count(
            event="" if cpus == "0" or summary else event,
            value=math.nan if absence else numbers.decimal(value),
            time=numbers.decimal(time) if time else None,
            place=aggregate or place,
            cgroup=cgroup,
            unit=unit,
            share=numbers.decimal(share or "100") / 100,
            absence=absence,
            running_ns=numbers.decimal(running or "nan"),
            span=(*match.span("value"), match.end("cgroup")),
        )
        lowered = line.lower()
        if not (("cpus" in lowered or "_miss_rate" in lowered) and (metric := self.metric(line))):
            return count
        if not variance:
            count = count._replace(cpus_utilized=counts.cpus_utilized(*metric))
        return miss_rates.with_rate(count, *metric)

    def metric(self, line: str) -> tuple[str, str] | None:
        """The value and unit of the line's metric, if it is a percentage or a number of CPUs."""
        match = re.search(self._metric, line[:LONGEST_LINE])
        return (match[1], match[2]) if match else None

    def place_of_metric_line(self, line: str) -> str | None:
        """None unless the line has an empty count, as those that carry only a metric do."""
        match = re.match(self._no_count, line[:LONGEST_LINE])
        return (match["aggregate"] or match["place"] or "") if match else None
