"""perfprint doctor"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common


def doctor(
    validate: Annotated[
        bool, typer.Option("--validate", help="Check each counter against a known answer.")
    ] = False,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    simulator: common.SimulatorOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="Write the evidence, with no host name in it."
        ),
    ] = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say what this host can measure, and how to get the rest."""
    from extractors.api.measure import run_doctor
    from extractors.report import doctor as report
    from extractors.report import terminal

    with terminal.progress_bar() as progress:
        found = run_doctor(
            validate=validate,
            counters=counters,
            llc_size=llc_size,
            simulator=simulator,
            output=output,
            overwrite=force,
            progress=progress,
        )
    if as_json:
        common.print_json(found.to_dict())
    else:
        terminal.show(report.sections(found))
    if output:
        terminal.note(f"Wrote {output}. It names no host, user or path.")
    if not as_json:
        terminal.suggest(report.next_step(found))
    if (findings := found.validation) is not None:
        for text in report.validation_notes(findings):
            terminal.note(text)
        if not findings or any(finding.failed for finding in findings):
            raise typer.Exit(1)
