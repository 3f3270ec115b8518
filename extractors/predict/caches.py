"""A host's caches as the model sees them: a latency for each level, and what each one holds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from extractors.fingerprint import Curve
from extractors.host_figures import FASTEST_DRAM_NS, KIB, LEVELS, MIB, HostFigures
from extractors.predict.doubts import Doubt, Part
from extractors.trace import Floats
from extractors.units import format_number, format_size

_USUAL_NS = {"l1": 1.4, "l2": 4.5, "llc": 22.0, "dram": 110.0}
_USUAL_BYTES = {"l1": 32 * KIB, "l2": MIB, "llc": 16 * MIB}
_INSIDE_ANY_L1, _INSIDE_ANY_L2 = 32 * KIB, 128 * KIB
_NOISE = 1.3  # a latency that falls by more than this, at a larger size, is a bad reading
_PART_OF: dict[str, Part] = {"l1": "l2", "l2": "l2", "llc": "llc", "dram": "dram_latency"}
_GUESSED = 0.35


@dataclass(frozen=True)
class Caches:
    latency_ns: dict[str, float]
    bytes: dict[str, float]  # at which half of a chase's loads miss
    known_latencies: frozenset[str]


def caches_of(figures: HostFigures, doubts: list[Doubt]) -> Caches:
    sizes, ns = _without_noise(figures.latency, doubts)
    plateaus = _plateaus(sizes, ns, doubts)
    given = {level: getattr(figures, f"{level}_latency_ns") for level in LEVELS}
    known = plateaus | {level: value for level, value in given.items() if value}
    latency_ns = _in_order(known)
    if guessed := [level for level in LEVELS[1:] if level not in known]:
        values = (f"{format_number(latency_ns[each])} ns for {each.upper()}" for each in guessed)
        is_short = len(ns) and "dram" in guessed
        cause = "its latency curve stops short of DRAM" if is_short else "it does not say"
        parts = tuple(_PART_OF[level] for level in guessed)
        sentence = f"latency is taken to be {', '.join(values)}, since {cause}."
        doubts.append(Doubt(sentence, parts, _GUESSED, is_guess=True))

    on_curve, capacities = _in_order(known | plateaus), {}
    for level, beyond in pairwise(LEVELS):
        halfway = (on_curve[level] + on_curve[beyond]) / 2
        if len(ns) and ns[0] <= halfway <= ns[-1]:
            strictly_rising = ns + 1e-9 * np.arange(len(ns))
            capacities[level] = float(np.exp(np.interp(halfway, strictly_rising, np.log(sizes))))
        else:
            held = sizes[ns <= _NOISE * on_curve[level]].max(initial=0)
            capacities[level] = _size(figures, level, held, doubts)
    return Caches(latency_ns, capacities, frozenset(known))


def _in_order(known: dict[str, float]) -> dict[str, float]:
    """With the usual figure for each level that lacks one, kept between its neighbours'."""
    found, inner = {}, 0.0
    for index, level in enumerate(LEVELS):
        outer = min((known[each] for each in LEVELS[index:] if each in known), default=np.inf)
        found[level] = inner = max(inner, known.get(level, min(_USUAL_NS[level], outer)))
    return found


def _size(figures: HostFigures, level: str, held: float, doubts: list[Doubt]) -> float:
    """Of a cache whose end is not on the curve. `held` is the most that it was seen to hold."""
    if given := getattr(figures, f"{level}_size"):
        return float(given)
    size = max(_USUAL_BYTES[level], 1.5 * held)
    if level != "l1":  # every server's is 32 to 64 KiB
        sentence = (
            f"its {level.upper()} is taken to hold {format_size(size)}, since it does not say."
        )
        doubts.append(Doubt(sentence, ("llc" if level == "l2" else "dram_latency",), _GUESSED))
    return size


def _without_noise(curve: Curve | None, doubts: list[Doubt]) -> tuple[Floats, Floats]:
    """A larger working set is never truly quicker."""
    sizes, ns = np.array(curve.points if curve else [], float).reshape(-1, 2).T
    dropped = []
    while (falls := np.flatnonzero(ns[:-1] > _NOISE * ns[1:])).size:
        bad = max(falls[0], falls[0] + 1, key=lambda index: _disorder(ns, index))
        dropped.append(sizes[bad])
        sizes, ns = np.delete(sizes, bad), np.delete(ns, bad)
    is_level_before = len(ns) > 2 and FASTEST_DRAM_NS < ns[-2] < _NOISE * ns[-3]
    if is_level_before and ns[-1] > 2 * ns[-2]:
        dropped.append(sizes[-1])
        sizes, ns = sizes[:-1], ns[:-1]
    if dropped:
        more = f", and {len(dropped) - 1} more" if len(dropped) > 1 else ""
        sentence = f"a noisy point of its latency curve is left out, at {format_size(dropped[0])}"
        doubts.append(Doubt(f"{sentence}{more}.", ("llc", "dram_latency"), 0.15))
    return sizes, np.minimum.accumulate(ns[::-1])[::-1]


def _disorder(ns: Floats, index: int) -> tuple[int, float]:
    """The points that it is out of order with, and how far it is from its neighbours' middle."""
    count = (ns[:index] > _NOISE * ns[index]).sum() + (_NOISE * ns[index:] < ns[index]).sum()
    beside = [ns[each] for each in (index - 1, index + 1) if 0 <= each < len(ns)]
    return int(count), abs(float(np.log(ns[index] / beside).sum()))


def _plateaus(sizes: Floats, ns: Floats, doubts: list[Doubt]) -> dict[str, float]:
    found: dict[str, float] = {}
    if not len(ns):
        return found
    if sizes[0] <= _INSIDE_ANY_L1:
        found["l1"] = float(ns[0])
    if sizes[0] <= _INSIDE_ANY_L2 <= sizes[-1]:
        found["l2"] = float(np.interp(np.log(_INSIDE_ANY_L2), np.log(sizes), ns))
    if ns[-1] >= FASTEST_DRAM_NS:
        found["dram"] = float(ns[-1])
        if len(ns) > 1 and ns[-1] > 1.5 * ns[-2]:
            sentence = "its latency curve is still rising at its end, so DRAM may be slower still."
            doubts.append(Doubt(sentence, ("dram_latency",), 0.25))
    # Well above the L2's latency, and well below DRAM's.
    slowest = found["dram"] / 2 if "dram" in found else FASTEST_DRAM_NS
    between = ns[(ns >= 1.8 * found.get("l2", _USUAL_NS["l2"])) & (ns <= slowest)]
    if len(between):
        found["llc"] = float(np.median(between))
    return found
