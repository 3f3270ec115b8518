"""lmbench's lat_mem_rd: under each `"stride=N` line, a size in MiB and the ns for a load."""

import re
from typing import Any

from extractors.cache_levels import FASTEST_DRAM_NS
from extractors.host_figures import KIB, MIB, timed_curve
from extractors.readers import numbers
from extractors.readers.source import Source

_HEADING = re.compile(r'^[ \t"]*stride ?= ?\d+', re.I | re.M)
_POINT = re.compile(r"\s*(\d{1,9}[.,]\d+)[\s;,]+(\d{1,9}[.,]\d+)\s*")
_THREE_DECIMALS = re.compile(r"[.,]\d{3}$")  # as it prints a latency, so this one was not cut
_PAST_ANY_LLC = 512 * MIB
_INSIDE_ANY_L2 = 256 * KIB
_PREFETCHED = (
    "lat_mem_rd's large sizes are too quick for DRAM, so a prefetcher followed its stride. "
    "Only its sizes up to 256KiB are used. Run it with -t."
)
_WITH_TLB_MISSES = (
    "lat_mem_rd walks small pages, so its LLC and DRAM latencies may include TLB misses "
    "or prefetching. Compare it only with hosts that were measured the same way."
)


def recognises(text: str) -> bool:
    return bool(_HEADING.search(text))


def read(source: Source) -> dict[str, Any]:
    walks: list[dict[int, float]] = []
    for line in source.lines():
        if _HEADING.match(line):
            walks.append({})
        elif walks and (found := _POINT.fullmatch(line)):
            if source.ends_mid_line and not _THREE_DECIMALS.search(line):
                break
            mib, ns = map(numbers.decimal, found.groups())
            if mib > 0 and ns > 0:
                walks[-1][round(mib * MIB)] = ns
    if not any(walks):
        return {}
    # The slowest stride is the one that prefetchers helped least.
    walk = max(filter(None, walks), key=lambda each: each[max(each)])
    small = {size: ns for size, ns in walk.items() if size <= _INSIDE_ANY_L2}
    if small and max(walk) >= _PAST_ANY_LLC and walk[max(walk)] < FASTEST_DRAM_NS:
        return {"latency": timed_curve(small), "notes": [_PREFETCHED]}
    return {
        "latency": timed_curve(walk),
        "uncertainty": {"dram_latency_ns": 0.4},
        "notes": [_WITH_TLB_MISSES],
    }
