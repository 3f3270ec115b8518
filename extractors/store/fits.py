"""The outcome of a search, as its folder keeps it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from extractors import documents
from extractors.documents import FormatNumber
from extractors.errors import InputError
from extractors.fingerprint import Fingerprint, Params
from extractors.sources.valgrind import Geometry
from extractors.store import folder as store
from extractors.units import format_size

SIMULATED_CAVEAT = "A simulated fit says nothing of IPC or timing."


class Baseline(BaseModel):
    """Where a search for a maximum began, as measured beside its winner."""

    params: Params
    value: float
    gain: float | None  # the winner over it, less one
    beaten: bool


class Fit(BaseModel):
    format: FormatNumber = documents.FORMAT
    params: Params
    converged: bool
    evaluations: int
    features: dict[str, dict[str, Any]]
    outcome: str  # converged, unreachable, out of budget, not converged, or maximized
    baseline: Baseline | None = None
    limits: list[str] = []
    unmeasured: dict[str, str] = {}
    sensitivity: dict[str, dict[str, float]] = {}
    kernel: str = ""
    command: list[str] = []
    source: str
    hardware: str
    device: str = "cpu"
    geometry: Geometry | None
    llc_bytes: int
    target: Fingerprint | None = None
    fingerprint: Fingerprint
    warnings: list[str] = []

    def to_dict(self) -> dict[str, Any]:
        nested = {
            "target": self.target and self.target.to_dict(),
            "fingerprint": self.fingerprint.to_dict(),
        }
        return self.model_dump(mode="json", exclude=set(nested)) | nested

    def provenance(self) -> str:
        caveat = f" {SIMULATED_CAVEAT}" if "simulated" in self.source else ""
        where = (
            f"on {self.hardware}. Caches: {self.geometry or f'L2 {format_size(self.llc_bytes)}'}"
        )
        return f"Fitted on {self.source} features, {where}.{caveat}"


def load_fit(path: Path | str) -> Fit:
    path = Path(path)
    manifest = store.read_manifest(path)
    if manifest.kind != "tune":
        raise InputError(f"{path} holds a {manifest.kind} run, not the result of tune.")
    if not manifest.complete:
        raise InputError(f"{path}: the search did not finish. Continue it with tune --resume.")
    return store.read_json(path / store.FEATURES).validate(Fit)
