"""The command line. Commands import the library when they run, so that --help is quick."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from extractors.base.caller import called_by
from extractors.base.errors import PerfprintError
from extractors.base.version import __version__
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
from extractors.cli.caller import CommandLine, shown_words
from extractors.cli.typed import StrictCommand

_READER_HAS_GONE = 141  # as a shell reports SIGPIPE
_OWN_FAULT = 70
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("sweep", cls=StrictCommand)(sweep.sweep)
app.command("extract", cls=StrictCommand)(extract.extract)
app.command("match", cls=StrictCommand)(match.match)
app.command("record", cls=StrictCommand, context_settings=record.SETTINGS)(record.record)
app.command("tune", cls=StrictCommand, context_settings=record.SETTINGS)(tune.tune)
app.command("replay", cls=StrictCommand)(replay.replay)
app.command("predict", cls=StrictCommand)(predict.predict)
app.command("host", cls=StrictCommand)(predict.host)
app.command("report", cls=StrictCommand)(report.report)
app.command("graph", cls=StrictCommand)(graph.graph)
app.command("doctor", cls=StrictCommand)(doctor.doctor)
app.command("list", cls=StrictCommand)(listing.list_builtins)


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
    """Measure hosts and services, and say how a service will run on other hardware.

    Start with `perfprint doctor`, which says what this host can measure.
    """
    # OpenBLAS's threads would spin on the CPUs being measured. It reads this as numpy loads; a
    # recorded command must not inherit it.
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        importlib.import_module("numpy")
        del os.environ[_BLAS_THREADS]


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a signal's KeyboardInterrupt if it falls inside some object's finaliser."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    # Importing makes many objects and no garbage, and collecting them is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for each in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has one
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run(sys.argv)
    finally:  # or Python would try again to write what could not be written, and exit with 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def run(words: list[str]) -> None:
    """Ends by raising SystemExit."""
    try:
        with called_by(CommandLine(shown_words(app, words))):
            _invoke(words[1:])
    except BrokenPipeError:
        sys.exit(_READER_HAS_GONE)
    except (PerfprintError, OSError, MemoryError) as error:
        from extractors.base import files
        from extractors.report.terminal import note

        text = files.explained(error) if isinstance(error, OSError) else str(error)
        with suppress(OSError):
            note(f"error: {text or 'out of memory.'}", "red")
        sys.exit(getattr(error, "exit_status", PerfprintError.exit_status))
    except Exception:  # Python's own status would be 1, which a script takes for a failed check
        traceback.print_exc()
        sys.exit(_OWN_FAULT)


def _invoke(arguments: list[str]) -> None:
    try:
        app(arguments, prog_name="perfprint")
    except SystemExit as ending:
        # Typer and Rich answer a closed pipe with status 1, which here means a failed check.
        cause = ending.__context__
        while isinstance(cause, SystemExit):
            cause = cause.__context__
        if isinstance(cause, BrokenPipeError):
            raise cause from None
        sys.stdout.flush()
        raise
