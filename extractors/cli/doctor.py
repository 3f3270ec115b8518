"""perfprint doctor"""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from extractors.cli import common


def doctor(
    validate: Annotated[
        bool, typer.Option("--validate", help="Check each counter against a known answer.")
    ] = False,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    as_json: common.Json = False,
) -> None:
    """Say how this host can get each feature, or why not and what to do."""
    from extractors import host
    from extractors.doctor import diagnosis, validation
    from extractors.report import doctor as report
    from extractors.report import terminal

    findings = []
    if validate:
        request = replace(common.request(counters, llc_size, ["l2", "tlb"]), heed_verdict=False)
        with common.progress_bar() as progress:
            findings = validation.validate(request, progress)
    found = diagnosis.diagnose(host.detect())
    if as_json:
        checked = [asdict(each) | {"error": each.error} for each in findings]
        common.print_json(found.to_dict() | ({"validation": checked} if validate else {}))
    else:
        report.show_diagnosis(found)
        if findings:
            report.show_findings(findings)
    if not validate:
        return
    simulated = any(event.startswith("sim_") for each in findings for event in each.events)
    if simulated or not findings:
        did = "Only the simulation was checked" if findings else "There was nothing to check"
        terminal.note(f"{did}: no hardware counter was read, and the event table stays unverified.")
    if not findings or not all(each.passed for each in findings):
        raise typer.Exit(1)
