"""How near a sweep came to its references, and the settings that came nearest."""

from collections.abc import Sequence
from typing import Any

from extractors.analysis.runs import Run
from extractors.base.caller import argument, call
from extractors.match.pair import Match
from extractors.model import catalog
from extractors.model.fingerprint import Fingerprint, Params, Value
from extractors.report.answers import how_far
from extractors.sweep import refine

_OF_WRITES = ("writes", "write_size", "write_stride", "nontemporal")
_SETTINGS = ("size", "stride", "order", "reads", *_OF_WRITES, "work")
_BEYOND_A_STRIDE = ("cache", "tlb", "core")  # families of features that only `tune` can fit


def verdicts(run: Run, best: Sequence[Match]) -> list[str]:
    return [_verdict(run, match) for match in best[: refine.MOST_REFERENCES]]


def _verdict(run: Run, overall: Match) -> str:
    reference = overall.reference
    if overall.passes:
        return f"{overall.subject.name} matches {reference.name} on every feature."
    stride = refine.nearest(run, reference)
    if stride and stride.passes:
        said = f"A stride point matches {reference.name} on {', '.join(stride.features)}."
    else:
        name, gap = next(iter((stride or overall).features.items()))
        off = "lacks some of its features" if gap.within else f"is {how_far(name, gap)}"
        said = f"No point is close to {reference.name}. The nearest {off}."
    met = stride.features if stride and stride.passes else {}
    families = (*_BEYOND_A_STRIDE, *(() if met else ("dram",)))
    more = [
        name
        for name in reference.comparable
        if name not in met
        and catalog.features()[name].family in families
        and catalog.features()[name].scale in ("per_instruction", "per_cycle")
    ]
    tune = f"{call('tune_to')} {argument('target')} REF"
    return f"{said} `{tune}` could also match {', '.join(more)}." if more else said


def _settings_of(point: Fingerprint) -> Params:
    unused = () if point.params["writes"] else _OF_WRITES
    return {name: point.params[name] for name in _SETTINGS if name not in unused}


def matched(run: Run, references: Sequence[Fingerprint]) -> list[Match]:
    refined = references[: refine.MOST_REFERENCES]
    return [match for reference in refined if (match := refine.nearest(run, reference))]


def _exactly(name: str, value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    is_whole_kib = name.endswith("size") and not int(value) % 1024
    return f"{int(value) >> 10}KiB" if is_whole_kib else str(value)


def settings_text(match: Match) -> str:
    spelt = " ".join(
        f"{name}={_exactly(name, value)}" for name, value in _settings_of(match.subject).items()
    )
    return f"Stride settings for {match.reference.name}: {spelt}"


def to_dict(matches: Sequence[Match]) -> dict[str, Any]:
    return {
        "refined": [
            match.to_dict() | {"settings": _settings_of(match.subject), "passes": match.passes}
            for match in matches
        ]
    }
