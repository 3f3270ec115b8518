"""How far one value is from its target, in tolerances."""

import math
from collections.abc import Iterable, Iterator, Sequence
from operator import mul
from typing import Any, NamedTuple

from extractors.model import catalog
from extractors.model.fingerprint import Feature

# No gap counts for more than the wider of these, and a missing feature counts for as much.
WIDEST_RATIO = 1e4
WIDEST_TOLERANCES = 100
_LEAST_TOLERANCE = 1e-9  # any less, and rounding would decide


class Gap(NamedTuple):
    value: float
    target: float  # of a range, the nearest value in it
    tolerances: float
    within: bool
    tolerance: float
    subject: Feature
    reference: Feature

    @property
    def error(self) -> float | None:
        """None where the target is zero and the value is not."""
        if self.value == self.target:
            return 0.0
        ratio = self.value / self.target if self.target else math.inf
        return ratio - 1 if math.isfinite(ratio) else None

    def to_dict(self) -> dict[str, Any]:
        low, high = self.reference.target
        return {
            "value": self.value,
            "target": self.target,
            "error": self.error,
            "within": self.within,
            "gap": self.tolerances,
            "tolerance": self.tolerance,
            "source": self.subject.source,
            "target_source": self.reference.source,
        } | ({"range": [low, high]} if low < high else {})


def tolerance_of(name: str, reference: Feature) -> float:
    return max(reference.tolerance or catalog.features()[name].tolerance, _LEAST_TOLERANCE)


def allowance(name: str, target: float, tolerance: float) -> float:
    """How far above the target a value may be, and still be within tolerance."""
    spec = catalog.features()[name]
    return spec.value_at(spec.position(target, tolerance) + 1, tolerance) - target


def widest(name: str, reference: Feature) -> float:
    """The most tolerances that a gap can count for."""
    tolerance = tolerance_of(name, reference)
    if catalog.features()[name].kind == "share":
        return max(WIDEST_TOLERANCES, 1 / tolerance)
    return max(WIDEST_TOLERANCES, math.log(WIDEST_RATIO) / math.log1p(tolerance))


def gap(name: str, subject: Feature, reference: Feature) -> Gap:
    return next(gaps(name, [subject], reference))


def gaps(name: str, subjects: Iterable[Feature], reference: Feature) -> Iterator[Gap]:
    spec, tolerance = catalog.features()[name], tolerance_of(name, reference)
    (low, high), most = reference.target, widest(name, reference)
    for subject in subjects:
        value = subject.value
        if subject.median is None and subject.low is not None:
            # Two ranges are as near as their nearest values.
            value = min(max(min(max(value, low), high), subject.target[0]), subject.target[1])
        target = low if value < low else high if value > high else value
        tolerances = min(spec.gap(value, target, tolerance), most)
        within = spec.is_within(value, target, tolerance)
        yield Gap(value, target, tolerances, within, tolerance, subject, reference)


def combined(tolerances: Sequence[float], weights: Sequence[float]) -> float:
    """The weighted root mean square."""
    return math.sqrt(sum(map(mul, map(mul, tolerances, tolerances), weights)) / sum(weights))


def relative(weights: Sequence[float]) -> list[float]:
    """As shares of the heaviest, so that no sum overflows."""
    heaviest = max(weights)
    return [weight / heaviest for weight in weights]
