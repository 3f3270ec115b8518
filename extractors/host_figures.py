"""What is known of a host's speed, from a sweep, another tool or a data sheet: the host file."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from extractors import documents, files
from extractors.conditions import arch_name
from extractors.display import Result
from extractors.documents import FormatNumber, Number, Texts, Written
from extractors.errors import quoted
from extractors.fingerprint import Curve
from extractors.units import format_number, format_size

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
FASTEST_DRAM_NS = 45  # a load that is quicker came from a cache
LEVELS = ("l1", "l2", "llc", "dram")
_CURVES = ("latency", "bandwidth", "loaded_latency")
_EXPORT_NOTE = """\
# A perfprint host file. Sizes are in bytes, and may be written as 32MiB.
# Where there is a `latency` curve, it decides how much each cache holds. To type in other
# cache sizes, remove it.
"""


def _quantity(low: float, high: float, unit: str, others: Mapping[str, float] = {}) -> Any:
    """A number between limits. It may be followed by its unit, or by one of the others."""
    factors = {"": 1, unit.lower(): 1, **others}

    def parse(given: Any) -> float:
        parts = re.fullmatch(r"\s*\$?([-+.,\d]+(?:e[-+]?\d+)?)\s*(.*?)\s*", str(given).lower())
        if not parts or parts[2] not in factors:
            raise ValueError(f"expected a number{unit and ' of '}{unit}, found {quoted(given)}")
        try:
            value = float(documents.number(parts[1])) * factors[parts[2]]
        except ValueError:
            raise ValueError(
                f"{quoted(given)} is not clear as a number. Write it as 1500 or 1.5"
            ) from None
        if not low <= value <= high:
            raise ValueError(f"{quoted(given)} is not between {low:g} and {high:g} {unit}".strip())
        return value

    return BeforeValidator(parse)


def _cache_size(low: int, high: int) -> Any:
    def parse(given: Any) -> int:
        if not low <= (size := round(documents.size(str(given)))) <= high:
            limits = f"{format_size(low)} and {format_size(high)}"
            raise ValueError(f"{quoted(given)} is not between {limits}. Give a unit, as in 2MiB")
        return int(size)

    return BeforeValidator(parse)


def _positive(curve: Curve) -> Curve:
    if not all(1e-3 <= value <= 1e6 and size <= 1e15 for size, value in curve.points):
        raise ValueError("each value must be between 0.001 and 1,000,000. Check the units")
    return curve


_Count = Annotated[int, Field(ge=1, le=4096)]
_Latency = Annotated[float, _quantity(0.1, 10_000, "ns", {"us": 1000})]
_Gbps = Annotated[
    float, _quantity(0.1, 100_000, "GB/s", {"mb/s": 1e-3, "tb/s": 1e3, "gib/s": GIB / 1e9})
]
_Curve = Annotated[Curve, AfterValidator(_positive)]


class HostFigures(Result, Written):
    """Every figure is optional. docs/hosts.md explains them."""

    synonyms = {
        "l1d_size": "l1_size",
        "l3_size": "llc_size",
        "l3_latency_ns": "llc_latency_ns",
        # As a what-if names them.
        "l2": "l2_size",
        "l3": "llc_size",
        "llc": "llc_size",
        "clock": "clock_ghz",
        "dram_latency": "dram_latency_ns",
        "dram_bandwidth": "dram_gbps",
    }

    format: FormatNumber = documents.FORMAT
    name: str = ""
    cpu: str | None = None
    arch: Annotated[str, AfterValidator(arch_name)] | None = None
    price_per_hour: Annotated[float, _quantity(1e-6, 1e6, "dollars")] | None = None
    watts: Annotated[float, _quantity(0.1, 1e6, "W", {"kw": 1000})] | None = None

    cores: _Count | None = None
    cpus: _Count | None = None  # logical ones, where the cores are not known
    cores_per_llc: _Count | None = None
    clock_ghz: Annotated[float, _quantity(0.05, 50, "GHz", {"mhz": 1e-3})] | None = None
    issue_width: Annotated[float, _quantity(0.1, 32, "instructions")] | None = None
    core_speed: Annotated[float, _quantity(1e-9, 1e12, "points")] | None = None
    branch_miss_ns: _Latency | None = None

    l1_size: Annotated[int, _cache_size(4 * KIB, MIB)] | None = None
    l1_latency_ns: _Latency | None = None
    l2_size: Annotated[int, _cache_size(32 * KIB, GIB)] | None = None
    l2_latency_ns: _Latency | None = None
    llc_size: Annotated[int, _cache_size(64 * KIB, 64 * GIB)] | None = None
    llc_latency_ns: _Latency | None = None
    llc_beside_stream: Annotated[float, _quantity(0.01, 1, "", {"%": 0.01})] | None = None
    dram_latency_ns: _Latency | None = None
    dram_gbps: _Gbps | None = None
    dram_thread_gbps: _Gbps | None = None

    tlb_entries: Annotated[int, Field(ge=16, le=1 << 20)] | None = None
    tlb_miss_ns: Annotated[float, _quantity(0, 10_000, "ns")] | None = None
    pages: Annotated[Literal["small", "huge"], BeforeValidator(documents.lower)] | None = None

    latency: _Curve | None = None  # ns against bytes
    bandwidth: _Curve | None = None  # GB/s against threads
    loaded_latency: _Curve | None = None  # ns against GB/s
    uncertainty: dict[str, Annotated[Number, Field(ge=0, le=10)]] = {}  # as a share of each figure
    notes: Texts = []

    @model_validator(mode="after")
    def _is_consistent(self) -> "HostFigures":
        for kind in ("size", "latency_ns"):
            names = [f"{level}_{kind}" for level in LEVELS]
            given = [(name, value) for name in names if (value := getattr(self, name, None))]
            for (inner, near), (outer, far) in pairwise(given):
                # An LLC that only holds what the L2 evicts may be the smaller of the two.
                if near > far and outer != "llc_size":
                    raise ValueError(f"{inner} is above {outer}. Check the two, and their units")
        if self.latency and self.latency.points[-1][0] < 4 * KIB:
            raise ValueError("the sizes in `latency` are in bytes. Give each a unit, as in 32KiB")
        return self

    @property
    def figures(self) -> dict[str, Any]:
        """Those that it has, apart from its curves."""
        rest = {"format", "name", "uncertainty", "notes", *_CURVES}
        return self.model_dump(exclude_none=True, exclude=rest)

    @property
    def curves(self) -> dict[str, Curve]:
        return {name: curve for name in _CURVES if (curve := getattr(self, name))}

    def to_dict(self) -> dict[str, Any]:
        curves = {name: curve.to_dict() for name, curve in self.curves.items()}
        doubts = self.model_dump(include={"uncertainty", "notes"}, exclude_defaults=True)
        return {"format": self.format, "name": self.name} | self.figures | curves | doubts

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"figure": name, "value": value, "uncertainty": self.uncertainty.get(name)}
            for name, value in self.figures.items()
        ]

    def _headline(self) -> str:
        shown = (f"{name}={figure_text(name, value)}" for name, value in self.figures.items())
        return f"{self.name}: {', '.join(shown)}"

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        files.create(Path(path), _EXPORT_NOTE + documents.dump(self.to_dict()), overwrite)


def figure_text(name: str, value: str | float) -> str:
    if isinstance(value, str):
        return value
    return format_size(value) if name.endswith("_size") else format_number(value)


def merged(sources: Iterable[HostFigures]) -> dict[str, Any]:
    """Descriptions of one host, still to be validated. A later figure replaces an earlier."""
    found: dict[str, Any] = {"uncertainty": {}, "notes": []}
    for each in sources:
        kept = {
            key: value for key, value in found["uncertainty"].items() if key not in each.figures
        }
        found |= each.figures | each.curves
        found["uncertainty"] = kept | each.uncertainty
        found["notes"] += each.notes
        found.setdefault("name", each.name)
    return found


def rounded(value: float) -> float:
    """To the digits that a timing has, so that a host file is easy to read."""
    return float(f"{value:.4g}")


def timed_curve(points: Mapping[Any, float]) -> dict[str, Any]:
    return {"source": "timed", "points": [(x, rounded(y)) for x, y in points.items()]}
