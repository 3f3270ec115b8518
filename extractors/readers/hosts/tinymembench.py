"""tinymembench's DRAM latency. Its rates are of one thread's copies and fills, and are not used.

It reads a buffer at random, so a cache of C bytes serves C/S of the loads at size S. Past the
last cache, doubling the buffer then takes the mean time half of the way to DRAM's.
"""

import re
from typing import Any

from extractors.model.cache_levels import FASTEST_DRAM_NS, with_usual_latencies
from extractors.model.host_figures import rounded
from extractors.readers import numbers
from extractors.readers.hosts.printed import NUMBER, ROUGH_LATENCY
from extractors.readers.source import TraceFile

_SIGN = re.compile(r"^[ \t]*(tinymembench v|block size *:.*single random read)", re.I | re.M)
_TITLES = re.compile(r"\s*block size *:", re.I)
_ROW = re.compile(rf"\s*([1-9]\d{{0,11}}) *: *{NUMBER} *ns", re.I)
_SAME_LEVEL = 0.75  # two estimates of one level differ by less, even as TLB misses grow
_NOTE = (
    "tinymembench's DRAM latency is worked out from its two largest buffers, and may include "
    "TLB misses. Compare it only with hosts that were measured the same way."
)

recognises = _SIGN.search


def read(source: TraceFile) -> dict[str, Any]:
    tables: list[dict[int, float]] = []  # for small pages, and for huge ones
    for line in source.lines():
        if _TITLES.match(line):
            tables.append({})
        elif tables and (row := _ROW.match(line)):
            tables[-1][int(row[1])] = numbers.decimal(row[2])
    if not any(tables):
        raise source.error("tinymembench's output has no table of latencies. Give all of it")
    if not (estimates := [ns for table in tables if (ns := _past_the_caches(table))]):
        raise source.error(
            "tinymembench's largest buffers are not well past this host's LLC, so they do not "
            "show DRAM's latency. Measure it with the sweep named host"
        )
    # It prints each time less the L1's.
    ns = min(estimates) + with_usual_latencies({})["l1"]
    return {"dram_latency_ns": rounded(ns), **ROUGH_LATENCY, "notes": [_NOTE]}


def _past_the_caches(table: dict[int, float]) -> float | None:
    """DRAM's time, if the last two doublings agree on it."""
    size = max(table, default=0)
    if not {size // 2, size // 4} <= table.keys():
        return None
    last, before = (2 * table[n] - table[n // 2] for n in (size, size // 2))
    return last if last >= FASTEST_DRAM_NS and before >= _SAME_LEVEL * last else None
