"""A knob as a kernel declares it: its type, its limits and its default."""

import zlib
from collections.abc import Mapping
from typing import Literal

from extractors.base import units
from extractors.base.documents import Texts, Written
from extractors.base.errors import quoted
from extractors.kernels import regions
from extractors.kernels.einsum.spec import parse_pad, parse_spec
from extractors.kernels.values import Range
from extractors.model.fingerprint import Value

AUTO = "auto"  # a word that leaves the choice to a trial
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class Knob(Written):
    help: str
    default: str
    type: Literal["size", "count", "real", "flag", "spec", "pad", "regions", ""] = ""
    words: Texts = []
    least: float = 0
    most: float = 2**62
    multiple: int = 1
    split: bool = False
    when: str = ""  # a buffer exists only where this other knob is not zero
    always_named: bool = False  # in a point's label, even at its default
    follows_host: bool = False  # its default does, so two hosts' points pair up across it
    tries: Texts = []  # what a trial tries in place of `auto`, if not the other words

    def values_in(self, entry: Range | str, names: Mapping[str, object]) -> list[Value]:
        if isinstance(entry, str):
            return [self.parse(entry, names)]
        numbers = entry.numbers(names)
        if self.type == "real":
            return [self.parse(f"{number:.10g}", names) for number in numbers]
        return [self.parse(str(round(n / self.multiple) * self.multiple), names) for n in numbers]

    def parse(self, text: str, names: Mapping[str, object]) -> Value:
        """Raises ValueError with a message for the user."""
        if self.type == "spec":
            return str(parse_spec(text))
        if self.type == "pad":
            return parse_pad(text, parse_spec(str(names["spec"])))
        if self.type == "regions":
            return regions.text_of(regions.parse(text))
        word = text.strip().lower()
        for known in self.words:
            if known.lower() == word:
                return int(known) if known.isdigit() else known
        if self.type == "flag" and word in _YES + _NO:
            return word in _YES
        if self.type in ("flag", ""):
            allowed = [*self.words, *(["yes", "no"] if self.type else [])]
            raise ValueError(f"{quoted(text)} is not one of {', '.join(allowed)}")
        number = units.parse_number(text, names)
        if self.type == "count" and not number.is_integer() and not units.expression(text).names:
            raise ValueError(f"{quoted(text)} is not a whole number")
        return self.checked(number if self.type == "real" else int(number))

    def checked(self, number: float) -> float:
        if number < self.least:
            raise ValueError(f"must be at least {self.least:.10g}, not {number}")
        if number > self.most:
            raise ValueError(f"must be at most {self.most:.10g}, not {number}")
        if self.multiple > 1 and number % self.multiple:
            nearest = max(round(number / self.multiple), 1) * self.multiple
            raise ValueError(
                f"must be a multiple of {self.multiple}, such as {nearest}, not {number}"
            )
        return number

    def show(self, value: Value) -> str:
        if self.type == "regions" and (count := len(regions.parse(str(value)))) > 2:
            return f"{count}#{zlib.crc32(str(value).encode()):08x}"  # told apart, in a label's room
        if isinstance(value, bool):
            return "yes" if value else "no"
        if self.type == "size" and isinstance(value, int) and value >= 1024:
            return units.format_size(value)
        if isinstance(value, float):
            return f"{value:.0f}" if 1000 <= value < 1e9 else f"{value:.3g}"
        return str(value)
