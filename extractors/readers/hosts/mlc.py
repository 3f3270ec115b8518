"""Intel's Memory Latency Checker: idle latency, peak bandwidth, and latency under load."""

import re
import statistics
from typing import Any

from extractors.cache_levels import FASTEST_DRAM_NS
from extractors.host_figures import rounded, timed_curve
from extractors.readers import numbers
from extractors.readers.source import Source

_CLUE = re.compile(r"Memory Latency Checker|^[ \t]*Measuring (idle|Loaded) latencies", re.I | re.M)
_NUMBER = r"(\d{1,9}(?:[.,]\d+)?)"
_SECTION = re.compile(r"\s*(?:Measuring (idle latencies)?|(Inject\s+Latency))", re.I)
_NODE_ROW = re.compile(r"\s*(\d{1,4})((?:\s+[-\d.,]{1,12})+)\s*")
_ONE_LATENCY = re.compile(rf"Each iteration took .*\(\s*{_NUMBER}\s*ns\)", re.I)
_PEAK = re.compile(rf"\s*ALL Reads\s*:\s*{_NUMBER}", re.I)
_LOADED_ROW = re.compile(rf"\s*\d{{5}}\s+{_NUMBER}\s+{_NUMBER}\s*")
_ENDS_A_BANDWIDTH = re.compile(r"\d{4}[.,]\d$")  # it prints one decimal, so this one was not cut
_TOO_QUICK = (
    "MLC's latencies are too quick for DRAM, and are not used. Its buffer may fit the cache, "
    "or a prefetcher may have followed it. Run it with -r and a larger -b."
)


def recognises(text: str) -> bool:
    return bool(_CLUE.search(text))


def read(source: Source) -> dict[str, Any]:
    idle: list[float] = []  # of each node's own memory
    loaded: dict[float, float] = {}
    figures: dict[str, Any] = {}
    in_idle = in_loaded = False
    for line in source.lines():
        if source.ends_mid_line and not _ENDS_A_BANDWIDTH.search(line):
            break
        if section := _SECTION.match(line):
            in_idle, in_loaded = bool(section[1]), bool(section[2])
        elif in_idle and (row := _NODE_ROW.fullmatch(line)):
            own = row[2].split()[int(row[1]) :][:1]
            idle += [numbers.cell(cell, "," in cell) for cell in own]
        elif in_loaded and (row := _LOADED_ROW.fullmatch(line)):
            loaded[rounded(numbers.decimal(row[2]) / 1000)] = numbers.decimal(row[1])
        elif found := _ONE_LATENCY.match(line):
            idle.append(numbers.decimal(found[1]))
        elif found := _PEAK.match(line):
            figures["dram_gbps"] = rounded(numbers.decimal(found[1]) / 1000)

    loaded = {gbps: ns for gbps, ns in loaded.items() if gbps > 0 and ns > 0}
    idle = [ns for ns in idle if ns > 0] or sorted(loaded.values())[:1]
    if idle and statistics.median(idle) < FASTEST_DRAM_NS:
        return figures | {"notes": [_TOO_QUICK]}
    if idle:
        figures["dram_latency_ns"] = statistics.median(idle)
    if len(loaded) > 1:
        figures["loaded_latency"] = timed_curve(loaded)
        figures.setdefault("dram_gbps", max(loaded))
    return figures
