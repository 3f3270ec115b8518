"""Rankings, and one match feature by feature."""

from collections.abc import Sequence

from extractors.base.errors import abridged
from extractors.base.reasons import names_by_reason
from extractors.base.units import format_number
from extractors.match.distance import Gap
from extractors.match.mix import Mix
from extractors.match.pair import Match
from extractors.match.ranking import Comparison
from extractors.model import catalog
from extractors.report import answers
from extractors.report.blocks import ABSENT, Table
from extractors.report.terminal import answer, heading, say, show, warn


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
        "A distance under 1 is a close match, and over 2 a poor one. Covers is how many of the "
        "reference's features could be compared. Pairs that cover more come first.",
    )


def show_not_comparable(comparison: Comparison, at_most: int = 4) -> None:
    reasons = comparison.not_comparable
    if len(reasons) > at_most:
        name, why = next(iter(reasons.items()))
        say(f"{len(reasons)} references cannot be compared. One is {name}: {why}.")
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
    heading(" against ".join(answers.names_of(match)))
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
    verdict = "A blend matches" if match.passes else "No blend matches"
    tally = f"The nearest has {within} of its {total} features within tolerance."
    answer([f"{verdict} {match.reference.name}.", tally])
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
    floors = {
        name: format_number(floor)
        for name, gap in match.features.items()
        if (floor := catalog.features()[name].floor) and min(gap.value, gap.target) < floor
    }
    note = " ".join(
        f"For {names}, any value under {floor} counts as {floor}."
        for floor, names in names_by_reason(floors).items()
    )
    return Table(["Feature", ">Value", ">Target", ">Error", "Verdict", "Source"], rows, note)


def _direction(gap: Gap) -> str:
    return "too high" if gap.value > gap.target else "too low"
