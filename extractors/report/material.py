"""What a report is made from: a sweep, a recording or fingerprint, or a fit."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from extractors import inputs as references
from extractors import readers
from extractors.errors import InputError, choices, quoted
from extractors.features import extraction, recordings, summary
from extractors.features.extraction import Options
from extractors.features.fleets import Fleet, is_fleet, load_fleet
from extractors.features.runs import Run, load_run
from extractors.fingerprint import Fingerprint
from extractors.host import Host
from extractors.inputs import Loadable
from extractors.readers import numbers
from extractors.store import folder as store
from extractors.store.fits import Fit, load_fit
from extractors.trace import Trace


@dataclass
class Material:
    name: str
    workloads: list[Fingerprint]
    run: Run | None = None
    trace: Trace | None = None
    fit: Fit | None = None
    fleet: Fleet | None = None
    path: Path | None = None
    host: Host | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def ceilings(self) -> dict[str, float]:
        """Measured peaks, by the names of a sweep's host features."""
        if self.run:
            return {
                name: each.value for name, each in self.run.features.items() if "_peak_" in name
            }
        given = getattr(self.workloads[0], "ceilings", None)
        pairs = given.items() if isinstance(given, dict) else ()
        figures = {name: numbers.cell(str(value)) for name, value in pairs}
        return {name: value for name, value in figures.items() if value > 0}


def gather(given: Loadable, kernel: str = "", scope: str = "") -> Material:
    if isinstance(given, Fingerprint):
        return Material(given.name, [given], warnings=given.warnings)
    path = given.path if isinstance(given, Run) else Path(given)
    manifest = store.read_manifest(path) if store.is_run(path) else None
    name = path.absolute().name
    if path.is_dir() and not manifest and (path / store.TRACE).exists():
        raise InputError(f"{path}: damaged: it has no {store.MANIFEST}. Restore it from a copy.")
    if is_fleet(path):
        fleet = load_fleet(path, Options())
        kept = [each for each in fleet.workloads if each.kernel == kernel]
        if kernel and not kept:
            raise InputError(f"{path} has no point of {quoted(kernel)}. Leave out --kernel.")
        return Material(name, kept if kernel else fleet.workloads, fleet=fleet)
    if manifest and manifest.kind == "sweep":
        run = load_run(path)
        if not (points := [each for each in run.points if not kernel or each.kernel == kernel]):
            had = dict.fromkeys(each.kernel for each in run.points)
            of = f" of {quoted(kernel)}" * bool(kernel)
            raise InputError(f"{path} has no point{of}. {choices(kernel, had)}")
        return Material(name, points, run=run, host=manifest.host, warnings=run.warnings)
    if manifest and manifest.kind == "tune":
        fit = load_fit(path)
        return Material(
            name, [fit.fingerprint], fit=fit, path=path, host=manifest.host, warnings=fit.warnings
        )
    if not (
        manifest
        or readers.is_workload(path)
        or (path.is_file() and not references.is_fingerprint(path))
    ):
        found = references.load(given, Options())
        return Material(
            found[0].name if len(found) == 1 else name, found, warnings=found[0].warnings
        )

    trace = _filtered(
        recordings.read(path, manifest) if manifest else readers.read(path), kernel, scope, path
    )
    whole = extraction.from_trace(trace, " ".join(filter(None, [name, scope])), Options())
    whole = recordings.annotate(whole, manifest) if manifest else whole
    host = manifest.host if manifest else None
    return Material(
        whole.name, whole.points or [whole], trace=trace, host=host, warnings=whole.warnings
    )


def _filtered(trace: Trace, kernel: str, scope: str, path: Path) -> Trace:
    if kernel and trace.notes.points_are in ("kernel", "point"):
        if not (wanted := [n for n, label in enumerate(trace.points) if kernel in label]):
            raise InputError(
                f"{path} has no kernel {quoted(kernel)}. {choices(kernel, trace.points)}"
            )
        trace = trace.windows(np.isin(trace.point, wanted))
    if not scope:
        return trace
    parts = trace.by_point()
    for kind in extraction.SCOPES:
        parts |= summary.split(trace, kind)
    if scope not in parts:
        raise InputError(f"{path} has no scope {quoted(scope)}. {choices(scope, parts)}")
    return parts[scope]
