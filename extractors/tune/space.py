"""A space as a search sees it: each knob's values, laid out along a line from 0 to 1."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from extractors.base import documents, units
from extractors.base.errors import InputError, quoted, sentence
from extractors.kernels.knobs import Knob
from extractors.kernels.space import Space
from extractors.kernels.values import Domain, Range
from extractors.model.fingerprint import Params, Value
from extractors.model.trace import Floats

MAX_CHOICES = 1000
_LARGEST = 1e15  # a float holds every whole number up to this
_DRAWS_FOR_A_CONSTRAINT = 4000  # if none of so many random points meets it, it is refused

Names = Mapping[str, object]


def _amount(given: Value, names: Names) -> float:
    try:
        amount = float(documents.number(given))
    except ValueError:
        amount = units.parse_number(str(given), names)
    if not abs(amount) <= _LARGEST:
        raise ValueError(f"{quoted(given)} is past the limit of {_LARGEST:g}")
    return amount


def _looks_whole(*texts: str | None) -> bool:
    return all(re.fullmatch(r"-?\d+\s*[a-zA-Z]*", text) for text in texts if text)


def _spelt_out(entry: Range | Value, names: Names, knob: Knob | None) -> list[Value]:
    span = Range.in_text(entry) if isinstance(entry, str) else entry
    if not isinstance(span, Range):
        return [entry] if not isinstance(entry, Range) else []
    if knob:
        return knob.values_in(span, names)
    if isinstance(entry, str) and not names:
        try:
            units.parse_number(span.low), units.parse_number(span.high)
        except ValueError:
            return [entry]  # a command's own text, such as ../../data
    is_whole = not re.search(r"\d[.,]\d", f"{span.low} {span.high} {span.step}")
    return [
        round(number) if is_whole else float(f"{number:.10g}") for number in span.numbers(names)
    ]


@dataclass
class Dimension:
    """The values that a search may give one knob."""

    values: list[Value] = field(default_factory=list)  # none, for anything from `low` to `high`
    low: float = 0
    high: float = 0
    multiple: int = 0  # of which every value is one; zero for real numbers
    log: bool = False
    default: Value | None = None

    @staticmethod
    def of(domain: Domain, names: Names, knob: Knob | None) -> "Dimension":
        """Raises ValueError with a message for the user."""
        if domain.values:
            values = [value for entry in domain.values for value in _spelt_out(entry, names, knob)]
            if len(values) > MAX_CHOICES:
                raise ValueError(
                    f"more than the limit of {MAX_CHOICES:,} values. Give only two ends"
                )
            if domain.default is not None and domain.default not in values:
                raise ValueError("the default must be one of the values")
            return Dimension([*dict.fromkeys(values)], default=domain.default)
        low, high = (_amount(end or 0, names) for end in (domain.low, domain.high))
        log, multiple = domain.log or domain.type == "log", 0
        is_whole = _looks_whole(domain.low, domain.high) or (knob and knob.type != "real")
        if domain.type == "integer" or (is_whole and domain.type != "real"):
            multiple = knob.multiple if knob else 1
            low, high = math.ceil(low / multiple) * multiple, math.floor(high / multiple) * multiple
        if low > high or (log and low <= 0):
            raise ValueError("low must not be above high, and must be above zero on a log scale")
        if domain.default is None:
            return Dimension([], low, high, multiple, log)
        if not low <= (default := _amount(domain.default, names)) <= high:
            raise ValueError("the default must be between low and high")
        return Dimension([], low, high, multiple, log, round(default) if multiple else default)

    @property
    def is_ordered(self) -> bool:
        return not any(isinstance(value, str | bool) for value in self.values)

    @property
    def is_fixed(self) -> bool:
        return self.at(0) == self.at(1)

    def offers(self, value: Value) -> bool:
        if self.values:
            return value in self.values
        return isinstance(value, int | float) and self.low <= value <= self.high

    def at(self, position: float) -> Value:
        if self.values:
            return self._sorted[min(int(position * len(self.values)), len(self.values) - 1)]
        low, high = self._stretched(self.low), self._stretched(self.high)
        value = low + position * (high - low)
        value = math.exp(value) - self._shift if self._is_curved else value
        value = min(max(value if self.multiple else float(f"{value:.5g}"), self.low), self.high)
        return round(value / self.multiple) * self.multiple if self.multiple else value

    def position(self, value: Value) -> float:
        if self.values:
            return (self._sorted.index(value) + 0.5) / len(self.values)
        low, high = self._stretched(self.low), self._stretched(self.high)
        return (self._stretched(float(value)) - low) / (high - low) if high > low else 0.5

    @property
    def _sorted(self) -> list[Value]:
        return sorted(self.values) if self.is_ordered else self.values

    @property
    def _is_curved(self) -> bool:
        """A count that starts at zero matters by its ratio too, once it is off zero."""
        return self.log or bool(self.multiple and self.low == 0)

    @property
    def _shift(self) -> float:
        return 0 if self.log else 1 + self.high / 32

    def _stretched(self, value: float) -> float:
        return math.log(value + self._shift) if self._is_curved else value


class SearchSpace:
    def __init__(
        self, written: Space, names: Names | None = None, known: Mapping[str, Knob] | None = None
    ) -> None:
        """For a kernel, `names` are the host's sizes and `known` its knobs."""
        self.written = written
        self.knobs: dict[str, Dimension] = {}
        # What a constraint may name, given the knobs' values.
        self.constraint_names: Callable[[Params], Names] = dict
        for name, domain in written.knobs.items():
            knob = known.get(name.lower()) if known else None
            try:
                self.knobs[name] = Dimension.of(domain, names or {}, knob)
            except ValueError as error:
                raise InputError(sentence(f"{written.origin(name)}: {name}: {error}")) from None

    def at(self, positions: Floats) -> Params:
        pairs = zip(self.knobs.items(), positions.tolist(), strict=True)
        return {name: knob.at(position) for (name, knob), position in pairs}

    def positions(self, params: Params) -> Floats:
        return np.array([knob.position(params[name]) for name, knob in self.knobs.items()])

    def allows(self, params: Params) -> bool:
        """Raises ValueError for a constraint that cannot be computed at all."""
        if not self.written.constraints:
            return True
        words = {v: v for knob in self.knobs.values() for v in knob.values if isinstance(v, str)}
        known = {**words, **self.constraint_names(params)}
        with suppress(units.DivisionByZeroError):
            return all(units.compute(text, known) for text in self.written.constraints)
        return False

    def baseline(self) -> Params | None:
        """The defaults, or else the middle, or else any point that the constraints allow."""
        wanted = {n: k.at(0.5) if k.default is None else k.default for n, k in self.knobs.items()}
        if self.allows(wanted):
            return wanted
        draws = np.random.default_rng(0).uniform(-0.1, 1.1, (_DRAWS_FOR_A_CONSTRAINT, len(wanted)))
        return next(filter(self.allows, map(self.at, draws.clip(0, 1))), None)

    def checked(self) -> "SearchSpace":
        origin = self.written.origin("constraints")
        try:
            if self.baseline() is None:
                shown = quoted(" and ".join(self.written.constraints), 120)
                raise InputError(
                    f"{origin}: no point meets {shown}. Loosen it, or widen the knobs."
                )
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from None
        return self
