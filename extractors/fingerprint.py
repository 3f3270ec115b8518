"""A fingerprint: the features of one workload, each with where it came from."""

import bisect
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
    with_config,
)
from typing_extensions import NotRequired, TypedDict

from extractors import caller, catalog, documents, files
from extractors.catalog import Source
from extractors.display import Result
from extractors.documents import FormatNumber, Model, Number, Positive, Sentence
from extractors.errors import InputError, choices, nearest, quoted
from extractors.units import format_number

if TYPE_CHECKING:
    import pandas as pd

Value = bool | int | float | str
Params = dict[str, Value]
DeviceKind = Literal["cpu", "gpu"]


def _with_unit(given: Any) -> Any:
    return documents.size(given) if isinstance(given, str) and given[-1:].isalpha() else given


_Size = Annotated[Positive, BeforeValidator(_with_unit)]
_Amount = Annotated[Number, Field(ge=0), BeforeValidator(_with_unit)]


class Feature(Model):
    """`low`, `median` and `high` together are a measured spread: p5, p50 and p95.

    Without a median, `low` and `high` are a range, and any value inside it matches.
    """

    value: Number
    low: Number | None = None
    median: Number | None = None
    high: Number | None = None
    source: Annotated[Source, BeforeValidator(documents.lower)] = "published"
    definition: str = ""
    scope: str = ""  # "socket" where the count includes every program on the socket
    uncertainty: Number | None = None  # of a host's figure: its 95% interval, as a share each way
    counted: Number | None = None  # share of time on a counter, where multiplexed
    coverage: Number | None = None  # share of the trace that it rests on, where that is not all
    flag: Literal["assumed", "suspect", ""] = ""
    note: str = ""
    tolerance: Positive | None = None
    weight: Positive = 1.0

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        data = documents.lower_keys(data) if isinstance(data, dict) else {"value": data}
        if isinstance(ends := data.get("range", data.get("value")), list | tuple):
            if len(ends) != 2:
                raise ValueError("write a range as [low, high], with decimal points")
            data = data | {"low": ends[0], "high": ends[1]}
            del data["range" if "range" in data else "value"]
        if "value" not in data and "low" in data and "high" in data:
            low, high = (cls(value=data[end]).value for end in ("low", "high"))
            data["value"] = (low + high) / 2
        return data

    @model_validator(mode="after")
    def _ends_in_order(self) -> "Feature":
        if (self.low is None) != (self.high is None):
            raise ValueError("give both low and high, or neither")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"low, {self.low:g}, is above high, {self.high:g}. Swap them")
        return self

    @property
    def target(self) -> tuple[float, float]:
        """The values that are at no distance from this one."""
        if self.median is None and self.low is not None and self.high is not None:
            return min(self.low, self.value), max(self.high, self.value)
        return self.value, self.value

    def to_dict(self) -> dict[str, Any]:
        kept = {"value": self.value} | self.model_dump(exclude_defaults=True)
        return kept | {"source": self.source, "definition": self.definition}


class Curve(Model):
    """A figure against a size in bytes, a TLB's entries, or seconds."""

    source: Annotated[Source, BeforeValidator(documents.lower)] = "published"
    points: Annotated[list[tuple[_Size, _Amount]], Field(min_length=1, max_length=1000)]

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        return {"points": data} if isinstance(data, list) else documents.lower_keys(data)

    @model_validator(mode="after")
    def _in_order(self) -> "Curve":
        self.points.sort()
        if len(dict(self.points)) < len(self.points):
            raise ValueError("a size is given twice. Keep one of its values")
        return self

    def at(self, size: float) -> float:
        """Between points, a straight line against the log of size. Past the ends, level."""
        sizes = [each for each, _ in self.points]
        if (after := bisect.bisect_left(sizes, size)) in (0, len(sizes)):
            return self.points[min(after, len(sizes) - 1)][1]
        (left, low), (right, high) = self.points[after - 1 : after + 1]
        way = math.log(size / left) / math.log(right / left)
        return (1 - way) * low + way * high

    def to_dict(self) -> dict[str, Any]:
        pairs = [[int(size) if size % 1 == 0 else size, value] for size, value in self.points]
        return {"source": self.source, "points": pairs}


def feature_name(name: str) -> str:
    key = re.sub(r"[\s-]+", "_", name.strip().lower())
    if key not in catalog.features():
        raise ValueError(f"there is no feature {quoted(name)}. {choices(key, catalog.features())}")
    return key


