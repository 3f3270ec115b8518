"""A host's caches as the model sees them: a latency for each level, and what each one holds."""

import math
from dataclasses import dataclass

from extractors.base.units import format_number, format_size
from extractors.model.cache_levels import LEVELS, Capacity, LatencyCurve, with_usual_latencies
from extractors.model.host_figures import KIB, MIB, HostFigures, rounded
from extractors.predict.assumptions import Assumption, Part

_USUAL_BYTES = {"l1": 32 * KIB, "l2": MIB, "llc": 16 * MIB}
_PART_OF: dict[str, Part] = {"l1": "l2", "l2": "l2", "llc": "llc", "dram": "dram_latency"}
_GUESSED = 0.35


@dataclass(frozen=True)
class Caches:
    latency_ns: dict[str, float]
    bytes: dict[str, float]  # at which half of a chase's loads miss
    known_latencies: frozenset[str]
    limits: dict[str, tuple[float, float]]  # the least and the most, for each assumed size


def caches_of(figures: HostFigures, doubts: list[Assumption]) -> Caches:
    curve = figures.read_latency_curve()
    doubts += _about_the_curve(figures, curve)
    known = {level: ns for level in LEVELS if (ns := getattr(figures, f"{level}_latency_ns"))}
    latency_ns = with_usual_latencies(known)
    if guessed := [level for level in LEVELS[1:] if level not in known]:
        values = (f"{format_number(latency_ns[each])} ns for {each.upper()}" for each in guessed)
        is_short = figures.latency and "dram" in guessed
        cause = "its latency curve stops short of DRAM" if is_short else "it does not say"
        parts = tuple(_PART_OF[level] for level in guessed)
        sentence = f"latency is taken to be {', '.join(values)}, since {cause}."
        doubts.append(Assumption(sentence, parts, _GUESSED, is_guess=True))

    caches = Caches(latency_ns, {}, frozenset(known), {})
    for level, seen in curve.capacities.items():
        given = getattr(figures, f"{level}_size")
        claimed = figures.claimed.get(f"{level}_size")
        caches.bytes[level] = given or _assumed_size(level, seen, claimed, caches, doubts)
    return caches


def _about_the_curve(figures: HostFigures, curve: LatencyCurve) -> list[Assumption]:
    found = []
    if dropped := curve.noisy_sizes:
        more = f", and {len(dropped) - 1} more" if len(dropped) > 1 else ""
        sentence = f"a noisy point of its latency curve is left out, at {format_size(dropped[0])}"
        found.append(Assumption(f"{sentence}{more}.", ("llc", "dram_latency"), 0.15))
    if curve.is_rising_at_end and figures.dram_latency_ns == rounded(curve.latency_ns["dram"]):
        sentence = "its latency curve is still rising at its end, so DRAM may be slower still."
        found.append(Assumption(sentence, ("dram_latency",), 0.25))
    return found


def _assumed_size(
    level: str, seen: Capacity, claimed: int | None, caches: Caches, doubts: list[Assumption]
) -> float:
    """The claimed size or the usual one, kept within what the curve allows."""
    size = min(max(claimed or _USUAL_BYTES[level], seen.low), seen.high)
    # Every server's L1 is 32 to 64 KiB, and no other tenant takes from a core's own L2.
    if level == "l1" or (level == "l2" and claimed):
        return size
    taken = f"its {level.upper()} is taken to hold {format_size(size)}"
    if not claimed and seen.high == math.inf:
        part: Part = "llc" if level == "l2" else "dram_latency"
        doubts.append(Assumption(f"{taken}, since it does not say.", (part,), _GUESSED))
        return size
    inner = caches.bytes[LEVELS[LEVELS.index(level) - 1]]
    least, most = min(size, max(seen.low, inner)), size if claimed else seen.high
    caches.limits[level] = least, most
    doubts.append(
        Assumption(
            f"{taken}, but a program may get anything from {format_size(least)} to "
            f"{format_size(most)}, since no size between them was timed. "
            f"Measure it with the sweep named host, or give {level}_size."
        )
    )
    return size
