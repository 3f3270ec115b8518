"""A fingerprint as a table."""

from extractors import catalog
from extractors.caller import argument
from extractors.fingerprint import Feature, Fingerprint
from extractors.reasons import has_code, names_by_reason
from extractors.report import curves
from extractors.report.blocks import value
from extractors.report.terminal import heading, say, show, table
from extractors.units import format_number

_PART_COLUMNS = 5
_PARTS_SHOWN = 64


def show_fingerprint(fingerprint: Fingerprint) -> None:
    facts = [
        fingerprint.hardware,
        fingerprint.duration_s and f"{format_number(fingerprint.duration_s)} s",
        fingerprint.intervals and f"{fingerprint.intervals:,} intervals",
        fingerprint.cores and f"{format_number(fingerprint.cores)} busy CPUs",
    ]
    say(", ".join([fingerprint.name, *(str(fact) for fact in facts if fact)]), "bold")
    if fingerprint.features:
        table(
            ["Feature", ">Value", ">Spread", "Source", "Definition"],
            (
                [name, value(each), _spread(each), each.flag or each.source, each.definition]
                for name, each in fingerprint.features.items()
            ),
        )
    elif fingerprint.counts:
        table(["Event", ">Count"], ([name, f"{n:,}"] for name, n in fingerprint.counts.items()))
    notes = (
        f"Marked {each.flag}: {each.note}." for each in fingerprint.features.values() if each.flag
    )
    for text in dict.fromkeys(notes):
        say(text)
    if not fingerprint.points:
        _show_missing(fingerprint.missing)
    for each in curves.tables(fingerprint.curves):
        show(each, "Curves")
    if raw := fingerprint.unread_events:
        say(f"Raw codes that {argument('cpu', 'MODEL')} may name: {', '.join(raw[:8])}.", "dim")
    show_side_by_side("Parts", list(fingerprint.parts.values()))
    show_side_by_side("Phases", fingerprint.phases)
    show_side_by_side("Points", fingerprint.points)


def _spread(feature: Feature) -> str:
    if feature.low is None or feature.high is None:
        return ""
    return f"{format_number(feature.low)}..{format_number(feature.high)}"


def _show_missing(missing: dict[str, str]) -> None:
    """Events that nobody asked for take one line; what went wrong gets its reason."""
    unasked = [name for name, why in missing.items() if has_code(why, "no_events")]
    for why, names in names_by_reason({n: missing[n] for n in missing if n not in unasked}).items():
        say(f"Missing {names}: {why}.")
    if unasked:
        say(f"Not recorded: {', '.join(unasked)}.", "dim")


def show_side_by_side(title: str, parts: list[Fingerprint]) -> None:
    if not parts:
        return
    present = {name for part in parts for name in part.features}
    names = [name for name in catalog.features() if name in present][:_PART_COLUMNS]
    heading(title)
    table(
        ["Name", ">Time", *names],
        (
            [part.name, _time(part), *(_marked(part.features.get(name)) for name in names)]
            for part in parts[:_PARTS_SHOWN]
        ),
    )
    if len(parts) > _PARTS_SHOWN or len(present) > len(names):
        say("--json has every row and feature.", "dim")


def _marked(feature: Feature | None) -> str:
    return f"{value(feature)} ({feature.flag})" if feature and feature.flag else value(feature)


def _time(part: Fingerprint) -> str:
    if part.time_share is not None:
        return f"{part.time_share:.0%}"
    return f"{format_number(part.duration_s)} s" if part.duration_s else ""
