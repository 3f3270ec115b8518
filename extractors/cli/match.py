"""perfprint match"""

from dataclasses import replace
from typing import Annotated

import typer
from pydantic import Field

from extractors.base.errors import InputError
from extractors.base.options import Option
from extractors.cli.common import Csv, FileFlags, print_json
from extractors.match.options import MatchOptions


class MatchFlags(MatchOptions, FileFlags):
    check: Annotated[bool, Option("Exit 1 if a feature is out of tolerance or missing.")] = False
    top: Annotated[int | None, Field(ge=1), Option("Keep the best N matches.")] = None
    csv: Csv = None


def main(options: MatchFlags) -> None:
    from extractors.match import job
    from extractors.report import fleets, matches, terminal
    from extractors.report.blocks import NextStep
    from extractors.report.spreadsheet import to_csv

    options.check_outputs([options.csv], [*options.subject, *options.against])
    subjects = job.load_subjects(options)
    comparison = job.compare(options, subjects)
    if not comparison.matches:
        name, why = next(iter(comparison.not_comparable.items()))
        raise InputError(f"{', '.join(options.subject)} and {name} share no feature: {why}.")
    fleet, top = subjects[0].fleet if len(subjects) == 1 else None, options.top
    passes, best = comparison.passes, comparison.best()
    shown = replace(comparison, matches=comparison.matches[:top], mixes=comparison.mixes[:top])
    if options.as_json:
        of_fleet = fleets.to_dict(fleet, [match.reference for match in best]) if fleet else {}
        print_json(shown.to_dict() | of_fleet)
        terminal.warn(best[0].warnings)
    else:
        terminal.show(matches.sections(comparison, top, fleet))
    options.write_files((options.csv, lambda: to_csv(shown.rows())))
    if options.against and not (options.check or passes):
        purpose = "to fit a proxy that does match"
        options.suggest(NextStep(purpose, ["tune", "--target", options.against[0]]))
    if options.check and not passes:
        failures = (why for match in best for why in match.failures)
        why = next(failures, "a feature is out of tolerance or missing.")
        terminal.note(f"Check failed: {why}", "red")
        raise typer.Exit(1)
