"""perfprint match"""

from typing import Annotated

import typer

from extractors.base.errors import InputError
from extractors.cli import common

_RANKS_SHOWN = 10
_DETAILS_SHOWN = 3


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
    from extractors.report import answers, matches, terminal
    from extractors.report import fleets as shown_fleets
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
    passes, best, pairs = comparison.passes, comparison.best(), len(comparison.matches)
    comparison.matches, comparison.mixes = comparison.matches[:top], comparison.mixes[:top]

    wanted = [each.reference for each in best]
    if as_json:
        of_fleet = shown_fleets.to_dict(fleet, wanted) if fleet else {}
        common.print_json(comparison.to_dict() | of_fleet)
        terminal.warn(best[0].warnings)
    elif mix:
        for blended in comparison.mixes[: top or _DETAILS_SHOWN]:
            matches.show_mix(blended)
        matches.show_not_comparable(comparison)
    else:
        terminal.answer(answers.of_match(best[0], pairs))
        if len(comparison.matches) > 1:
            shown = comparison.matches if len(best) == 1 or top else best
            matches.show_ranking(shown[: top or _RANKS_SHOWN], "Best matches")
        for each in best if len(best) <= _DETAILS_SHOWN else best[:1]:
            matches.show_match(each)
        matches.show_not_comparable(comparison)
        if fleet:
            terminal.show_section(shown_fleets.section(fleet, wanted))
    common.write_files(force, (csv, lambda: to_csv(comparison.rows())))
    if against and not (as_json or check or passes):
        terminal.suggest("to fit a proxy that does match", "tune", "--target", against[0])
    if check and not passes:
        failures = (why for each in best for why in each.failures)
        why = next(failures, "a feature is out of tolerance or missing.")
        terminal.note(f"Check failed: {why}", "red")
        raise typer.Exit(1)
