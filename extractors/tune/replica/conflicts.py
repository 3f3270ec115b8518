"""Refuses targets that no program could meet, before any search."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from extractors.base.errors import InputError
from extractors.base.units import format_size
from extractors.match.miss_curves import working_set_of
from extractors.model.counters.simulation import LINE
from extractors.model.fingerprint import Fingerprint
from extractors.model.host import Host

_SLACK = 1.25  # for rounding, and for events that count slightly different things
_FEW = 0.05  # misses per thousand instructions


def check(targets: Sequence[Fingerprint], wanted: Sequence[str], host: Host) -> list[str]:
    """Returns the conflicts among counted figures. Events differ, so those are only warned of."""
    first = targets[0]
    within = [f"{first.name} contradicts itself: {why}." for why in _within(first, wanted)]
    is_counted = any(each.source == "counted" for each in first.features.values()) or first.citation
    refusals = [
        *_between(targets),
        *_too_large(targets, host),
        *(() if is_counted else (f"{why} Correct one, or leave it out." for why in within)),
    ]
    if refusals:
        raise InputError(refusals[0])
    return within


def _exceeds(value: float, most: float, floor: float = _FEW) -> bool:
    return value > _SLACK * most + floor


def _within(target: Fingerprint, wanted: Sequence[str]) -> Iterator[str]:
    features = {name: each for name, each in target.comparable.items() if name in wanted}
    least = {name: each.target[0] for name, each in features.items()}
    most = {name: each.target[1] for name, each in features.items()}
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
                "bytes per "
                f"thousand instructions, but dram_bytes_per_ki leaves only {reads:.3g} for reads"
            )


def _between(targets: Sequence[Fingerprint]) -> Iterator[str]:
    with_misses = [each for each in targets if "llc_mpki" in each.comparable]
    for each in with_misses if len(with_misses) > 1 else ():
        if "llc" not in each.conditions.caches:
            yield (
                f"{each.name} does not say how large its LLC was, "
                "so it cannot be placed on a curve. "
                "Add `caches: {llc: 32MiB}` to its fingerprint."
            )
            return
    for one, other in combinations(with_misses, 2):
        for small, large in ((one, other), (other, one)):
            sizes = [each.conditions.caches["llc"] for each in (small, large)]
            values = [each.comparable["llc_mpki"].value for each in (small, large)]
            if sizes[0] <= sizes[1] and _exceeds(values[1], values[0]):
                yield (
                    f"The targets contradict each other: {large.name} has an llc_mpki of "
                    f"{values[1]:.3g} with "
                    f"{format_size(sizes[1])} of LLC, and {small.name} only {values[0]:.3g} with "
                    f"{format_size(sizes[0])}. Check that both are of the same service and load."
                )
    for each in targets[1:]:
        if each not in with_misses and not each.curves:
            yield f"{each.name} has no llc_mpki and no curve, so it adds nothing. Leave it out."


def _too_large(targets: Sequence[Fingerprint], host: Host) -> Iterator[str]:
    needed = working_set_of(targets)
    for points in (each.curves["llc_mpki"].points for each in targets if "llc_mpki" in each.curves):
        missing_more = (size for size, value in points if _exceeds(value, points[-1][1]))
        needed = max(needed, *missing_more, 0)
    if needed > host.free_bytes:
        yield (
            f"The target's working set is {format_size(needed)}, and this host has "
            f"{format_size(host.free_bytes)} of memory free. Tune on a larger host."
        )
