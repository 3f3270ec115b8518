"""Refuses targets that no program could meet, before any search."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from extractors.base.errors import InputError
from extractors.base.units import format_size
from extractors.match.miss_curves import working_set_of
from extractors.model.counters.simulation import LINE
from extractors.model.fingerprint import Fingerprint
from extractors.model.host import Host

_SLACK = 1.25  # for rounding, and for events that count slightly different things
_FEW = 0.05  # misses per thousand instructions: the floor of a miss rate


def check(targets: Sequence[Fingerprint], wanted: Sequence[str], host: Host) -> list[str]:
    """Refuses a conflict. One among counted figures, whose events differ, is only returned."""
    first = targets[0]
    within = [f"{first.name} contradicts itself: {why}." for why in _within(first, wanted)]
    refusals = [*_between(targets), *_too_large(targets, host)]
    if not (first.citation or "counted" in (feature.source for feature in first.features.values())):
        refusals += (f"{why} Correct one, or leave it out." for why in within)
    if refusals:
        raise InputError(refusals[0])
    return within


def _exceeds(value: float, most: float) -> bool:
    return value > _SLACK * most + _FEW


def _within(target: Fingerprint, wanted: Sequence[str]) -> Iterator[str]:
    features = {name: feature for name, feature in target.comparable.items() if name in wanted}
    least = {name: feature.target[0] for name, feature in features.items()}
    most = {name: feature.target[1] for name, feature in features.items()}
    if {"l1d_mpki", "l1i_mpki"} <= most.keys():
        most["l1d_mpki + l1i_mpki"] = most["l1d_mpki"] + most["l1i_mpki"]
    for inner, outer in (
        ("llc_mpki", "llc_demand_mpki"),
        ("l2_mpki", "llc_mpki"),
        ("l1d_mpki + l1i_mpki", "l2_mpki"),
        ("l1d_mpki + l1i_mpki", "llc_mpki"),
    ):
        if inner in most and outer in least and _exceeds(least[outer], most[inner]):
            yield f"{outer}, {least[outer]:.3g}, cannot exceed {inner}, {most[inner]:.3g}"
    if "llc_mpki" in least and "dram_bytes_per_ki" in most:
        reads = most["dram_bytes_per_ki"] * most.get("dram_read_fraction", 1)
        if _exceeds(least["llc_mpki"], reads / LINE):
            yield (
                f"an llc_mpki of {least['llc_mpki']:.3g} reads {LINE * least['llc_mpki']:.3g} "
                "bytes per thousand instructions, "
                f"but dram_bytes_per_ki leaves only {reads:.3g} for reads"
            )


def _between(targets: Sequence[Fingerprint]) -> Iterator[str]:
    with_misses = [target for target in targets if "llc_mpki" in target.comparable]
    unsized = [target.name for target in with_misses if "llc" not in target.conditions.caches]
    if unsized and len(with_misses) > 1:
        yield (
            f"{unsized[0]} does not say how large its LLC was, so it cannot be placed on a curve. "
            "Add `caches: {llc: 32MiB}` to its fingerprint."
        )
        return
    for small, large in permutations(with_misses, 2):
        sizes = [target.conditions.caches["llc"] for target in (small, large)]
        misses = [target.comparable["llc_mpki"].value for target in (small, large)]
        if sizes[0] <= sizes[1] and _exceeds(misses[1], misses[0]):
            yield (
                f"The targets contradict each other: {large.name} has an llc_mpki of "
                f"{misses[1]:.3g} with {format_size(sizes[1])} of LLC, and {small.name} only "
                f"{misses[0]:.3g} with {format_size(sizes[0])}. "
                "Check that both are of the same service and load."
            )
    for target in targets[1:]:
        if target not in with_misses and not target.curves:
            yield f"{target.name} has no llc_mpki and no curve, so it adds nothing. Leave it out."


def _too_large(targets: Sequence[Fingerprint], host: Host) -> Iterator[str]:
    needed = working_set_of(targets)
    for curve in filter(None, (target.curves.get("llc_mpki") for target in targets)):
        too_small = (size for size, misses in curve.points if _exceeds(misses, curve.points[-1][1]))
        needed = max(needed, *too_small, 0)
    if needed > host.free_bytes:
        yield (
            f"The target's working set is {format_size(needed)}, and this host has "
            f"{format_size(host.free_bytes)} of memory free. Tune on a larger host."
        )
