"""The CSV of Spare Cores' sc-membench: one thread's latency, and all threads' bandwidth, by size.

Its chase has four nodes in a line, so a line comes round again well before the whole buffer has.
With a buffer of S bytes, a cache of C bytes misses (1 - C/S) ** 0.75 of the loads.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from extractors.model.cache_levels import FASTEST_DRAM_NS
from extractors.model.host_figures import KIB, MIB, rounded, timed_curve
from extractors.model.trace import Floats
from extractors.readers import numbers, table
from extractors.readers.source import TraceFile

_UNITS = {
    "size_kb": "Ki?B?",
    "bandwidth_mb_s": "(?:Mi?B/)?s",
    "latency_ns": "ns",
    "threads": "threads?",
}
_OPERATIONS = ("latency", "read", "write", "copy")
_MISS_EXPONENT = 0.75
_MEDIAN_REUSE = 1 - 0.5 ** (1 / _MISS_EXPONENT)  # the C/S at which half of the loads miss
_INSIDE_AN_LLC = 4 * MIB
# Its first two sizes are half and twice the L1, rounded to powers of two.
_L1_BY_FIRST_SIZES: dict[tuple[float, ...], int] = {
    (16 * KIB, 64 * KIB): 32 * KIB,
    (32 * KIB, 128 * KIB): 48 * KIB,
}
_TABLE = table.Table(["operation"], lambda keys: {"operation", *_UNITS} <= {*keys})

recognises = _TABLE.find


def read(source: TraceFile) -> dict[str, Any]:
    latency: dict[float, float] = {}
    reads: dict[float, dict[int, float]] = {}  # GB/s by each thread's size, then by threads
    for operation, kib, threads, value in _measurements(source):
        if operation == "latency":
            latency[kib * KIB] = value
        elif operation == "read":
            reads.setdefault(kib * KIB, {})[math.ceil(threads)] = value * MIB / 1e9

    figures = _of_latency(dict(sorted(latency.items()))) if latency else {}
    if reads:
        figures["cpus"] = max(max(by_threads) for by_threads in reads.values())
    # It halves its threads where their buffers would not fit, so the last size may have fewer.
    largest = {threads: size for size in sorted(reads) for threads in reads[size]}
    bandwidth = {
        threads: reads[size][threads]
        for threads, size in largest.items()
        if latency.get(size, 0) >= FASTEST_DRAM_NS
    }
    if bandwidth:
        figures["bandwidth"] = timed_curve(bandwidth)
    if not figures:
        raise source.error(
            "sc-membench's table has no row of latency or read with its numbers. "
            "Give the CSV of a run with both operations"
        )
    return figures | {"notes": source.warnings()}


def _measurements(source: TraceFile) -> Iterator[tuple[str, float, float, float]]:
    """The operation, KiB for each thread, threads, and ns or MiB/s."""
    for rows in _TABLE.rows(source):
        operations = np.char.lower(rows.listed("operation"))
        kib, mib_s, ns, threads = (_numbers(rows, name) for name in _UNITS)
        figures = np.c_[kib, threads, np.where(operations == "latency", ns, mib_s)]
        is_sound = ((figures > 0) & (figures < 1e12)).all(axis=1) & np.isin(operations, _OPERATIONS)
        rows.skip(~is_sound)
        for operation, row in zip(operations[is_sound], figures[is_sound].tolist(), strict=True):
            yield operation, *row


def _numbers(rows: table.Rows, name: str) -> Floats:
    """A column's numbers. A cell may repeat the column's unit, and with any other is NaN."""
    values = rows.column(name)
    for index, text in enumerate(rows.listed(name)):
        if with_unit := re.fullmatch(rf"(.*\d) ?(?:{_UNITS[name]})", text, re.I):
            values[index] = numbers.cell(with_unit[1], rows.dialect.decimal_comma)
    return values


def _miss_share(cache: float, buffer: float) -> float:
    return float((1 - cache / buffer) ** _MISS_EXPONENT)


def _of_latency(measured: dict[float, float]) -> dict[str, Any]:
    """The latency figures that a chase with one node in a line would have given."""
    sizes, ns = list(measured), list(measured.values())
    curve = {round(_MEDIAN_REUSE * size): value for size, value in measured.items()}
    figures: dict[str, Any] = {}
    if (l1 := _L1_BY_FIRST_SIZES.get(tuple(sizes[:2]))) and ns[0] < ns[1] < 5 * ns[0]:
        l2_ns = ns[0] + (ns[1] - ns[0]) / _miss_share(l1, sizes[1])
        figures |= {"l1_size": l1, "l2_latency_ns": rounded(l2_ns)}

    # Even the largest buffer partly hits the LLC, so DRAM is slower than the last point.
    rising, logs = np.maximum.accumulate(ns), np.log(sizes)
    llc_ns = float(np.interp(math.log(_INSIDE_AN_LLC), logs, rising))
    if ns[-1] >= max(FASTEST_DRAM_NS, 2 * llc_ns):
        llc = _MEDIAN_REUSE * math.exp(np.interp(math.sqrt(llc_ns * ns[-1]), rising, logs))
        curve[round(sizes[-1])] = llc_ns + (ns[-1] - llc_ns) / _miss_share(llc, sizes[-1])
    return figures | {"latency": timed_curve(curve)}
