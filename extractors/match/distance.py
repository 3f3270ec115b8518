"""How far one value is from its target, in tolerances."""

import math
from typing import Any, NamedTuple

from extractors import catalog
from extractors.fingerprint import Feature

# No gap counts for more than the wider of these, and a missing feature counts for as much.
WIDEST_RATIO = 1e4
WIDEST_TOLERANCES = 100
_ROUNDING = 1e-9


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
    return max(reference.tolerance or catalog.features()[name].tolerance, _ROUNDING)


def widest(name: str, reference: Feature) -> float:
    tolerance = tolerance_of(name, reference)
    if catalog.features()[name].kind == "share":
        return max(WIDEST_TOLERANCES, 1 / tolerance)
    return max(WIDEST_TOLERANCES, math.log(WIDEST_RATIO) / math.log1p(tolerance))


def gap(name: str, subject: Feature, reference: Feature) -> Gap:
    spec, tolerance = catalog.features()[name], tolerance_of(name, reference)
    low, high = reference.target
    # Two ranges are as near as their nearest values.
    own_low, own_high = subject.target
    value = min(max(min(max(subject.value, low), high), own_low), own_high)
    target = min(max(value, low), high)
    if (tolerances := spec.gap(value, target, tolerance)) > WIDEST_TOLERANCES:
        tolerances = min(tolerances, widest(name, reference))
    within = spec.is_within(value, target, tolerance)
    return Gap(value, target, tolerances, within, tolerance, subject, reference)


def combined(gaps: list[tuple[float, float]]) -> float:
    """The root mean square of (gap, weight) pairs."""
    heaviest = max(weight for _, weight in gaps)
    squares = sum(gap**2 * (weight / heaviest) for gap, weight in gaps)
    return math.sqrt(squares / sum(weight / heaviest for _, weight in gaps))
