"""The knobs that a search may turn, as a user describes them."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    StringConstraints,
    model_validator,
)

from extractors import documents, units
from extractors.documents import FormatNumber, Model
from extractors.errors import InputError, choices, quoted
from extractors.fingerprint import Params
from extractors.kernels.registry import kernel_name
from extractors.paths import shipped
from extractors.trace import Floats

MAX_KNOBS = 32
_SYNONYMS = {"min": "low", "max": "high", "from": "low", "to": "high", "choices": "values"}
_TYPES = {"int": "integer", "float": "real", "choice": "categorical", "logarithmic": "log"}
_DRAWS_FOR_A_CONSTRAINT = 4000


def _plain(value: Any) -> Any:
    """A choice that is a number is one in constraints too, and is passed on as it was written."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,17})", value):
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"-?\d+\.\d+", value) and str(float(value)) == value:
        return float(value)
    return value


def _amount(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return units.parse_number(value) if re.search(r"[a-zA-Z]$", value) else documents.number(value)


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    return units.parse_seconds(value) if isinstance(value, str) else value


Choice = Annotated[bool | int | float | str, BeforeValidator(_plain)]
Amount = Annotated[float, BeforeValidator(_amount), Field(ge=-1e15, le=1e15)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Knob(Model):
    type: Literal["integer", "real", "categorical"]
    log: bool = False
    low: Amount = 0
    high: Amount = 0
    values: Annotated[list[Choice], Field(max_length=1000)] = []
    default: Choice | None = None
    env: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            data = {"values": data if isinstance(data, list) else [data]}
        data = {_SYNONYMS.get(key, key): value for key, value in documents.lower_keys(data).items()}
        if isinstance(data.get("range"), list) and len(data["range"]) == 2:
            data["low"], data["high"] = data.pop("range")
        kind = str(data.get("type", "")).lower()
        kind = _TYPES.get(kind, kind)
        if kind in ("", "log"):
            ends = [str(data.get(end)) for end in ("low", "high")]
            is_whole = all(re.fullmatch(r"-?\d+\s*[a-zA-Z]*", end) for end in ends)
            data |= {"log": True} if kind else {}
            kind = "categorical" if "values" in data else "integer" if is_whole else "real"
        if kind != "categorical" and not data.keys() >= {"low", "high"}:
            raise ValueError("give low and high, or a list of values")
        return data | {"type": kind}

    @model_validator(mode="after")
    def _has_values(self) -> "Knob":
        if self.type == "integer":
            self.low, self.high = math.ceil(self.low), math.floor(self.high)
        if self.type == "categorical" and not self.values:
            raise ValueError("the list of values is empty")
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and must be above zero on a log scale")
        if self.default is not None and not self.values:
            self.default = float(_amount(self.default))
            if not self.low <= self.default <= self.high:
                raise ValueError("the default must be between low and high")
            self.default = round(self.default) if self.type == "integer" else self.default
        elif self.default is not None and self.default not in self.values:
            raise ValueError("the default must be one of the values")
        return self

    @property
    def is_ordered(self) -> bool:
        return not any(isinstance(value, str | bool) for value in self.values)

    @property
    def is_fixed(self) -> bool:
        return self.at(0) == self.at(1)

    def at(self, position: float) -> bool | int | float | str:
        """`position` is from 0 to 1."""
        if self.values:
            return self._sorted[min(int(position * len(self.values)), len(self.values) - 1)]
        low, high = self._stretched(self.low), self._stretched(self.high)
        value = low + position * (high - low)
        value = math.exp(value) - self._shift if self._is_curved else value
        value = min(max(value, self.low), self.high)
        return (
            round(value)
            if self.type == "integer"
            else min(max(float(f"{value:.5g}"), self.low), self.high)
        )

    def position(self, value: bool | int | float | str) -> float:
        if self.values:
            return (self._sorted.index(value) + 0.5) / len(self.values)
        low, high = self._stretched(self.low), self._stretched(self.high)
        return (self._stretched(float(value)) - low) / (high - low) if high > low else 0.5

    @property
    def _sorted(self) -> list[bool | int | float | str]:
        return sorted(self.values) if self.is_ordered else self.values

    @property
    def _is_curved(self) -> bool:
        """A count that starts at zero matters by its ratio too, once it is off zero."""
        return self.log or (self.type == "integer" and self.low == 0)

    @property
    def _shift(self) -> float:
        return 0 if self.log else 1 + self.high / 32

    def _stretched(self, value: float) -> float:
        return math.log(value + self._shift) if self._is_curved else value


class Space(Model):
    format: FormatNumber = documents.FORMAT
    # A built-in kernel, in place of a command.
    kernel: Annotated[str, AfterValidator(lambda name: name and kernel_name(name))] = ""
    knobs: Annotated[dict[Name, Knob], Field(max_length=MAX_KNOBS)] = {}
    constraints: Annotated[
        list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = []
    build: Annotated[list[str], BeforeValidator(_words)] = []
    result: str = ""  # a trace or JSON file that the command writes, or `stdout`
    timeout: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] = 600
    # Where the constraints and each knob were written, for messages.
    _origin: str = PrivateAttr("constraints")
    _origins: dict[str, str] = PrivateAttr(default_factory=dict)
    # For a kernel: what else its constraints may name, given the knobs' values.
    _names: Callable[[Params], Mapping[str, object]] | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        data = documents.lower_keys(data)
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    def origin(self, knob: str) -> str:
        return self._origins.get(knob.lower(), knob)

    def within(self, names: Callable[[Params], Mapping[str, object]]) -> "Space":
        copy = self.model_copy(deep=True)
        copy._names = names
        return copy

    def at(self, positions: Floats) -> Params:
        pairs = zip(self.knobs.items(), positions.tolist(), strict=True)
        return {name: knob.at(position) for (name, knob), position in pairs}

    def positions(self, params: Params) -> Floats:
        return np.array([knob.position(params[name]) for name, knob in self.knobs.items()])

    def allows(self, params: Params) -> bool:
        """Raises ValueError for a constraint that cannot be computed at all."""
        words = {
            str(v): v for knob in self.knobs.values() for v in knob.values if isinstance(v, str)
        }
        known = {**words, **(self._names(params) if self._names else {}), **params}
        for text in self.constraints:
            try:
                if not units.compute(text, known):
                    return False
            except ValueError as error:
                if "by zero" not in str(error):
                    raise
                return False
        return True

    def baseline(self) -> Params | None:
        """The defaults, or else the middle, or else any point that the constraints allow."""
        wanted = {n: k.at(0.5) if k.default is None else k.default for n, k in self.knobs.items()}
        draws = np.random.default_rng(0).uniform(
            -0.1, 1.1, (_DRAWS_FOR_A_CONSTRAINT, len(self.knobs))
        )
        if self.allows(wanted):
            return wanted
        return next(filter(self.allows, map(self.at, draws.clip(0, 1))), None)

    def check_constraints(self) -> None:
        try:
            if self.baseline() is None:
                shown = quoted(" and ".join(self.constraints), 120)
                raise InputError(
                    f"{self._origin}: no point meets {shown}. Loosen it, or widen the knobs."
                )
        except ValueError as error:
            raise InputError(f"{self._origin}: {error}") from None


def read(path: Path) -> Space:
    document = documents.read(path)
    space = document.validate(Space)
    if not space.knobs:
        raise InputError(f"{path}: the space is empty. List at least one knob under `knobs:`.")
    space._origin = document.where(("constraints",))
    space._origins = {name: document.where(("knobs", name)) for name in map(str.lower, space.knobs)}
    return space


def load(source: Path, settings: Mapping[str, list[str]]) -> Space:
    """A file or a built-in name. `settings` replace a knob's values, or add a knob."""
    if not source.is_file() and source.name == str(source) and not source.suffix:
        if source.name not in (builtin := shipped("spaces")):
            raise InputError(
                f"{quoted(source)} is neither a file nor a built-in space. "
                f"{choices(source.name, builtin)}"
            )
        source = builtin[source.name]
    space = read(source)
    spelling = {name.lower(): name for name in space.knobs}
    for name in settings.keys() - spelling if not space.kernel else ():
        raise InputError(
            f"--set: {source} has no knob {quoted(name)}. {choices(name, space.knobs)}"
        )
    for name, values in settings.items():
        given = documents.Document(f"--set {name}", {"values": [each.strip() for each in values]})
        old = space.knobs.get(name := spelling.get(name, name))
        space.knobs[name] = given.validate(Knob).model_copy(update={"env": old and old.env})
        space._origins[name.lower()] = "--set"
    if not space.kernel:
        space.check_constraints()
    return space
