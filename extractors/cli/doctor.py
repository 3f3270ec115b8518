"""perfprint doctor"""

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
    as_json: common.Json = False,
) -> None:
    """Say how this host can get each feature, or why not and what to do."""
    from extractors.api.measure import run_doctor
    from extractors.report import doctor as report
    from extractors.report import terminal

    with common.progress_bar() as progress:
        found = run_doctor(
            validate=validate,
            counters=counters,
            llc_size=llc_size,
            simulator=simulator,
            progress=progress,
        )
    findings = found.validation
    if as_json:
        common.print_json(found.to_dict())
    else:
        report.show_diagnosis(found)
        if findings:
            report.show_findings(findings)
    if findings is None:
        return
    if not findings or any(each.is_simulated for each in findings):
        did = "Only the simulation was checked" if findings else "There was nothing to check"
        terminal.note(f"{did}: no hardware counter was read, and the event table stays unverified.")
    if not found.passed:
        raise typer.Exit(1)
