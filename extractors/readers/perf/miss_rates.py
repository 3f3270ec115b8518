"""Recovers the counts that recent perf leaves out.

Its -d, -dd and -ddd count a cache's accesses and misses, but print only one of the two, with the
miss rate beside it.
"""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from extractors.model.trace import Series, Trace
from extractors.readers import numbers
from extractors.readers.perf import counts
from extractors.readers.perf.counts import Count

_LABEL = re.compile(r"% *(\w+_miss_rate)\b", re.I)
# perf prints one decimal of a percentage, so a lower rate could be over 10% off.
_LOWEST_USABLE_RATE = 0.005


class _Hidden(NamedTuple):
    rate: str  # perf's name for the metric
    key: str  # in aliases.yaml, where an event that perf did print comes first
    is_misses: bool = True


# By the key of the event that is printed.
_HIDDEN = {
    "llc_loads": _Hidden("llc_miss_rate", "llc_load_misses_from_rate"),
    "llc_load_misses": _Hidden("llc_miss_rate", "llc_loads_from_rate", is_misses=False),
    "l1_dcache_loads": _Hidden("l1d_miss_rate", "l1d_misses_from_rate"),
    "l1_icache_loads": _Hidden("l1i_miss_rate", "l1i_misses_from_rate"),
    "dtlb_loads": _Hidden("dtlb_miss_rate", "dtlb_misses_from_rate"),
    "itlb_loads": _Hidden("itlb_miss_rate", "itlb_misses_from_rate"),
    "branches": _Hidden("branch_miss_rate", "branch_misses_from_rate"),
}


def with_rate(count: Count, value: str, label: str) -> Count:
    """Adds the metric that is printed beside a count, if it is that event's miss rate."""
    if not (count.event and (name := _LABEL.match(label.strip()))):
        return count
    hidden = _HIDDEN.get(counts.series_of(count).key)
    if not hidden or hidden.rate != name[1].lower():
        return count
    return count._replace(miss_rate=numbers.ungrouped(value) / 100)


def hides_counts(line: str, count: Count | None) -> bool:
    """Whether such a line may give a hidden count, though this one's rate may be `nan`."""
    return bool(count and _LABEL.search(line) and counts.series_of(count).key in _HIDDEN)


def hidden_count(printed: Series, value: float, rate: float) -> tuple[Series, float]:
    hidden = _HIDDEN[printed.key]
    factor = rate if hidden.is_misses else 1 / rate if rate else math.nan
    return printed._replace(event=hidden.key), value * factor


def without_coarse_rates(trace: Trace) -> Trace:
    """Says how each recovered count was made, and voids those that rounding has spoilt."""
    for key, hidden in _HIDDEN.items():
        if not (columns := trace.by_key.get(hidden.key)):
            continue
        event = trace.series[trace.by_key[key][0]].event
        operator = "*" if hidden.is_misses else "/"
        trace.notes.meanings[hidden.key] = f"({event} {operator} {hidden.rate})"
        recovered = trace.total(hidden.key)
        totals = np.nansum(recovered), np.nansum(trace.total(key)[~np.isnan(recovered)])
        misses, accesses = totals if hidden.is_misses else totals[::-1]
        if not misses >= _LOWEST_USABLE_RATE * accesses * (1 - 1e-9) > 0:
            trace.notes.unavailable[hidden.key] = (
                f"perf printed only {hidden.rate} beside {event}, with too few digits to use. "
                "Name both events with -e"
            )
            trace = replace(trace, values=trace.values.copy(order="F"))
            trace.values[:, columns] = math.nan
    return trace
