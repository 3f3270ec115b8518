"""Rankings, and one match feature by feature."""

from collections.abc import Sequence

from extractors import catalog
from extractors.errors import abridged
from extractors.match.distance import Gap
from extractors.match.mix import Mix
from extractors.match.pair import Match
from extractors.match.ranking import Comparison
from extractors.reasons import names_by_reason
from extractors.report.blocks import ABSENT, Table
from extractors.report.terminal import heading, say, show, warn
from extractors.units import format_number


def show_ranking(matches: Sequence[Match], title: str) -> None:
    show(ranking_table(matches), title)


def ranking_table(matches: Sequence[Match]) -> Table:
    ranks: dict[int, int] = {}
    shown = [ranks.setdefault(each.rank, position) for position, each in enumerate(matches, 1)]
    return Table(
        [">#", "Subject", "Reference", ">Distance", ">Covers"],
        [
            [
                f"{rank}{'=' if match.tied else ''}",
                match.subject.name,
                match.reference.name,
                f"{match.shared_distance:.2f}",
                f"{'partial ' if match.partial else ''}{len(match.features)}"
                f"/{len(match.features) + len(match.missing)}",
            ]
            for rank, match in zip(shown, matches, strict=True)
        ],
        "Distance is in tolerances, over the features covered. Lacking one costs rank.",
    )


def show_not_comparable(comparison: Comparison, at_most: int = 4) -> None:
    reasons = comparison.not_comparable
    if len(reasons) > at_most:
        name, why = next(iter(reasons.items()))
        say(f"{len(reasons)} references are not comparable, such as {name}: {why}.")
        return
    for name, why in reasons.items():
        say(f"{name} is not comparable: {why}.")


def error_text(name: str, gap: Gap) -> str:
    if catalog.features()[name].kind == "share":
        return f"{gap.value - gap.target:+.3f}"
    if gap.error is None:
        return ABSENT
    return f"{gap.error:+.1%}" if gap.error < 9 else f"x{format_number(gap.error + 1)}"


def show_match(match: Match) -> None:
    heading(f"{match.subject.name} against {match.reference.name}")
    show(gaps_table(match))
    for why, names in names_by_reason(match.missing).items():
        say(f"Missing {names}: {why}.")
    if match.reference.caveat:
        say(f"Caveat: {match.reference.caveat}", "dim")
    warn([*match.subject.warnings, *match.reference.warnings, *match.warnings])


def show_mix(mix: Mix) -> None:
    match = mix.match
    within, total = (
        sum(gap.within for gap in match.features.values()),
        len(match.features) + len(match.missing),
    )
    say(
        f"The nearest blend has {within} of {match.reference.name}'s {total} features within "
        "tolerance.",
        "bold",
    )
    rows = [[name, f"{weight:.1%}"] for name, weight in mix.weights.items()]
    show(Table(["Workload", f">Share of the {mix.shares_of}"], rows))
    for why, names in names_by_reason(mix.left_out).items():
        say(f"Left out {abridged(names.split(', '), 3)}: {why}.", "dim")
    show_match(match)


def gaps_table(match: Match) -> Table:
    def target(name: str) -> str:
        return "..".join(dict.fromkeys(map(format_number, match.reference.features[name].target)))

    rows: list[list[str]] = [
        [
            name,
            format_number(gap.value),
            target(name),
            error_text(name, gap),
            "within" if gap.within else _direction(gap),
            gap.subject.source,
        ]
        for name, gap in match.features.items()
    ]
    rows += ([name, ABSENT, target(name), ABSENT, "missing", ""] for name in match.missing)
    note = " ".join(
        f"Any {name} under {format_number(floor)} counts as {format_number(floor)}."
        for name, gap in match.features.items()
        if (floor := catalog.features()[name].floor) and min(gap.value, gap.target) < floor
    )
    return Table(["Feature", ">Value", ">Target", ">Error", "Verdict", "Source"], rows, note)


def _direction(gap: Gap) -> str:
    return "too high" if gap.value > gap.target else "too low"
