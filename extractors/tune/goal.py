"""What a search is after, and how near one measurement comes."""

import math
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from extractors.match import distance
from extractors.model import catalog
from extractors.model.fingerprint import Feature
from extractors.store.fits import Evaluation, Fitted

T = TypeVar("T")
Values = Mapping[str, float]

_SHARE_PER_RATE = 0.4  # a tolerance of 5% on a rate goes with 0.02 on a share
_FAR = 1e3  # tolerances: what a feature that could not be measured counts as


class Goal(BaseModel):
    """Either `targets` to meet, or one feature to `maximize`."""

    name: str = ""
    targets: dict[str, Feature] = {}
    maximize: str = ""
    tolerance: float = 0.05
    stand_ins: dict[str, str] = {}  # for a feature that is measured in place of one of the target's

    def measure_as(self, asked: str, measured: str) -> None:
        self.targets = {
            measured if name == asked else name: feature for name, feature in self.targets.items()
        }
        self.stand_ins[measured] = asked

    def as_asked(self, by_feature: Mapping[str, T]) -> dict[str, T]:
        return {self.stand_ins.get(name, name): value for name, value in by_feature.items()}

    @property
    def features(self) -> list[str]:
        return [self.maximize] if self.maximize else list(self.targets)

    def nearest(self, name: str, value: float) -> float:
        low, high = self.targets[name].target
        return min(max(value, low), high)

    def asked_tolerance(self, name: str) -> float:
        is_share = catalog.features()[name].kind == "share"
        return self.targets[name].tolerance or self.tolerance * (_SHARE_PER_RATE if is_share else 1)

    def tolerance_of(self, name: str) -> float:
        """The one asked for, but never looser than a match's, so that a converged fit matches."""
        return min(self.asked_tolerance(name), distance.tolerance_of(name, self.targets[name]))

    def allowance(self, name: str, target: float) -> float:
        return distance.allowance(name, target, self.tolerance_of(name))

    def middle(self, name: str) -> float:
        return sum(self.targets[name].target) / 2

    def half_width(self, name: str) -> float:
        low, high = self.targets[name].target
        return (high - low) / 2

    def is_within(self, name: str, values: Values, margin: float = 1) -> bool:
        return name in values and catalog.features()[name].is_within(
            values[name], self.nearest(name, values[name]), margin * self.tolerance_of(name)
        )

    def is_met(self, values: Values, margin: float = 1) -> bool:
        return bool(self.targets) and not self.missed(values, margin)

    def scaled(self, name: str, value: float) -> float:
        """On a scale where one is about a tolerance, and a ratio is the same step anywhere."""
        if name == self.maximize:
            return math.asinh(value * 1e6) / self.tolerance
        return catalog.features()[name].position(value, self.tolerance_of(name))

    def unscaled(self, name: str, position: float) -> float:
        if name == self.maximize:
            return math.sinh(min(position * self.tolerance, 700)) / 1e6
        return catalog.features()[name].value_at(position, self.tolerance_of(name))

    def loss(self, values: Values) -> float:
        """Lower is better. For targets, the weighted root mean square of gaps in tolerances."""
        if self.maximize:
            return -values.get(self.maximize, -math.inf)
        squares = 0.0
        for name, target in self.targets.items():
            gap = _FAR
            if (value := values.get(name)) is not None:
                gap = self.scaled(name, value) - self.scaled(name, self.nearest(name, value))
            squares += target.weight * gap**2
        return math.sqrt(squares / sum(target.weight for target in self.targets.values()))

    def rank(self, evaluation: Evaluation) -> tuple[bool, float]:
        """A key that sorts the best first."""
        values = evaluation.values
        return not self.is_met(values), self.loss(values)

    def verdicts(self, values: Values) -> dict[str, Fitted]:
        return {name: self._verdict(name, values) for name in self.features if name in values}

    def _verdict(self, name: str, values: Values) -> Fitted:
        value = values[name]
        if not self.targets:
            return Fitted(value=value, target=None, error=None, within=None)
        target = self.nearest(name, value)
        error = 0.0 if value == target else value / target - 1 if target else None
        return Fitted(value=value, target=target, error=error, within=self.is_within(name, values))

    def missed(self, values: Values, margin: float = 1) -> list[str]:
        return [name for name in self.targets if not self.is_within(name, values, margin)]
