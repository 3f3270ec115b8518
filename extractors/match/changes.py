"""What changed between two runs, told apart from noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from extractors import catalog
from extractors.fingerprint import Feature, Fingerprint
from extractors.kernels.knobs import AUTO
from extractors.kernels.registry import model_of

THRESHOLD = 0.05
_ENOUGH_FOR_DRIFT = 6
_DEVIATIONS = 4.5  # median absolute deviations: three standard ones

Verdict = Literal["worse", "better", "changed", "noise"]


@dataclass(frozen=True)
class Change:
    name: str
    feature: str
    before: float
    after: float
    step: float  # ln(after / before)
    uncertainty: float  # of the step
    verdict: Verdict

    @property
    def change(self) -> float:
        return math.expm1(self.step)

    @property
    def bounds(self) -> tuple[float, float]:
        return math.expm1(self.step - self.uncertainty), math.expm1(self.step + self.uncertainty)


def _identity(point: Fingerprint) -> object:
    if not point.kernel or not point.params:
        return point.name
    automatic = point.automatic
    if automatic is None:  # a saved point does not say
        knobs = model_of(point).knobs.items()
        automatic = [name for name, knob in knobs if AUTO in knob.words or knob.follows_host]
    return point.kernel, tuple(item for item in point.params.items() if item[0] not in automatic)


def _pairs(
    before: Sequence[Fingerprint], after: Sequence[Fingerprint]
) -> list[tuple[str, str, Feature, Feature]]:
    if len(before) == len(after) == 1 and not (before[0].kernel or after[0].kernel):
        old, new = before[0].comparable, after[0].comparable
        return [(after[0].name, name, old[name], new[name]) for name in old if name in new]
    later, found = {_identity(point): point for point in after}, []
    for point in before:
        if twin := later.get(_identity(point)):
            wanted = model_of(point).judged_by
            shared = [name for name in wanted if name in point.features and name in twin.features]
            found += [
                (point.name, name, point.features[name], twin.features[name]) for name in shared[:1]
            ]
    return found


def _half_spread(name: str, feature: Feature) -> float:
    """As a log ratio. A simulation repeats exactly; another lone reading gets half a tolerance."""
    floor = _floor(name)
    if feature.source == "simulated" and not catalog.features()[name].needs_native_time:
        return 0.0
    if feature.low is None or feature.high is None:
        return 0.0 if feature.source == "simulated" else catalog.features()[name].tolerance / 2
    return math.log(max(feature.high, floor) / max(feature.low, floor)) / 2


def _floor(name: str) -> float:
    return catalog.features()[name].floor or 0.02


def shows_drift(before: Sequence[Fingerprint], compared: int) -> bool:
    return compared >= _ENOUGH_FOR_DRIFT and len(before) > 1


def between(
    before: Sequence[Fingerprint], after: Sequence[Fingerprint], threshold: float = THRESHOLD
) -> list[Change]:
    """A change is real if it passes the threshold, both spreads, and the scatter over all points.

    Slices show only the noise within a run. How differently the points moved shows the noise
    between runs, and leaves a change that all of them share standing.
    """
    pairs = _pairs(before, after)
    steps = [
        math.log(max(new.value, _floor(n)) / max(old.value, _floor(n))) for _, n, old, new in pairs
    ]
    directions = [catalog.features()[name].direction for _, name, _, _ in pairs]
    gains = [
        step if way == "higher" else -step for step, way in zip(steps, directions, strict=True)
    ]
    drift = 0.0
    if shows_drift(before, len(pairs)):
        usual = median(gains)
        drift = _DEVIATIONS * median(abs(gain - usual) for gain in gains)
    found = []
    for (label, name, old, new), step, gain in zip(pairs, steps, gains, strict=True):
        uncertainty = math.hypot(_half_spread(name, old) + _half_spread(name, new), drift)
        verdict: Verdict = "better" if gain > 0 else "worse"
        if abs(step) <= uncertainty or abs(math.expm1(step)) <= threshold:
            verdict = "noise"
        elif catalog.features()[name].direction == "neither":
            verdict = "changed"
        found.append(Change(label, name, old.value, new.value, step, uncertainty, verdict))
    return found