def feature_names(given: Iterable[str], argument: str = "features") -> list[str]:
    """Each text may list several, with commas."""
    texts = [given] if isinstance(given, str) else given
    try:
        return [feature_name(name) for text in texts for name in text.split(",") if name.strip()]
    except ValueError as error:
        raise InputError(f"{caller.argument(argument)}: {error}") from None


class Outlier(TypedDict):
    name: str
    group: str
    feature: str
    value: float
    typical: float  # the group's median
    severity: float  # in multiples of the gap that makes an outlier


@with_config(ConfigDict(extra="allow"))
class CounterSummary(TypedDict):
    """With whatever else the source says of itself, such as a simulation's caches."""

    mode: str
    reason: NotRequired[str]


class _Provenance(Model):
    """What readers, recordings and pools add. People may also use these keys for notes."""

    proxy_for: str | None = None
    locator: str | None = None  # where in its citation a built-in's figures are
    tool: str | None = None
    real_time_s: Number | None = None
    ceilings: dict[str, Number] | None = None  # another tool's peaks, by host feature
    unread_events: list[str] | None = None
    counters: CounterSummary | None = None
    simulator: Literal["builtin", "callgrind"] | None = None
    caches: dict[Literal["l1i", "l1d", "l2", "llc"], _Size] | None = None  # where it was counted
    scope: str | None = None
    exit_status: int | None = None
    kernel_share: Number | None = None  # of its CPU time, where that was timed natively
    hosts: int | None = None
    groups: dict[str, dict[str, Any]] | None = None  # each as to_dict gives it
    outliers: list[Outlier] | None = None
    unreadable: dict[str, str] | None = None
    path: str | None = Field(None, exclude=True)  # where a recording was stored


class Fingerprint(Result, _Provenance):
    """Keys that are not listed here are kept, and ignored."""

    model_config = ConfigDict(extra="allow")

    format: FormatNumber = documents.FORMAT
    name: str = ""
    kind: str = ""
    description: str = ""
    hardware: str = ""
    device: DeviceKind = "cpu"
    citation: str = ""
    caveat: str = ""
    kernel: str = ""
    params: Params = {}
    cores: Annotated[Number, Field(ge=1e-12)] | None = None  # busy logical CPUs
    start_s: Number | None = None
    duration_s: Number | None = None
    time_share: Number | None = None
    runs: int | None = None
    intervals: int | None = None
    kernels: int | None = None
    features: dict[Annotated[str, AfterValidator(feature_name)], Feature]
    curves: dict[Annotated[str, AfterValidator(str.lower)], Curve] = {}
    missing: dict[str, Sentence] = {}
    warnings: list[Sentence] = []
    counts: dict[str, int | float] = {}
    parts: dict[str, "Fingerprint"] = {}
    phases: list["Fingerprint"] = []
    points: list["Fingerprint"] = []
    divisors: dict[str, float] = Field({}, exclude=True)  # only while traces are being pooled
    interval_rows: list[dict[str, Any]] | None = Field(None, exclude=True)  # only if asked for
    # Of a sweep's point: the knobs that were left to a trial, or to the host's default.
    automatic: list[str] | None = Field(None, exclude=True)

    @model_validator(mode="wrap")
    @classmethod
    def _tidy(cls, data: Any, check: ModelWrapValidatorHandler["Fingerprint"]) -> "Fingerprint":
        if not isinstance(data, dict):
            return check(data)
        data = {
            key: value for key, value in documents.lower_keys(data).items() if value is not None
        }
        if isinstance(named := data.get("features"), dict):
            documents.lower_keys(named)
        elif "features" not in data and (loose := data.keys() & catalog.features().keys()):
            raise ValueError(f"indent {min(loose)} and its like under a line `features:`")
        notes = {key: data.pop(key) for key in list(data) if _is_a_note(key, data[key])}
        fingerprint = check(data)
        assert fingerprint.model_extra is not None
        fingerprint.model_extra.update(notes)
        return fingerprint

    @property
    def unmarked(self) -> dict[str, Feature]:
        """The features that are neither suspect nor assumed."""
        return {name: each for name, each in self.features.items() if not each.flag}

    @property
    def comparable(self) -> dict[str, Feature]:
        """The features that may enter a match."""
        left_out = catalog.features_of_host()
        return {name: each for name, each in self.unmarked.items() if name not in left_out}

    @property
    def simulated_by(self) -> Literal["builtin", "callgrind"] | None:
        """One that has simulated features, and does not say, was made with callgrind."""
        is_simulated = any(each.source == "simulated" for each in self.features.values())
        return self.simulator or "callgrind" if is_simulated else None

    def with_cores(self, cores: float | None) -> "Fingerprint":
        """Derives `dram_gbps_per_core`, which is what compares hosts of different sizes."""
        total = self.features.get("dram_gbps")
        if cores is None or total is None:
            return self
        ends = {end: getattr(total, end) for end in ("value", "low", "median", "high")}
        per_core = total.model_copy(
            update={end: value / cores for end, value in ends.items() if value is not None}
            | {"definition": f"dram_gbps / {cores:g} busy CPUs"}
        )
        missing = {name: why for name, why in self.missing.items() if name != "dram_gbps_per_core"}
        features = self.features | {"dram_gbps_per_core": per_core}
        divisors = self.divisors | {"dram_gbps_per_core": cores * self.divisors.get("dram_gbps", 0)}
        update = {"features": features, "missing": missing, "cores": cores, "divisors": divisors}
        return self.model_copy(update=update)

    def to_dict(self, nested: bool = False) -> dict[str, Any]:
        """As the JSON and YAML forms hold it."""
        built = {
            "features": {name: feature.to_dict() for name, feature in self.features.items()},
            "missing": self.missing,
            "curves": {name: curve.to_dict() for name, curve in self.curves.items()},
            "parts": {name: part.to_dict(nested=True) for name, part in self.parts.items()},
            "phases": [phase.to_dict(nested=True) for phase in self.phases],
            "points": [point.to_dict(nested=True) for point in self.points],
        }
        plain = self.model_dump(exclude_defaults=True, exclude={*built, "warnings", "counts"})
        plain = dict(sorted(plain.items(), key=lambda item: item[0] in _Provenance.model_fields))
        lists = {"warnings": self.warnings, "counts": self.counts} | built
        always = {key: lists.pop(key) for key in ("features", "missing")}
        head = {} if nested else {"format": self.format}
        return head | plain | always | {key: value for key, value in lists.items() if value}

    def _headline(self) -> str:
        shown = [f"{name}={format_number(each.value)}" for name, each in self.features.items()]
        rest = f"{len(self.points)} points" if self.points else f"{len(self.missing)} missing"
        return f"{self.name}: {', '.join([*shown, rest])}"

    def rows(self) -> list[dict[str, Any]]:
        return [{"feature": name} | each.model_dump() for name, each in self.features.items()]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each feature."""
        frame = super().to_frame().reindex(columns=["feature", *Feature.model_fields])
        return frame.set_index("feature")

    def to_yaml(self) -> str:
        return documents.dump(self.to_dict())

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        files.create(Path(path), self.to_yaml(), overwrite)


def _is_a_note(key: str, value: object) -> bool:
    """Whether it is a person's own use of a provenance key, as in `hosts: [web1, web2]`."""
    if key == "curves":
        values = value.values() if isinstance(value, dict) else [None]
        return not all(isinstance(each, dict | list | Curve) for each in values)
    try:
        if key in _Provenance.model_fields:
            _Provenance.model_validate({key: value})
    except ValidationError:
        return True
    return False


