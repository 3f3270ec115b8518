"""perfprint's public API, also importable as `perfprint`. Every other module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from extractors.base.errors import HostError, InputError, PartialResultError, PerfprintError
from extractors.base.version import __version__

if TYPE_CHECKING:
    from extractors.analysis.runs import Run, load_run
    from extractors.api.analysis import (
        build_report,
        compare,
        extract,
        extract_intervals,
        load,
        to_openmetrics,
    )
    from extractors.api.measure import cost_graph, record_run, run_doctor, run_sweep
    from extractors.api.predict import load_host, predict_speeds, prediction_report
    from extractors.api.tune import export_proxy, replay, tune_to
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

# Lightest first.
_HOMES = (
    "model.fingerprint",
    "api.analysis",
    "analysis.inputs",
    "api.predict",
    "api.measure",
    "fleet.dispatch",
    "api.tune",
)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
