"""What changed between two runs, told apart from noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from extractors import catalog
from extractors.fingerprint import Feature, Fingerprint
from extractors.kernels.knobs import AUTO
from extractors.kernels.registry import model_of

THRESHOLD = 0.05
_ENOUGH_FOR_DRIFT = 6
_DEVIATIONS = 4.5  # median absolute deviations: three standard ones

Direction = Literal["higher", "lower"]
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


@dataclass(frozen=True)
class Criteria:
    threshold: float = THRESHOLD
    features: Sequence[str] = ()  # none: all that a recording has, or a point's speed
    worse: Mapping[str, Direction] = field(default_factory=dict)

    @property
    def named(self) -> list[str]:
        return [*dict.fromkeys([*self.features, *self.worse])]

    def worse_way(self, name: str) -> Direction | None:
        own: dict[str, Direction] = {"higher": "lower", "lower": "higher"}
        return self.worse.get(name) or own.get(catalog.features()[name].direction)


def _pairs(
    before: Sequence[Fingerprint], after: Sequence[Fingerprint], criteria: Criteria
) -> list[tuple[str, str, Feature, Feature]]:
    is_recording = len(before) == len(after) == 1 and not (before[0].kernel or after[0].kernel)
    later, found = {_identity(point): point for point in after}, []
    for point in before:
        if not (twin := after[0] if is_recording else later.get(_identity(point))):
            continue
        theirs = twin.unmarked
        shared = [name for name in point.unmarked if name in theirs]
        usual = [name for name in model_of(point).judged_by if name in shared][:1]
        if is_recording:
            usual = [name for name in shared if name in point.comparable]
        names = dict.fromkeys([*(() if criteria.features else usual), *criteria.named])
        label = twin.name if is_recording else point.name
        found += [(label, n, point.features[n], twin.features[n]) for n in names if n in shared]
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


_USUAL = Criteria()


def between(
    before: Sequence[Fingerprint], after: Sequence[Fingerprint], criteria: Criteria = _USUAL
) -> list[Change]:
    """A change is real if it passes the threshold, both spreads, and the scatter over all points.

    Slices show only the noise within a run. How differently the points moved shows the noise
    between runs, and leaves a change that all of them share standing.
    """
    pairs = _pairs(before, after, criteria)
    steps = [
        math.log(max(new.value, _floor(n)) / max(old.value, _floor(n))) for _, n, old, new in pairs
    ]
    ways = [criteria.worse_way(name) for _, name, _, _ in pairs]
    gains = [step if way == "lower" else -step for step, way in zip(steps, ways, strict=True)]
    # A sweep's speeds drift together. A feature that was asked for by name drifts by itself.
    kinds = [name if name in criteria.named else "" for _, name, _, _ in pairs]
    drifts = {
        kind: _drift([gain for gain, own in zip(gains, kinds, strict=True) if own == kind], before)
        for kind in {*kinds}
    }
    found = []
    for n, (label, name, old, new) in enumerate(pairs):
        spread = _half_spread(name, old) + _half_spread(name, new)
        uncertainty = math.hypot(spread, drifts[kinds[n]])
        verdict: Verdict = "better" if gains[n] > 0 else "worse"
        if abs(steps[n]) <= uncertainty or abs(math.expm1(steps[n])) <= criteria.threshold:
            verdict = "noise"
        elif not ways[n]:
            verdict = "changed"
        found.append(Change(label, name, old.value, new.value, steps[n], uncertainty, verdict))
    return found


def _drift(gains: list[float], before: Sequence[Fingerprint]) -> float:
    if not shows_drift(before, len(gains)):
        return 0.0
    usual = median(gains)
    return _DEVIATIONS * median(abs(gain - usual) for gain in gains)