def value_rows(fingerprints: list[Fingerprint]) -> list[dict[str, Any]]:
    """A row for each fingerprint: its knobs, and each feature's value and source."""
    rows = []
    for each in fingerprints:
        row: dict[str, Any] = {"name": each.name, "kernel": each.kernel, **each.params}
        for name, feature in each.features.items():
            row |= {name: feature.value, f"{name}_source": feature.flag or feature.source}
        rows.append(row | {"warnings": " ".join(each.warnings)})
    return rows


def from_document(document: documents.Document, default_name: str) -> Fingerprint:
    fingerprint = document.validate(Fingerprint)
    fingerprint.name = fingerprint.name or default_name
    known = documents.keys_of(Fingerprint)
    for key in (key for key in fingerprint.model_extra or () if key not in known):
        warning = (
            f"{document.where((key,))}: unknown key {quoted(key)}, which is ignored. "
            f'The nearest known key is "{nearest(key, known, likeness=0)}".'
        )
        fingerprint.warnings = [*dict.fromkeys([*fingerprint.warnings, warning])]
        caller.current().warn(warning)
    for name, feature in fingerprint.features.items():
        spec = catalog.features()[name]
        lowest, highest = feature.target
        if lowest < 0 or highest > spec.at_most:
            remedy = "Write a share as 0.25 or 25%." if spec.kind == "share" else "Check the unit."
            raise InputError(
                f"{document.where(('features', name))}: {name} must be between 0 and "
                f"{spec.at_most:g} ({spec.unit}), not {highest if lowest >= 0 else lowest:g}. "
                + remedy
            )
    if "dram_gbps_per_core" in fingerprint.features:
        return fingerprint
    return fingerprint.with_cores(fingerprint.cores)
