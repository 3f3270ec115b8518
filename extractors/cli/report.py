"""perfprint report"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from extractors.base.errors import InputError, plural
from extractors.cli import common, typed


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
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE.html", help="Write a page. [default: print it]"
        ),
    ] = None,
    kernel: Annotated[str, typer.Option(help="Only this kernel's points or launches.")] = "",
    scope: Annotated[
        str, typer.Option(help="Only this socket, CPU, cgroup or run, as in S0.")
    ] = "",
    per: Annotated[
        Per, typer.Option(help="Show raw counts per second, cycle or 1,000 instructions.")
    ] = Per.second,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save the plots.")] = None,
    plot_format: Annotated[PlotFormat, typer.Option()] = PlotFormat.svg,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if a later run is worse, 2 if unsure.")
    ] = False,
    threshold: Annotated[str, typer.Option(help="Smaller changes are taken for noise.")] = "5%",
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Compare the runs only on these.")
    ] = None,
    worse: Annotated[
        list[str] | None,
        typer.Option(metavar="FEATURE=higher|lower", help="Which way is a regression."),
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it for a pull request.")
    ] = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Explain a run or compare runs, here or as an HTML page."""
    from extractors.analysis import outputs
    from extractors.api.analysis import build_report
    from extractors.base import documents
    from extractors.readers import numbers
    from extractors.report import document, terminal

    least = numbers.cell(threshold.rstrip("%").replace(",", ".")) / (100 if "%" in threshold else 1)
    if not 0 <= least < 1:
        raise InputError("--threshold: write it as 5% or 0.05.")
    common.check_outputs(force, output, markdown)
    if plots:
        outputs.check_distinct([output, markdown, plots])
        outputs.check_folder(plots)
    else:
        typed.refuse("without --plots", "--plot-format")
    built = build_report(
        runs,
        against or (),
        kernel=kernel,
        scope=scope,
        per=per.value,
        threshold=least,
        features=features or (),
        worse=common.pairs("--worse", worse),
    )
    if check and built.unchecked:  # or a gate would pass because it looks at nothing
        raise InputError(built.unchecked[0])
    if check and not (built.compared or built.regressions):
        raise InputError("Comparing needs a second run, with points or features in common.")
    if plots and not built.figures:
        typed.refuse("here: this report has no plots", "--plots")
    if plots and plots.is_dir():  # only now are the plots' names known
        common.check_outputs(force, output, markdown, *built.plot_paths(plots, plot_format.value))
    if as_json:
        common.print_json({"format": documents.FORMAT} | built.to_dict())
    else:
        is_gate = bool(check or features or worse)
        terminal.show(document.sections(built, is_gate, only_summary=bool(output)))
    if check and built.regressions:
        count = plural(len(built.regressions), "regression")
        terminal.note(f"Check failed, with {count}. The first is {built.regressions[0]}.", "red")
    try:
        common.write_files(force, (output, built.to_html), (markdown, built.to_markdown))
    finally:
        for path in built.save_plots(plots, plot_format.value, force) if plots else ():
            terminal.note(f"Wrote {path}")
    if check and built.regressions:
        raise typer.Exit(1)
    if check and built.inconclusive:
        terminal.note("Check not passed: the runs cannot be compared.", "red")
        raise typer.Exit(2)
