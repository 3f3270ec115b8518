"""Intel's Memory Latency Checker: idle latency, peak bandwidth, and latency under load."""

import re
import statistics
from dataclasses import replace
from typing import Any

from extractors.model.cache_levels import FASTEST_DRAM_NS
from extractors.model.host_figures import MIB, rounded, timed_curve
from extractors.readers.hosts.mlc_tables import MlcTable, read_tables
from extractors.readers.hosts.printed import ROUGH_LATENCY
from extractors.readers.source import TraceFile

_SIGN = re.compile(
    r"Memory Latency Checker|Each iteration took .* clocks|^[ \t]*(Inject[ \t]+Latency|ALL Reads *:"
    r"|Measuring (idle latencies|Loaded Latencies|Memory Bandwidths between))",
    re.I | re.M,
)
# One thread chases in the whole LLC, and each of many streams in its share of that.
_CHASE_MAY_FIT, _CHASE_MAY_PARTLY_FIT, _STREAM_MAY_FIT = 64 * MIB, 128 * MIB, 8 * MIB
# Cycles between a thread's requests. Its default steps run from 0 to 20,000.
_SATURATING_DELAY, _IDLE_DELAY = 15, 9000
_LIGHT_LOAD = 0.15  # of the peak, below which latency is within a few percent of idle

_NO_RESULT = (
    "MLC's output has no idle latency, loaded latency or bandwidth for reads. It was cut short, "
    "or is of another mode, such as c2c_latency. Give the whole output of mlc with no options"
)
_ELSEWHERE = "MLC's runs with -i, -j, -J or -o may be of another node's memory, and are not used."
_IN_CACHE = "MLC's runs with a small buffer may have timed a cache, and are not used. Raise -b."
_PARTLY_IN_CACHE = "MLC's buffer may partly fit the LLC, so DRAM may be slower. Raise -b."
_TOO_QUICK = (
    "MLC's latencies are too quick for DRAM, and are not used. Its buffer may fit the cache, "
    "or a prefetcher may have followed it. Run it with -r and a larger -b."
)
_SATURATED = (
    "MLC's loaded latencies have no row at a light load, so they give neither the idle latency "
    "nor a curve. Let it run through all of its delays."
)
_WITH_WRITES = "MLC's traffic had writes in it (-W), which may reach less than reads alone."
_NO_PEAK = (
    "MLC's bandwidth is not the host's peak, since it used some cores only (-j, -k or -m), "
    "or long delays, or its table is cut short. Run it with peak_injection_bandwidth alone."
)
_FEWER_ROWS = (
    "MLC's bandwidth matrix has a node with no figure of its own. It is taken to have no CPUs or "
    "no memory. If the file was cut short, dram_gbps is too low."
)

recognises = _SIGN.search


def read(source: TraceFile) -> dict[str, Any]:
    notes: list[str] = []
    if not (printed := read_tables(source, notes)):
        raise source.error(_NO_RESULT)
    local = [table for table in printed if _is_local(table.options)]
    notes += [_ELSEWHERE] * (len(local) < len(printed))
    tables = [table for table in local if not _may_fit_a_cache(table)]
    if {table.kind for table in tables} != {table.kind for table in local}:
        notes.append(_IN_CACHE)
    idle = [table for table in tables if table.kind == "idle"]
    busy = [table for table in tables if table.kind != "idle"]
    reads = [table for table in busy if table.only_reads]
    curves = _curves(reads) or _curves(busy)
    curve = max(
        curves, key=lambda table: (_spans_all_cores(table), len(table.loaded)), default=None
    )
    if (curve and not curve.only_reads) or (busy and not reads):
        notes.append(_WITH_WRITES)
    figures = _latencies(idle, curve, notes)
    if busy:
        figures |= _peak(reads or busy, notes)
    return figures | {"notes": notes}


def _is_local(options: dict[str, str]) -> bool:
    """Whether memory is known to be on the measuring CPU's node. CPU 0 is on node 0."""
    cpu = options.get("c", "0")
    on_own_node = "j" not in options or options["j"] == cpu == "0"
    return on_own_node and options.get("i", cpu) == cpu and not options.keys() & {"J", "o"}


def _spans_all_cores(table: MlcTable) -> bool:
    return not table.options.keys() & {"j", "k", "m"}


def _may_fit_a_cache(table: MlcTable) -> bool:
    return table.buffer_bytes <= (_CHASE_MAY_FIT if table.kind == "idle" else _STREAM_MAY_FIT)


def _curves(tables: list[MlcTable]) -> list[MlcTable]:
    """Each loaded run is a curve, but runs that differ only in their delay (-d) make one."""
    curves: dict[object, MlcTable] = {}
    for index, table in enumerate(table for table in tables if table.loaded):
        others = frozenset(item for item in table.options.items() if item[0] != "d")
        key = others if "d" in table.options else index
        curves.setdefault(key, replace(table, loaded={})).loaded.update(table.loaded)
    return [*curves.values()]


def _latencies(idle: list[MlcTable], curve: MlcTable | None, notes: list[str]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    largest = max((table.buffer_bytes for table in idle), default=0)
    idle_ns = [ns for table in idle if table.buffer_bytes == largest for ns in table.values]
    # With -T it times no loads, and prints latencies of zero.
    rows = {delay: row for delay, row in curve.loaded.items() if row[0]} if curve else {}
    points = {rounded(mb_s / 1000): ns for ns, mb_s in rows.values()}
    if points and max(rows) < _IDLE_DELAY and min(points) > _LIGHT_LOAD * max(points):
        notes.append(_SATURATED)
    elif points and points[min(points)] < FASTEST_DRAM_NS:
        notes.append(_TOO_QUICK)
    elif points:
        figures["dram_latency_ns"] = points[min(points)]
        figures |= {"loaded_latency": timed_curve(points)} if len(points) > 1 else {}
    if in_dram := [ns for ns in idle_ns if ns >= FASTEST_DRAM_NS]:
        figures["dram_latency_ns"] = rounded(statistics.median(in_dram))
        if largest < _CHASE_MAY_PARTLY_FIT:
            figures |= ROUGH_LATENCY
            notes.append(_PARTLY_IN_CACHE)
    elif idle_ns:
        notes.append(_TOO_QUICK)
        return {}  # the same chase gave the loaded latencies
    return figures


def _peak(tables: list[MlcTable], notes: list[str]) -> dict[str, Any]:
    """DRAM's peak bandwidth, from the table that measures it most directly."""
    tables = [table for table in tables if _spans_all_cores(table) and not table.is_torn]
    mb_s = [table.values[0] for table in tables if table.kind == "peak"] or [
        row[1]
        for table in tables
        if table.loaded and min(table.loaded) <= _SATURATING_DELAY
        for row in table.loaded.values()
    ]
    if not mb_s and (matrices := [table for table in tables if table.kind == "matrix"]):
        # Each node's cores read their own memory, so the nodes do not compete.
        best = max(matrices, key=lambda table: sum(table.values))
        notes += [_FEWER_ROWS] * (len(best.values) < len(best.nodes))
        mb_s = [sum(best.values)]
    if not mb_s:
        notes.append(_NO_PEAK)
        return {}
    return {"dram_gbps": rounded(max(mb_s) / 1000)}
