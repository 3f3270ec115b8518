"""The command line. Commands import the library when they run, so that --help is quick."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from extractors.cli import doctor, extract, listing, match, record, sweep
from extractors.errors import PerfprintError
from extractors.version import __version__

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


def main() -> None:
    # OpenBLAS's idle threads spin for a while after numpy loads, on the CPUs being measured.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="perfprint")
    except (PerfprintError, OSError, MemoryError) as error:
        from extractors.report.terminal import note

        note(f"error: {str(error) or 'out of memory.'}", "red")
        sys.exit(getattr(error, "exit_status", PerfprintError.exit_status))
