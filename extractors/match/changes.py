"""What changed between two runs, told apart from noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from extractors import catalog
from extractors.fingerprint import Feature, Fingerprint

THRESHOLD = 0.05
_OF_A_POINT = ("latency_ns", "throughput_gbps", "gflops")  # the first that it has
_MORE_IS_BETTER = ("throughput_gbps", "gflops", "ipc", "topdown_retiring")
_CHOSEN_BY_TRIAL = ("streams", "prefetch", "block", "blocks")
_SUITED_TO_THE_HOST = ("tile_columns", "block_columns")
_ENOUGH_FOR_DRIFT = 6
_DEVIATIONS = 4.5  # median absolute deviations: three standard ones


@dataclass(frozen=True)
class Change:
    name: str
    feature: str
    before: float
    after: float
    step: float  # ln(after / before)
    uncertainty: float  # of the step
    verdict: str  # worse, better, changed, or noise

    @property
    def change(self) -> float:
        return math.expm1(self.step)

    @property
    def bounds(self) -> tuple[float, float]:
        return math.expm1(self.step - self.uncertainty), math.expm1(self.step + self.uncertainty)

    def __str__(self) -> str:
        return f"{self.name}: {self.feature} {self.change:+.0%}"


def _identity(point: Fingerprint) -> object:
    if not point.kernel or not point.params:
        return point.name
    # Whether stores bypass the caches is also the trial's choice, unless the name says otherwise.
    ignored = (*_CHOSEN_BY_TRIAL, *_SUITED_TO_THE_HOST, "nontemporal")
    asked = tuple(
        (k, v) for k, v in point.params.items() if k not in ignored or f"{k}=" in point.name
    )
    return point.kernel, asked, "nontemporal=yes" in point.name


def _pairs(
    before: Sequence[Fingerprint], after: Sequence[Fingerprint]
) -> list[tuple[str, str, Feature, Feature]]:
    if len(before) == len(after) == 1 and not (before[0].kernel or after[0].kernel):
        old, new = before[0].comparable, after[0].comparable
        return [(after[0].name, name, old[name], new[name]) for name in old if name in new]
    later, found = {_identity(point): point for point in after}, []
    for point in before:
        if twin := later.get(_identity(point)):
            wanted = ("gflops",) if point.kernel == "einsum" else _OF_A_POINT
            shared = [name for name in wanted if name in point.features and name in twin.features]
            found += [
                (point.name, name, point.features[name], twin.features[name]) for name in shared[:1]
            ]
    return found


def _half_spread(name: str, feature: Feature) -> float:
    """As a log ratio. A simulation repeats exactly; another lone reading gets half a tolerance."""
    floor = _floor(name)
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
    gains = [
        step if name in _MORE_IS_BETTER else -step
        for step, (_, name, _, _) in zip(steps, pairs, strict=True)
    ]
    drift = 0.0
    if shows_drift(before, len(pairs)):
        usual = median(gains)
        drift = _DEVIATIONS * median(abs(gain - usual) for gain in gains)
    found = []
    for (label, name, old, new), step, gain in zip(pairs, steps, gains, strict=True):
        uncertainty = math.hypot(_half_spread(name, old) + _half_spread(name, new), drift)
        verdict = "changed" if name.startswith("dram_") else "better" if gain > 0 else "worse"
        is_real = abs(step) > uncertainty and abs(math.expm1(step)) > threshold
        found.append(
            Change(
                label,
                name,
                old.value,
                new.value,
                step,
                uncertainty,
                verdict if is_real else "noise",
            )
        )
    return found
