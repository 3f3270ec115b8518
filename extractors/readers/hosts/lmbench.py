"""lmbench's lat_mem_rd: under each `"stride=N` line, a size in MiB and the ns for a load."""

import re
from typing import Any

from extractors.model.cache_levels import FASTEST_DRAM_NS
from extractors.model.host_figures import KIB, MIB, timed_curve
from extractors.readers import numbers
from extractors.readers.hosts.printed import ROUGH_LATENCY, whole_lines
from extractors.readers.source import TraceFile

_HEADING = re.compile(r'^[ \t"]*stride ?= ?\d+', re.I | re.M)
_POINT = re.compile(r"\s*(\d{1,9}[.,](\d+))[\s;,]+(\d{1,9}[.,](\d+))\s*")
_OTHER_PROGRAM = re.compile(r'\s*"[a-z]|.*\b(bw|par|lat)_[a-z]', re.I)  # its title or command
_RANDOM_ORDER = re.compile(r"lat_mem_rd.* -t\b|Random load latency", re.I)
_DECIMALS, _BW_MEM_DECIMALS = (5, 3), ((2, 2), (6, 2))  # of the two numbers on a line
_INSIDE_ANY_L2 = 256 * KIB
# The least that a load takes, from each size up. LLCs get slower as they get larger.
_LEAST_NS = {32 * MIB: 8, 64 * MIB: 10, 128 * MIB: 20, 512 * MIB: FASTEST_DRAM_NS}
# Few LLCs are this large, so only a walk in random order is believed when it finds one.
_LEAST_NS_IN_ORDER = _LEAST_NS | {128 * MIB: FASTEST_DRAM_NS}
_PREFETCHED = (
    "lat_mem_rd's large sizes are too quick for DRAM, so a prefetcher may have followed its "
    "stride. Only its sizes up to 256KiB are used. Run it with -t, up to 1024 MiB."
)
WITH_TLB_MISSES = (
    "lat_mem_rd walks small pages, so its LLC and DRAM latencies may include TLB misses "
    "or prefetching. Compare it only with hosts that were measured the same way."
)

recognises = _HEADING.search


def read(source: TraceFile) -> dict[str, Any]:
    least_ns = _LEAST_NS if _RANDOM_ORDER.search(source.text()) else _LEAST_NS_IN_ORDER
    notes: list[str] = []
    if not (walks := _walks(source, notes)):
        raise source.error(
            "lat_mem_rd's output has no size and latency under its stride. It prints them to "
            "standard error, so save them with 2>&1"
        )
    # The slowest stride is the one that prefetchers helped least.
    walk = max(walks, key=lambda walk: walk[max(walk)])
    if any(max(walk) >= size and walk[max(walk)] < ns for size, ns in least_ns.items()):
        small = {size: ns for size, ns in walk.items() if size <= _INSIDE_ANY_L2}
        return {"latency": timed_curve(small) if small else None, "notes": [_PREFETCHED, *notes]}
    return {"latency": timed_curve(walk), **ROUGH_LATENCY, "notes": [WITH_TLB_MISSES, *notes]}


def _walks(source: TraceFile, notes: list[str]) -> list[dict[int, float]]:
    """Latency by bytes, for each stride. lmbench's other programs also print pairs of numbers."""
    walks: list[dict[int, float]] = []
    layouts: set[tuple[int, int]] = set()
    in_walk = False
    for line in whole_lines(source, notes, decimals=2):
        if _HEADING.match(line):
            walks.append({})
            in_walk, layouts = True, set()
        elif in_walk and (point := _POINT.fullmatch(line)):
            layout = len(point[2]), len(point[4])
            layouts.add(layout)
            in_walk = not (layout in _BW_MEM_DECIMALS and _DECIMALS in layouts)
            mib, ns = numbers.decimal(point[1]), numbers.decimal(point[3])
            if in_walk and round(mib * MIB) and ns > 0:
                walks[-1][round(mib * MIB)] = ns
        elif _OTHER_PROGRAM.match(line):
            in_walk = False
    return [walk for walk in walks if walk]
