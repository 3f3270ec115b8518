"""The kernels and their knobs, as configs/kernels.yaml describes them."""

import functools
import re
from collections.abc import Mapping
from typing import Literal

from extractors import documents, units
from extractors.documents import Model
from extractors.errors import choices, quoted
from extractors.kernels.einsum.spec import parse_pad, parse_spec
from extractors.paths import CONFIGS

Value = bool | int | float | str
DeviceKind = Literal["cpu", "gpu"]
AUTO = "auto"
_OUTER_EXTENT = "4"
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Knob(Model):
    help: str
    default: str
    type: Literal["size", "count", "real", "flag", "spec", "pad", ""] = ""
    words: list[str] = []
    least: float = 0
    most: float = 2**62
    multiple: int = 1
    split: bool = False
    when: str = ""  # a buffer exists only where this other knob is not zero

    def parse(self, text: str, names: Mapping[str, object]) -> Value:
        """Raises ValueError with a message for the user."""
        if self.type == "spec":
            return str(parse_spec(text))
        if self.type == "pad":
            return parse_pad(text, parse_spec(str(names["spec"])))
        word = text.strip().lower()
        for known in self.words:
            if known.lower() == word:
                return int(known) if known.isdigit() else known
        if self.type == "flag" and word in _FLAGS:
            return _FLAGS[word]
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
        if isinstance(value, bool):
            return "yes" if value else "no"
        if self.type == "size" and isinstance(value, int) and value >= 1024:
            return units.format_size(value)
        return f"{value:.3g}" if isinstance(value, float) else str(value)


class Kernel(Model):
    description: str
    knobs: dict[str, Knob]
    arrays: int = 0  # for the streaming kernels
    dependent: bool = False  # each load waits for the last, so its time is a latency
    without: list[str] = []  # common knobs that mean nothing to it
    axis: Knob | None = None  # stands for a knob for each letter of its spec

    def takes(self, knob: str) -> bool:
        return knob in self.knobs or bool(self.axis and re.fullmatch("[a-z]", knob))

    def knobs_given(self, params: Mapping[str, object]) -> dict[str, Knob]:
        """With an einsum's axes, once its spec is among the params."""
        if not self.axis or "spec" not in params:
            return self.knobs
        spec = parse_spec(str(params["spec"]))
        innermost = {axes[-1] for axes in spec.groups[1:] if axes}
        outer = self.axis.model_copy(update={"default": _OUTER_EXTENT})
        axes = {axis: self.axis if axis in innermost else outer for axis in spec.axes}
        return {"spec": self.knobs["spec"]} | axes | self.knobs


class _Catalog(Model):
    common: dict[str, Knob]
    kernels: dict[str, Kernel]
    gpu: dict[str, Kernel]


@functools.cache
def _catalog() -> _Catalog:
    catalog = documents.read(CONFIGS / "kernels.yaml").validate(_Catalog)
    for kernel in catalog.kernels.values():
        common = {name: knob for name, knob in catalog.common.items() if name not in kernel.without}
        kernel.knobs = common | kernel.knobs
    return catalog


def kernels(device: DeviceKind = "cpu") -> dict[str, Kernel]:
    """A CPU's each have the common knobs first."""
    return _catalog().gpu if device == "gpu" else _catalog().kernels


def kernel_name(name: str) -> str:
    known = kernels() | kernels("gpu")
    if (key := name.strip().lower()) not in known:
        raise ValueError(f"there is no kernel {quoted(name)}. {choices(name, known)}")
    return key
