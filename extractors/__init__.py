"""perfprint's public API. Every other module is private, and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from extractors.errors import HostError, InputError, PerfprintError
from extractors.version import __version__

if TYPE_CHECKING:
    from extractors.api import build_report, compare, extract, load, record_run, run_sweep, tune_to
    from extractors.features.runs import Run, load_run
    from extractors.fingerprint import Feature, Fingerprint
    from extractors.match.ranking import Comparison
    from extractors.report.document import Report
    from extractors.store.fits import Fit, load_fit

__all__ = [
    "Comparison",
    "Feature",
    "Fingerprint",
    "Fit",
    "HostError",
    "InputError",
    "PerfprintError",
    "Report",
    "Run",
    "__version__",
    "build_report",
    "compare",
    "extract",
    "load",
    "load_fit",
    "load_run",
    "record_run",
    "run_sweep",
    "tune_to",
]

_HOMES = ("api", "fingerprint", "store.fits")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
