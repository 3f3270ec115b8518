"""What a search is after, and how near one measurement comes."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from extractors import catalog
from extractors.fingerprint import Feature, Params

Values = Mapping[str, float]

TOLERANCE, SHARE_TOLERANCE = 0.05, 0.02
_FAR = 1e3  # tolerances: what a feature that could not be measured counts as


class Evaluation(BaseModel):
    number: int = 0
    stage: str = "search"  # search, baseline, finalist or final
    params: Params
    features: dict[str, Feature] = {}
    missing: dict[str, str] = {}
    error: str = ""
    loss: float | None = None
    seconds: float = 0
    run: str = ""  # its own run folder, relative to the search's
    host: str = ""  # its boot id, where the search is spread over a cluster

    @property
    def values(self) -> dict[str, float]:
        return {name: each.value for name, each in self.features.items() if not each.flag}


class Goal(BaseModel):
    """Either `targets` to meet, or one feature to `maximize`."""

    name: str = ""
    targets: dict[str, Feature] = {}
    maximize: str = ""
    tolerance: float = TOLERANCE

    @property
    def features(self) -> list[str]:
        return [self.maximize] if self.maximize else list(self.targets)

    def nearest(self, name: str, value: float) -> float:
        low, high = self.targets[name].target
        return min(max(value, low), high)

    def allowance(self, name: str, target: float) -> float:
        """Near zero a rate is allowed its floor: 0.05 for an MPKI, at the usual tolerance."""
        spec, own = catalog.features()[name], self.targets[name].tolerance
        if spec.kind == "share":
            return own or SHARE_TOLERANCE * self.tolerance / TOLERANCE
        return (own or self.tolerance) * max(target, spec.floor / TOLERANCE)

    def is_within(self, name: str, values: Values, margin: float = 1) -> bool:
        if name not in values:
            return False
        target = self.nearest(name, values[name])
        return abs(values[name] - target) <= margin * self.allowance(name, target) * (1 + 1e-9)

    def is_met(self, values: Values, margin: float = 1) -> bool:
        return bool(self.targets) and all(self.is_within(n, values, margin) for n in self.targets)

    def scaled(self, name: str, value: float) -> float:
        """On a scale where one is about a tolerance, and a ratio is the same step anywhere."""
        if name == self.maximize:
            return math.asinh(value * 1e6) / self.tolerance
        if catalog.features()[name].kind == "share":
            return value / self.allowance(name, 0)
        knee = catalog.features()[name].floor / TOLERANCE
        return math.asinh(value / knee) * knee / self.allowance(name, 0)

    def unscaled(self, name: str, position: float) -> float:
        if name == self.maximize:
            return math.sinh(min(position * self.tolerance, 700)) / 1e6
        if catalog.features()[name].kind == "share":
            return position * self.allowance(name, 0)
        knee = catalog.features()[name].floor / TOLERANCE
        return knee * math.sinh(min(position * self.allowance(name, 0) / knee, 700))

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

    def rank(self, values: Values) -> tuple[bool, float]:
        return not self.is_met(values), self.loss(values)

    def verdicts(self, values: Values) -> dict[str, dict[str, Any]]:
        found = {}
        for name in (name for name in self.features if name in values):
            value = values[name]
            target = self.nearest(name, value) if self.targets else None
            error = 0.0 if value == target else value / target - 1 if target else None
            within = self.is_within(name, values) if self.targets else None
            found[name] = {"value": value, "target": target, "error": error, "within": within}
        return found
