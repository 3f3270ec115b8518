"""Sizes and durations as people write them."""

import functools
import math
import re
from collections.abc import Mapping

from extractors.base import formulas
from extractors.base.errors import choices, quoted

# A bare K, M or G is binary, as in sysfs and lscpu.
BYTE_UNITS = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}
TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}

_SIZE = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*([kmgt](?:i?b)?|b)\b", re.IGNORECASE)
_TIMES = re.compile(r"(?<=\d)\s*x\s*(?=l[123l])", re.IGNORECASE)


class DivisionByZeroError(ValueError):
    pass


@functools.lru_cache(maxsize=4096)
def expression(text: str) -> formulas.Formula:
    """A formula in which numbers may carry size units, as in `min(4*LLC, 1GiB)` or `4xLLC`."""
    text = _TIMES.sub("*", re.sub(r"^\s*(\d+),(\d{1,2})(?=\s*[a-zA-Z])", r"\1.\2", text))
    return formulas.parse(_SIZE.sub(lambda m: repr(float(m[1]) * BYTE_UNITS[m[2].lower()]), text))


def compute(text: str, names: Mapping[str, object]) -> object:
    """Raises ValueError with a message for the user. Names match in any letter case."""
    formula = expression(text)
    known = {name.lower(): value for name, value in names.items()} if formula.names else {}
    for name in formula.names:
        if name.lower() not in known:
            remedy = choices(name, names) if names else "Write a number, as in 64MiB."
            raise ValueError(f"{quoted(name)} is not known here. {remedy}")
    try:
        return formula.evaluate({name: known[name.lower()] for name in formula.names})
    except (ArithmeticError, TypeError) as error:
        kind = DivisionByZeroError if isinstance(error, ZeroDivisionError) else ValueError
        raise kind(f"cannot compute {quoted(text)}: {error}") from None


def parse_number(text: str, names: Mapping[str, object] | None = None) -> float:
    value = compute(text, names or {})
    try:
        if not isinstance(value, str) and math.isfinite(number := float(value)):  # type: ignore[arg-type]
            return number
    except OverflowError:
        pass
    raise ValueError(f"{quoted(text)} is not a finite number")


def parse_seconds(text: str) -> float:
    match = re.fullmatch(r"\s*(\d+[.,]?\d*|\.\d+)\s*(ns|us|ms|s|min|m|h)?\s*", text.lower())
    if not match:
        raise ValueError(f"{quoted(text)} is not a duration. Write it as 100ms, 2.5s or 5min")
    return float(match[1].replace(",", ".")) * TIME_UNITS[match[2] or "s"]


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{format_number(size)}{unit}"
        size /= 1024
    return f"{format_number(size)}TiB"


def format_number(value: float) -> str:
    """Three significant digits, with no exponent for everyday magnitudes."""
    return f"{value:.0f}" if 999 < abs(value) < 1e9 else f"{value:.3g}"


def format_duration(seconds: float) -> str:
    unit = next((unit for unit in ("s", "ms", "us") if seconds >= TIME_UNITS[unit]), "ns")
    return f"{format_number(seconds / TIME_UNITS[unit])}{unit}"
