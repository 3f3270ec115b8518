"""The command line. Commands import the library when they run, so that --help is quick."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from typing import Annotated

import typer

from extractors.caller import called_by
from extractors.cli import (
    doctor,
    extract,
    graph,
    listing,
    match,
    predict,
    record,
    replay,
    report,
    sweep,
    tune,
)
from extractors.cli.caller import CommandLine
from extractors.errors import PerfprintError
from extractors.version import __version__

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("sweep")(sweep.sweep)
app.command("extract")(extract.extract)
app.command("match")(match.match)
app.command("record", context_settings=record.SETTINGS)(record.record)
app.command("tune", context_settings=record.SETTINGS)(tune.tune)
app.command("replay")(replay.replay)
app.command("predict")(predict.predict)
app.command("host")(predict.host)
app.command("report")(report.report)
app.command("graph")(graph.graph)
app.command("doctor")(doctor.doctor)
app.command("list")(listing.list_builtins)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"perfprint {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure a host, reduce counter traces to features, and match them against production."""
    # OpenBLAS's threads would spin on the CPUs being measured. It reads this as numpy loads; a
    # recorded command must not inherit it.
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        importlib.import_module("numpy")
        del os.environ[_BLAS_THREADS]


def main() -> None:
    # Importing makes many objects and no garbage, and collecting them is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run(sys.argv)


def run(words: list[str]) -> None:
    """Ends by raising SystemExit."""
    try:
        with called_by(CommandLine(words)):
            app(words[1:], prog_name="perfprint")
    except (PerfprintError, OSError, MemoryError) as error:
        from extractors.report.terminal import note

        note(f"error: {str(error) or 'out of memory.'}", "red")
        sys.exit(getattr(error, "exit_status", PerfprintError.exit_status))
