"""The table of memory latencies in lmbench's summary, which has a row for each run."""

import re
import statistics
from typing import Any

from extractors.base.errors import abridged
from extractors.model.cache_levels import FASTEST_DRAM_NS
from extractors.model.host_figures import rounded
from extractors.readers import numbers
from extractors.readers.hosts.lmbench import WITH_TLB_MISSES
from extractors.readers.hosts.printed import NUMBER, ROUGH_LATENCY, whole_lines
from extractors.readers.source import TraceFile

_TITLES = re.compile(r"^[ \t]*Host\s+OS\s+Mhz\s+L1 \$\s+L2 \$\s+Main mem", re.I | re.M)
# The host, two words for its system, MHz, the latencies, and a guess such as "No L2 cache?".
_ROW = re.compile(
    rf"\s*(\S+)\s+\S+ \S+\s+(-?\d{{1,5}})\s+{NUMBER}\s+{NUMBER}\s+{NUMBER}(?:\s+{NUMBER})?(.*)"
)
_L1_CYCLES = (1.5, 6.5)  # a clock that puts a load outside these was timed wrongly
_TOO_QUICK = "lmbench's main memory is too quick for DRAM, and is not used. Run lat_mem_rd -t."

recognises = _TITLES.search


def read(source: TraceFile) -> dict[str, Any]:
    notes: list[str] = []
    rows, in_table = [], False
    for line in whole_lines(source, notes):
        if in_table and (row := _ROW.match(line)):
            rows.append(row)
        in_table = bool(_TITLES.match(line)) or (in_table and bool(line.strip()))
    if not rows:
        raise source.error("lmbench's summary has no row of latencies. Give lat_mem_rd's output")
    if len(hosts := dict.fromkeys(row[1] for row in rows)) > 1:
        raise source.error(f"this summary is of several hosts, {abridged(hosts)}. Keep one's rows")
    runs = [_figures(row) for row in rows]
    figures: dict[str, Any] = {
        name: rounded(statistics.median(run[name] for run in runs if name in run))
        for name in {name for run in runs for name in run}
    }
    if "dram_latency_ns" not in figures:
        return figures | {"notes": [_TOO_QUICK, *notes]}
    return figures | ROUGH_LATENCY | {"notes": [WITH_TLB_MISSES, *notes]}


def _figures(row: re.Match[str]) -> dict[str, float]:
    mhz, l1, l2, in_order, at_random = (numbers.decimal(cell or "0") for cell in row.groups()[1:6])
    figures = {}
    if _L1_CYCLES[0] < l1 * mhz / 1000 < _L1_CYCLES[1]:
        figures["clock_ghz"] = mhz / 1000
    if "?" not in row[7]:  # it doubts its own levels
        figures |= {"l1_latency_ns": l1, "l2_latency_ns": l2}
    if (dram := max(in_order, at_random)) >= FASTEST_DRAM_NS:
        figures["dram_latency_ns"] = dram
    return figures
