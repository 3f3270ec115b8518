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

    with common.progress_bar() as progress:
        found = run_doctor(
            validate=validate,
            counters=counters,
            llc_size=llc_size,
            simulator=simulator,
            output=output,
            overwrite=force,
            progress=progress,
        )
    findings = found.validation
    if as_json:
        common.print_json(found.to_dict())
    else:
        report.show_diagnosis(found)
        if findings:
            report.show_findings(findings)
    if output:
        terminal.note(f"Wrote {output}. It names no host, user or path.")
    if findings is None:
        if not as_json and found.checks["pmu"].ok and not found.plan.verified:
            terminal.suggest("to check the counters against known answers", "doctor", "--validate")
        elif not as_json and found.checks["compiler"].ok:
            terminal.suggest("to measure its caches and memory", "sweep")
        return
    if not findings or any(each.is_simulated for each in findings):
        did = "Only the simulation was checked" if findings else "There was nothing to check"
        terminal.note(f"{did}: no hardware counter was read, and the event table stays unverified.")
    if unsure := [each for each in findings if each.inconclusive]:
        terminal.note(
            f"{len(unsure)} of {len(findings)} checks are inconclusive: {unsure[0].inconclusive}. "
            "Their events stay in use, unverified. Validate again when the host is quiet."
        )
    if not findings or any(each.failed for each in findings):
        raise typer.Exit(1)
