"""Predictions, as callers get them."""

from dataclasses import dataclass, field
from typing import Any

from extractors.base import documents
from extractors.base.display import Result
from extractors.model.fingerprint import Curve, Feature
from extractors.predict.scaling import Scaling

_COLUMNS = ("speed", "low", "high", "copies", "throughput", "work_per_dollar", "work_per_joule")


@dataclass
class Prediction:
    """Speeds are relative to one copy alone on the baseline. With a `reason`, there are none."""

    host: str
    copies: int
    changes: dict[str, str] = field(default_factory=dict)
    speed: float | None = None  # of one copy
    low: float | None = None
    high: float | None = None
    features: dict[str, Feature] = field(default_factory=dict)
    time_shares: dict[str, float] = field(default_factory=dict)  # by term
    cache_bytes: dict[str, float] = field(default_factory=dict)  # what one copy gets
    scaling: Scaling | None = None
    # The throughput of `priced_copies`, over the host's price an hour and over its watts.
    priced_copies: int | None = None
    work_per_dollar: float | None = None
    work_per_joule: float | None = None
    cost_reason: str | None = None  # why a host with a price or watts has neither
    assumptions: list[str] = field(default_factory=list)
    reason: str | None = None

    @property
    def label(self) -> str:
        changes = ", ".join(f"{key}={value}" for key, value in self.changes.items())
        return f"{self.host} with {changes}" if changes else self.host

    @property
    def throughput(self) -> float | None:
        return None if self.speed is None else self.speed * self.copies

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "host": self.label,
            "source": "estimated",
            "throughput": self.throughput,
            "features": {name: feature.to_dict() for name, feature in self.features.items()},
            "scaling": self.scaling and self.scaling.to_dict(),
        }


@dataclass(repr=False)
class Predictions(Result):
    """In the order of the hosts, the baseline first. A what-if comes last."""

    workload: str
    predictions: list[Prediction]
    warnings: list[str]
    miss_curve: Curve  # the workload's llc_mpki, as the model took it
    facts: dict[str, str] = field(default_factory=dict)  # of the workload's recording, for a page

    @property
    def ranked(self) -> list[Prediction]:
        """The fastest first, and those with no answer last."""
        return sorted(self.predictions, key=lambda prediction: -(prediction.speed or 0))

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": documents.FORMAT,
            "workload": self.workload,
            "warnings": self.warnings,
            "predictions": [prediction.to_dict() for prediction in self.predictions],
        }

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"host": prediction.label}
            | {name: getattr(prediction, name) for name in _COLUMNS}
            | {f"{term}_share": share for term, share in prediction.time_shares.items()}
            | {"source": "estimated", "reason": prediction.reason}
            for prediction in self.predictions
        ]

    def _headline(self) -> str:
        speeds = (f"{host.label} {host.speed:.2f}" for host in self.ranked if host.speed)
        return f"{self.workload}, estimated: {', '.join(speeds)}"
