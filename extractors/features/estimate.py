"""DRAM traffic without counters: a kernel's known lines, and where its buffers must live.

Only the two ends are modelled. Between them the replacement policy and the neighbours decide,
so nothing is estimated there.
"""

from dataclasses import dataclass, replace

import numpy as np

from extractors.features.hierarchy import Hierarchy
from extractors.host import Host
from extractors.kernels.model import LINE, Buffer, NotModelledError
from extractors.kernels.points import PAST_THE_LLC, Point
from extractors.trace import Series, Trace
from extractors.units import format_size

_INSIDE = 0.75


@dataclass(frozen=True)
class _Caches:
    private: int  # every thread's L2
    surely_held: float
    at_most: float
    is_measured: bool


def with_model(trace: Trace, point: Point, hierarchy: Hierarchy, host: Host) -> Trace:
    """Adds the `model_` series to one point's slices. Raises NotModelledError."""
    caches = _caches(point, hierarchy, host)
    read, written, streamed = (
        np.nan_to_num(trace.total(f"kernel_lines_{kind}"))
        for kind in ("read", "written", "streamed")
    )
    buffers = [
        Buffer(float(np.nan_to_num(trace.total(f"kernel_{kind}_footprint")[0])), float(lines[0]))
        for kind, lines in (("read", read), ("write", written))
    ]
    model, params = point.model, point.params
    distances = model.reuse_distances(params, buffers[0], buffers[1], _INSIDE * caches.surely_held)
    is_random = model.is_random(params)
    read_miss, write_miss = (_miss_share(each, caches, is_random) for each in distances)
    if streamed[0] and host.arch != "x86_64" and buffers[1].bytes < PAST_THE_LLC * caches.at_most:
        raise NotModelledError("on Arm a non-temporal store is a hint, and may stay in the caches")

    # An ordinary store first reads its line.
    misses = read_miss * read + write_miss * written
    added = {
        Series("model_dram_read_bytes"): LINE * misses,
        Series("model_dram_write_bytes"): LINE * (write_miss * written + streamed),
    }
    past_l2 = [each > caches.private for each in distances]
    if any(past_l2):
        added[Series("model_llc_misses")] = misses
        added[Series("model_llc_accesses")] = past_l2[0] * read + past_l2[1] * written
    basis = (
        f"{format_size(caches.at_most)} of cache, {'measured' if caches.is_measured else 'claimed'}"
    )
    meanings = {
        "model_dram_read_bytes": f"[64 B x lines touched that cannot be in {basis}]",
        "model_dram_write_bytes": "[64 B x lines written back or streamed]",
        "model_llc_misses": f"[lines touched that cannot be in {basis}]",
        "model_llc_accesses": "[lines touched that cannot be in L2]",
    }
    notes = replace(trace.notes, meanings=trace.notes.meanings | meanings)
    return replace(trace.with_series(added), notes=notes)


def with_cycles(trace: Trace, clock_ghz: float) -> Trace:
    """From the time for which the point's threads were busy."""
    cycles = {Series("model_cycles"): trace.total("busy_time") * clock_ghz * 1e9}
    meanings = trace.notes.meanings | {"model_cycles": f"[busy time x {clock_ghz:.3g} GHz]"}
    return replace(trace.with_series(cycles), notes=replace(trace.notes, meanings=meanings))


def _caches(point: Point, hierarchy: Hierarchy, host: Host) -> _Caches:
    capacities = host.capacities(point.placement.cpus(host))
    private, claimed = capacities[2], capacities[max(capacities)]
    instances = claimed / hierarchy.claimed[f"L{max(capacities)}"]
    chased, streamed = map(hierarchy.cached_bytes, (hierarchy.chase, hierarchy.read))
    if not (measured := [each for each in (chased, streamed) if each]):
        return _Caches(private, 0 if host.caches_assumed else private, max(claimed, private), False)
    held = (chased if point.model.is_slow(point.params) else streamed or chased) or 0
    return _Caches(
        private, max(private, held * instances), max(private, max(measured) * instances), True
    )


def _miss_share(distance: float, caches: _Caches, is_random: bool) -> float:
    if distance <= _INSIDE * caches.surely_held:
        return 0.0
    if distance >= 0.99 * PAST_THE_LLC * caches.at_most:
        return 1 - caches.at_most / distance if is_random else 1.0
    known = "measured" if caches.is_measured else "claimed; add read and chase curves to measure it"
    raise NotModelledError(
        f"the working set is too near the cache size to estimate "
        f"({format_size(caches.at_most)}, {known})"
    )
