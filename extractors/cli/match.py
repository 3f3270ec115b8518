"""perfprint match"""

from dataclasses import replace
from typing import Annotated

import typer

from extractors.base.errors import InputError
from extractors.cli import common


def match(
    subject: Annotated[
        list[str],
        typer.Argument(
            metavar="SUBJECT...",
            help="Runs, fingerprints, traces, folders of those, or built-in names.",
        ),
    ],
    against: common.Against = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Compare only these.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if a feature is out of tolerance or missing.")
    ] = False,
    cores: common.Cores = None,
    cpu: common.Cpu = None,
    steady: common.Steady = False,
    phases: Annotated[bool, typer.Option("--phases", help="Match each phase by itself.")] = False,
    mix: Annotated[
        bool, typer.Option("--mix", help="Find the nearest blend of the subjects.")
    ] = False,
    top: Annotated[int | None, typer.Option(min=1, help="Keep the best N matches.")] = None,
    csv: common.Csv = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say how alike two workloads are, feature by feature.

    Of several subjects or references, the nearest pairs come first.
    """
    from extractors.analysis import inputs
    from extractors.analysis.extraction import Options
    from extractors.api.analysis import compare
    from extractors.report import fleets, matches, terminal
    from extractors.report.blocks import NextStep
    from extractors.report.spreadsheet import to_csv

    common.check_outputs(force, csv)
    loaded = inputs.load_all(subject, Options(cores, cpu, steady=steady))
    comparison = compare(
        loaded,
        against or (),
        features=features or (),
        cores=cores,
        cpu=cpu,
        steady=steady,
        phases=phases,
        mix=mix,
    )
    fleet = loaded[0].fleet if len(loaded) == 1 else None
    if not comparison.matches:
        name, why = next(iter(comparison.not_comparable.items()))
        raise InputError(f"{', '.join(subject)} and {name} share no feature: {why}.")
    passes, best = comparison.passes, comparison.best()
    shown = replace(comparison, matches=comparison.matches[:top], mixes=comparison.mixes[:top])
    if as_json:
        of_fleet = fleets.to_dict(fleet, [match.reference for match in best]) if fleet else {}
        common.print_json(shown.to_dict() | of_fleet)
        terminal.warn(best[0].warnings)
    else:
        terminal.show(matches.sections(comparison, top, fleet))
    common.write_files(force, (csv, lambda: to_csv(shown.rows())))
    if against and not (as_json or check or passes):
        purpose = "to fit a proxy that does match"
        terminal.suggest(NextStep(purpose, ["tune", "--target", against[0]]))
    if check and not passes:
        failures = (why for each in best for why in each.failures)
        why = next(failures, "a feature is out of tolerance or missing.")
        terminal.note(f"Check failed: {why}", "red")
        raise typer.Exit(1)
