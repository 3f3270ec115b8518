"""DRAM traffic without counters: a kernel's known lines, and where its buffers must live.

Only the two ends are modelled. Between them the replacement policy and the neighbours decide,
so nothing is estimated there.
"""

from dataclasses import dataclass, replace

import numpy as np

from extractors.features.hierarchy import Hierarchy
from extractors.host import Host
from extractors.kernels.points import LINE, PAST_THE_LLC, Point
from extractors.trace import Series, Trace
from extractors.units import format_size

_INSIDE = 0.75


class NotModelledError(Exception):
    pass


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
        (float(trace.total("kernel_read_footprint")[0]), float(read[0])),
        (float(trace.total("kernel_write_footprint")[0]), float(written[0])),
    ]
    distances = [_reuse_distance(*buffers), _reuse_distance(*reversed(buffers))]
    if point.kernel == "mix":  # its reads and writes share one buffer
        if point.params["llc_share"] or point.params["far_code"] or point.params["page_share"]:
            raise NotModelledError("whether its LLC-sized buffers stay cached cannot be estimated")
        distances = [buffers[0][0] * bool(read[0] + written[0])] * 2
    if point.kernel == "loaded":
        distances = [buffers[0][0]] * 2
    if point.einsum:
        if buffers[0][0] > _INSIDE * caches.surely_held:
            raise NotModelledError("which of its blocks stay cached cannot be estimated")
        distances = [buffers[0][0], 0]
    is_random = point.params.get("order") == "hashed"
    read_miss, write_miss = (_miss_share(each, caches, is_random) for each in distances)
    if streamed[0] and host.arch != "x86_64" and buffers[1][0] < PAST_THE_LLC * caches.at_most:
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


def _caches(point: Point, hierarchy: Hierarchy, host: Host) -> _Caches:
    capacities = host.capacities(point.placement.cpus(host))
    private, claimed = capacities[2], capacities[max(capacities)]
    instances = claimed / hierarchy.claimed[f"L{max(capacities)}"]
    chased, streamed = map(hierarchy.cached_bytes, (hierarchy.chase, hierarchy.read))
    if not (measured := [each for each in (chased, streamed) if each]):
        return _Caches(private, 0 if host.caches_assumed else private, max(claimed, private), False)
    # Slow accesses lose a shared cache to the neighbours sooner than a fast stream does.
    is_slow = (
        point.kernel == "chase" or point.number("work") or point.params.get("order") == "hashed"
    )
    held = (chased if is_slow else streamed or chased) or 0
    return _Caches(
        private, max(private, held * instances), max(private, max(measured) * instances), True
    )


def _reuse_distance(own: tuple[float, float], other: tuple[float, float]) -> float:
    """Bytes touched between two visits to a line. Each pair is a footprint and a rate of lines."""
    return own[0] + min(other[0], own[0] * other[1] / own[1]) if own[1] else 0.0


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
