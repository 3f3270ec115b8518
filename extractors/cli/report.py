"""perfprint report"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.base import documents
from extractors.base.errors import InputError, plural
from extractors.base.options import OneOf, Option
from extractors.cli.common import FileFlags, print_json
from extractors.report.options import ReportOptions


class ReportFlags(ReportOptions, FileFlags):
    check: Annotated[bool, Option("Exit 1 if a later run is worse, 2 if unsure.")] = False
    output: Annotated[Path | None, Option("Write a page.", "FILE.html", "print it")] = None
    markdown: Annotated[Path | None, Option("Also write it for a pull request.", "FILE")] = None
    plots: Annotated[Path | None, Option("Also save the plots.", "DIR")] = None
    plot_format: Annotated[str, OneOf("format", "svg", "png"), Option("Of `plots`.")] = "svg"


def main(options: ReportFlags) -> None:
    from extractors.analysis import outputs
    from extractors.report import document, job, terminal

    pages, inputs = [options.output, options.markdown], [*options.runs, *options.against]
    check, plots = options.check, options.plots
    options.check_outputs(pages, inputs)
    if plots:
        outputs.check_distinct([*pages, plots])
        outputs.check_folder(plots)
    else:
        options.refuse("without --plots", "plot_format")
    report = job.build(options)
    if check and report.unchecked:  # or a gate would pass because it looks at nothing
        raise InputError(report.unchecked[0])
    if check and not (report.compared or report.regressions):
        raise InputError("Comparing needs a second run, with points or features in common.")
    if plots and not report.figures:
        options.refuse("here: this report has no plots", "plots")
    if plots and plots.is_dir():  # only now are the plots' names known
        options.check_outputs([*pages, *report.plot_paths(plots, options.plot_format)], inputs)

    if options.as_json:
        print_json({"format": documents.FORMAT} | report.to_dict())
    else:
        is_gate = bool(check or options.features or options.worse)
        terminal.show(document.sections(report, is_gate, only_summary=bool(options.output)))
    if check and report.regressions:
        count = plural(len(report.regressions), "regression")
        terminal.note(f"Check failed, with {count}. The first is {report.regressions[0]}.", "red")
    try:
        options.write_files(
            (options.output, report.to_html), (options.markdown, report.to_markdown)
        )
    finally:
        if plots:
            for path in report.save_plots(plots, options.plot_format, options.overwrite):
                terminal.note(f"Wrote {path}")
    if check and report.regressions:
        raise typer.Exit(1)
    if check and report.inconclusive:
        terminal.note("Check not passed: the runs cannot be compared.", "red")
        raise typer.Exit(2)
