"""perfprint report"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common
from extractors.errors import InputError


class Per(str, Enum):
    second = "second"
    cycle = "cycle"
    ki = "ki"


class PlotFormat(str, Enum):
    svg = "svg"
    png = "png"


def report(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...", help="Runs, traces or fingerprints. The first is the baseline."
        ),
    ],
    against: common.Against = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.html", help="[default: print it]")
    ] = None,
    kernel: Annotated[str, typer.Option(help="Only this kernel's points or launches.")] = "",
    scope: Annotated[
        str, typer.Option(help="Only this socket, CPU, cgroup or run, as in S0.")
    ] = "",
    per: Annotated[Per, typer.Option(help="What counts are divided by.")] = Per.second,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save the plots.")] = None,
    plot_format: Annotated[PlotFormat, typer.Option()] = PlotFormat.svg,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if a later run is worse.")] = False,
    threshold: Annotated[str, typer.Option(help="The least change that counts.")] = "5%",
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Speed of light, hierarchy, memory chart, roofline, match and comparison."""
    from extractors import documents, files
    from extractors.api.analysis import build_report
    from extractors.readers import numbers
    from extractors.report import terminal

    least = numbers.cell(threshold.rstrip("%").replace(",", ".")) / (100 if "%" in threshold else 1)
    if not 0 <= least < 1:
        raise InputError("--threshold: write it as 5% or 0.05.")
    common.check_outputs(force, output)
    built = build_report(
        runs, against or (), kernel=kernel, scope=scope, per=per.value, threshold=least
    )
    if check and not built.compared:
        raise InputError("--check needs a second run with points or features in common.")
    if plots:
        built.save_plots(plots, plot_format.value, force)
    if output:
        files.create(output, built.to_html(), force)
        terminal.note(f"Wrote {output}")
    if as_json:
        common.print_json({"format": documents.FORMAT} | built.to_dict())
    else:
        for sentence in built.summary:
            terminal.say(sentence)
        for section in [] if output else built.sections:
            terminal.show_section(section)
    if check and built.regressions:
        terminal.note(
            f"Check failed: {len(built.regressions)} regressions, such as {built.regressions[0]}.",
            "red",
        )
        raise typer.Exit(1)
