"""The choices that every measurement has."""

from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from extractors.base import documents
from extractors.base.documents import Model, Size
from extractors.base.errors import choices, quoted
from extractors.base.units import format_size
from extractors.model.counters.simulation import LARGEST_LLC, SMALLEST_LLC, Simulator
from extractors.model.fingerprint import DeviceKind


def _one_of(kind: str, *known: str) -> BeforeValidator:
    def check(given: Any) -> Any:
        if (name := documents.lower(given)) not in known:
            raise ValueError(f"there is no {kind} {quoted(given)}. {choices(str(given), known)}")
        return name

    return BeforeValidator(check)


def _words(given: Any) -> list[str]:
    return [
        word for text in documents.listed(given) for word in str(text).split(",") if word.strip()
    ]


def _can_be_simulated(size: int) -> int:
    if not SMALLEST_LLC <= size <= LARGEST_LLC:
        raise ValueError(
            f"must be from {format_size(SMALLEST_LLC)} to {format_size(LARGEST_LLC)}, "
            f"not {format_size(size)}. Give a unit, as in 32MiB"
        )
    return size


class Settings(Model):
    counters: Annotated[str, _one_of("mode", "auto", "pmu", "simulate", "none")] = "auto"
    llc_size: Annotated[Size, AfterValidator(_can_be_simulated)] | None = None
    simulator: Annotated[Simulator, _one_of("simulator", *get_args(Simulator))] | None = None
    extra_passes: Annotated[
        list[Annotated[str, _one_of("pass", "llc", "l2", "tlb", "time")]], BeforeValidator(_words)
    ] = []
    device: Annotated[str, _one_of("device", "cpu", "cuda", "hip", "opencl")] = "cpu"
    gpu: Annotated[int, Field(ge=0, le=4095)] = 0
    seed: int = 0

    @property
    def device_kind(self) -> DeviceKind:
        return "cpu" if self.device == "cpu" else "gpu"
