"""A fingerprint as a table."""

from itertools import accumulate

from extractors.base.caller import argument
from extractors.base.errors import abridged
from extractors.base.reasons import has_code, names_by_reason
from extractors.base.units import format_number
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.report import answers, curves
from extractors.report.blocks import value
from extractors.report.terminal import answer, console, heading, say, show, suggest, table

_NAME_WIDTH, _TIME_WIDTH = 24, 11
_PER_ACCESS = "instructions_per_access"  # only a microbenchmark has accesses
_PARTS_SHOWN = 64


def show_fingerprint(fingerprint: Fingerprint) -> None:
    facts = [
        fingerprint.hardware,
        fingerprint.duration_s and f"{format_number(fingerprint.duration_s)} s",
        fingerprint.intervals and f"{fingerprint.intervals:,} intervals",
        fingerprint.cores and f"{format_number(fingerprint.cores)} busy CPUs",
    ]
    answer(answers.of_fingerprint(fingerprint))
    heading(", ".join([fingerprint.name, *(str(fact) for fact in facts if fact)]))
    if fingerprint.features:
        table(
            ["Feature", ">Value", ">Spread", "Source", "Definition"],
            (
                [name, value(each), _spread(name, each), each.flag or each.source, each.definition]
                for name, each in fingerprint.features.items()
            ),
        )
        if meaning := _what_spread_means(fingerprint):
            say(meaning, "dim")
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


def suggest_for(fingerprint: Fingerprint, path: object) -> None:
    if fingerprint.device == "gpu":
        suggest("to set it against a GPU's limits", "sweep", "--device", "cuda", "--against", path)
    elif "llc_mpki" in fingerprint.curves or {"ipc", "llc_mpki"} <= fingerprint.comparable.keys():
        purpose = "to estimate its speed on hosts that `perfprint sweep host -o A` has measured"
        suggest(purpose, "predict", path, "--host", "A", "--host", "B")
    elif fingerprint.comparable or fingerprint.points:
        suggest("to see which known workload it is like", "match", path)
    else:
        suggest("to see what this host can measure", "doctor")


def _what_spread_means(fingerprint: Fingerprint) -> str:
    features, said = fingerprint.features.values(), []
    if any(feature.low is not None for feature in features):
        over = "hosts" if fingerprint.hosts else "intervals"
        said.append(f"Spread is from the 5th to the 95th percentile of the {over}.")
    if any(feature.uncertainty for feature in features):
        said.append("A figure that rests on a sample shows its 95% interval, with ±.")
    return " ".join(said)


def _spread(name: str, feature: Feature) -> str:
    if feature.uncertainty:
        is_share = (spec := catalog.features().get(name)) and spec.kind == "share"
        return f"±{feature.uncertainty * (1 if is_share else feature.value):.2g}"
    if feature.low is None or feature.high is None:
        return ""
    return f"{format_number(feature.low)}..{format_number(feature.high)}"


def _show_missing(missing: dict[str, str]) -> None:
    """Events that nobody asked for take one line; what went wrong gets its reason."""
    specs = catalog.features()
    of_kernels = {name for name in specs if specs[name].family == "kernel"} | {_PER_ACCESS}
    missing = {name: why for name, why in missing.items() if name not in of_kernels}
    unasked = [name for name, why in missing.items() if has_code(why, "no_events")]
    for why, names in names_by_reason({n: missing[n] for n in missing if n not in unasked}).items():
        say(f"Missing {abridged(names.split(', '), 6)}: {why}.")
    if unasked:
        say(f"The recording has no events for {abridged(unasked, 6)}.", "dim")


def show_side_by_side(title: str, parts: list[Fingerprint]) -> None:
    if not parts:
        return
    present = {name for part in parts for name in part.features}
    names = [name for name in catalog.features() if name in present]
    room = console().width - min(_NAME_WIDTH, max(len(part.name) for part in parts)) - _TIME_WIDTH
    widths = accumulate(max(len(name), 6) + 2 for name in names)
    names = [name for name, width in zip(names, widths, strict=True) if width <= room]
    heading(title)
    table(
        ["Name", ">Time", *(f">{name}" for name in names)],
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
