"""The commands. Each is the function `main` in the module of its name."""

from importlib import import_module
from typing import Annotated, Any

import typer

from extractors.base.version import __version__

HELP = {
    "sweep": "Measure this host's caches and memory with microbenchmarks.",
    "extract": "Read the output of perf stat, DCGM or another tool.\n\n"
    "It gives the features, which together are a fingerprint. "
    "The format is found from the content.",
    "match": "Say how alike two workloads are, feature by feature.\n\n"
    "Of several subjects or references, the nearest pairs come first.",
    "record": "Measure a command, a process, a container or the whole host.",
    "tune": "Find the settings that make a benchmark match production.\n\n"
    "The benchmark is a built-in proxy, a kernel of yours, or your own command.",
    "replay": "Run a proxy that tune has fitted, here or on another host.",
    "predict": "Estimate a workload's speed on other hosts.\n\n"
    "It also says what more cache, bandwidth or cores would buy.",
    "host": "Merge a host's measurements into a file for predict.",
    "report": "Explain a run or compare runs, here or as an HTML page.",
    "graph": "Say what limits each operation of an ML model on a host.",
    "doctor": "Say what this host can measure, and how to get the rest.",
    "list": "List the built-in fingerprints, sweeps, kernels and features.",
}
END_WITH_A_COMMAND = ("record", "tune")  # of the user's, whose flags are not ours


def group(wanted: str) -> Any:
    """Click's group of all commands. Only the wanted one is imported, and has its flags."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, text in HELP.items():
        if name == wanted:
            from extractors.cli.flags import StrictCommand, with_flags

            module = "listing" if name == "list" else name  # or it would hide the built-in
            function = with_flags(import_module(f"extractors.cli.{module}").main)
            settings = {"allow_interspersed_args": name not in END_WITH_A_COMMAND}
            app.command(name, help=text, cls=StrictCommand, context_settings=settings)(function)
        else:
            app.command(name, help=text)(lambda: None)
    return typer.main.get_command(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"perfprint {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure hosts and services, and say how a service will run on other hardware.

    Start with `perfprint doctor`, which says what this host can measure.
    """
