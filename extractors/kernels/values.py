"""The one language in which sweeps, searches and users' kernels give a knob its values."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from extractors.base import documents, units
from extractors.base.caller import argument
from extractors.base.documents import Number, Written
from extractors.base.errors import InputError, quoted
from extractors.kernels.einsum.spec import split_specs
from extractors.model.fingerprint import Value

MAX_VALUES = 10_000
MAX_KNOBS = 32

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Factor = Annotated[Number, Field(gt=1)]


class Range(Written):
    """Geometric, from `low` up to `high`; with `step`, arithmetic."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    synonyms = {"from": "low", "to": "high", "min": "low", "max": "high"}

    low: str = Field(serialization_alias="from")
    high: str = Field(serialization_alias="to")
    factor: Factor = 2
    step: str | None = None

    @staticmethod
    def in_text(text: str) -> "Range | None":
        """`1..8`, `1..81:x3` or `1..8:+1`."""
        parts = re.fullmatch(r"(.+?)\.\.(.+?)(?::([x*+]?)(.+))?", text)
        if not parts or "->" in text:  # an einsum's ellipsis is no range
            return None
        pace = {"step" if parts[3] == "+" else "factor": parts[4]}
        return Range.model_validate({"low": parts[1], "high": parts[2]} | pace)

    def numbers(self, names: Mapping[str, object]) -> list[float]:
        low, high = (units.parse_number(end, names) for end in (self.low, self.high))
        step = units.parse_number(self.step, names) if self.step else None
        if high < low or (low <= 0 if step is None else step <= 0):
            raise ValueError(
                f"the range {low:g}..{high:g} must rise, and from above zero unless it has a "
                "step, as in 0..8:+2"
            )
        steps = (high - low) / step if step else math.log(high / low, self.factor)
        if steps >= MAX_VALUES:
            raise ValueError(f"the range has more than the limit of {MAX_VALUES:,} values")
        turns = range(int(steps + 1e-4) + 1)
        return [low + n * step if step else _snapped(low * self.factor**n) for n in turns]


def _snapped(value: float) -> float:
    """Rounds to a power of two that is very near, as a factor such as 1.4142136 leaves it."""
    power = round(math.log2(value))
    return 2.0**power if abs(math.log2(value) - power) < 1e-4 else value


def _entry(value: Any) -> Any:
    """One item of a list. Text becomes a number only where that prints as it was written."""
    if isinstance(value, dict | Range):
        return Range.model_validate(value)
    if value is None or isinstance(value, list):
        raise ValueError("expected a value, a list of values, or {from: ..., to: ...}")
    text = str(value)
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?\d+\.\d+", text) and str(float(text)) == text:
        return float(text)
    return value if isinstance(value, Value) else text


Entries = Annotated[
    list[Annotated[Range | Value, BeforeValidator(_entry)]], BeforeValidator(documents.listed)
]


class Domain(Written):
    """A list of values and ranges; or else two ends, between which a search may try anything."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    synonyms = Range.synonyms

    values: Entries = []
    low: str | None = None
    high: str | None = None
    factor: Factor | None = None
    step: str | None = None
    # The rest matter only to a search.
    type: Literal["integer", "real", "categorical", "log", ""] = ""
    log: bool = False
    default: Annotated[Value, BeforeValidator(_entry)] | None = None
    env: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data if isinstance(data, cls) else {"values": documents.listed(data)}
        data = documents.lower_keys(data)
        return data | {"type": documents.lower(data.get("type") or "")}

    @model_validator(mode="after")
    def _has_values(self) -> "Domain":
        if not self.values and (self.low is None or self.high is None):
            raise ValueError("give a value, a list of values, or both ends of a range")
        if not self.values and (self.factor or self.step):
            self.values = [self.between_ends()]
        return self

    def between_ends(self) -> Range:
        return Range.model_validate(self.model_dump(include={*Range.model_fields}))

    def entries(self) -> list[Range | str]:
        """As a sweep takes them: it doubles from one end to the other."""
        given = self.values or [self.between_ends()]
        return [e if isinstance(e, Range) else Range.in_text(str(e)) or str(e) for e in given]


def parse_settings(settings: Sequence[str]) -> dict[str, list[str]]:
    """Reads settings of the form `knob=v1,v2`."""
    parsed: dict[str, list[str]] = {}
    for setting in settings:
        knob, equals, values = setting.partition("=")
        if not equals or not values.strip(" ,"):
            raise InputError(
                f"{argument('knobs')} {quoted(setting)}: expected knob=value, as in size=1MiB,1GiB."
            )
        knob = knob.strip().lower()
        items = split_specs(values) if knob == "spec" else re.split(r",(?![^(]*\))", values)
        parsed.setdefault(knob, []).extend(filter(None, map(str.strip, items)))
    return parsed
