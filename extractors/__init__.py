"""perfprint's public API, also importable as `perfprint`. Every other module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from extractors.base.errors import HostError, InputError, PartialResultError, PerfprintError
from extractors.base.version import __version__

if TYPE_CHECKING:
    from extractors.analysis.runs import Run, load_run
    from extractors.api import (
        build_report,
        compare,
        cost_graph,
        export_proxy,
        extract,
        extract_intervals,
        load,
        load_host,
        predict_speeds,
        prediction_report,
        record_run,
        replay,
        run_doctor,
        run_sweep,
        to_openmetrics,
        tune_to,
    )
    from extractors.fleet.dispatch import run_on_fleet
    from extractors.match.ranking import Comparison
    from extractors.model.fingerprint import Feature, Fingerprint
    from extractors.model.host_figures import HostFigures
    from extractors.predict.result import Predictions
    from extractors.record.job import RecordJob
    from extractors.report.document import Report
    from extractors.store.fits import Fit, load_fit
    from extractors.sweep.job import SweepJob

__all__ = [
    "Comparison",
    "Feature",
    "Fingerprint",
    "Fit",
    "HostError",
    "HostFigures",
    "InputError",
    "PartialResultError",
    "PerfprintError",
    "Predictions",
    "RecordJob",
    "Report",
    "Run",
    "SweepJob",
    "__version__",
    "build_report",
    "compare",
    "cost_graph",
    "export_proxy",
    "extract",
    "extract_intervals",
    "load",
    "load_fit",
    "load_host",
    "load_run",
    "predict_speeds",
    "prediction_report",
    "record_run",
    "replay",
    "run_doctor",
    "run_on_fleet",
    "run_sweep",
    "to_openmetrics",
    "tune_to",
]

# The other names are in extractors.api.
_MODULES = {
    "Comparison": "extractors.match.ranking",
    "Feature": "extractors.model.fingerprint",
    "Fingerprint": "extractors.model.fingerprint",
    "Fit": "extractors.store.fits",
    "HostFigures": "extractors.model.host_figures",
    "Predictions": "extractors.predict.result",
    "RecordJob": "extractors.record.job",
    "Report": "extractors.report.document",
    "Run": "extractors.analysis.runs",
    "SweepJob": "extractors.sweep.job",
    "load_fit": "extractors.store.fits",
    "load_run": "extractors.analysis.runs",
    "run_on_fleet": "extractors.fleet.dispatch",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "extractors.api")), name)


def __dir__() -> list[str]:
    return __all__
