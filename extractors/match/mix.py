"""The non-negative blend of several workloads that is nearest to a reference."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from extractors.analysis.pooling import merged_conditions
from extractors.base.errors import InputError
from extractors.match import distance, pair, solver
from extractors.match.pair import Match, values_of
from extractors.match.solver import Target
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.model.trace import Floats

MOST_MEMBERS = 10_000
_NEGLIGIBLE_WEIGHT = 0.002  # a judgement: far under any tolerance


@dataclass
class Mix:
    weights: dict[str, float]  # the largest first
    shares_of: str  # instructions, or time where the workloads do not give those
    match: Match  # of the blend: what is left over
    left_out: dict[str, str]  # workloads, with the reason

    def to_dict(self) -> dict[str, Any]:
        left_over = {name: gap.target - gap.value for name, gap in self.match.features.items()}
        return {
            "reference": self.match.reference.name,
            "weights": self.weights,
            "shares_of": self.shares_of,
            "left_over": left_over,
            "left_out": self.left_out,
        }


def nearest(
    members: Sequence[Fingerprint], reference: Fingerprint, only: Collection[str] = ()
) -> Mix | None:
    """None where they have no feature in common that can be blended."""
    if len(members) > MOST_MEMBERS:
        raise InputError(f"More than the limit of {MOST_MEMBERS:,} workloads to blend. Give fewer.")
    wanted = pair.targets(reference, only)
    for unit in ("instructions", "ns"):
        amounts = _amounts(members, reference, wanted, unit)
        has = {name: np.isfinite(counts) for name, (counts, _) in amounts.items()}
        # A feature that most lack is given up, rather than most of the workloads.
        names = [name for name in wanted if 2 * has[name].sum() > len(members)]
        if not only and any(pair.sizes_differ(member, reference) for member in members):
            names = [name for name in names if name not in pair.stood_in_for(names, names)]
        if names and (is_usable := np.all([has[name] for name in names], axis=0)).any():
            break
    else:
        return None
    amounts = {name: amounts[name][:, is_usable] for name in names}
    weights = _weights(amounts, wanted)
    usable = zip(compress(members, is_usable), weights.tolist(), strict=True)
    used = [(member, weight) for member, weight in usable if weight]

    totals = {name: amounts[name] @ weights for name in names}
    blend = _blend([member for member, _ in used], totals, wanted)
    if not any(pair.sizes_differ(member, used[0][0]) for member in members):
        blend.cores = used[0][0].cores
    if not (match := pair.compare_pair(blend, reference, only)):
        return None
    left_out = {
        member.name: f"it lacks {', '.join(name for name in names if not has[name][n])}"
        for n, member in enumerate(members)
        if not is_usable[n]
    }
    used.sort(key=lambda item: -item[1])
    shares_of = "time" if unit == "ns" else unit
    return Mix({member.name: weight for member, weight in used}, shares_of, match, left_out)


def _amounts(
    members: Sequence[Fingerprint], reference: Fingerprint, names: Collection[str], unit: str
) -> dict[str, Floats]:
    """By feature, each member's count and divisor in one unit. The count is NaN if unknown."""
    workloads = [
        values_of(member.comparable) | {unit: 1, "cpus": member.cores or 1} for member in members
    ]
    compared = [values_of(pair.as_compared(member, reference)) for member in members]
    amounts = {}
    for name in names:
        divisors = solver.divisors_of(name, workloads)
        counts = divisors * [values.get(name, np.nan) for values in compared]
        amounts[name] = np.array([np.where(divisors == 0, 0, counts), divisors])  # 0 of 0 is known
    return amounts


def _weights(amounts: Mapping[str, Floats], wanted: Mapping[str, Feature]) -> Floats:
    targets = [target for name in amounts for target in _targets(name, wanted[name])]
    counts = np.array([counts for counts, _ in amounts.values()])
    weights = solver.solve(amounts, targets, is_share=np.ones(counts.shape[1]))
    # A small weight still matters if it brings much of what is counted.
    brought = (counts * weights / np.maximum(counts @ weights, 1e-12)[:, None]).max(axis=0)
    weights[np.maximum(weights, brought) < _NEGLIGIBLE_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def _targets(name: str, feature: Feature) -> list[Target]:
    """One for a value, and one for each end of a range."""
    tolerance = distance.tolerance_of(name, feature)
    low, high = (
        Target(name, end, distance.allowance(name, end, tolerance), feature.weight)
        for end in feature.target
    )
    if low == high:
        return [low]
    return [low._replace(bound="at least"), high._replace(bound="at most")]


def _blend(
    members: Sequence[Fingerprint], totals: Mapping[str, Floats], wanted: Collection[str]
) -> Fingerprint:
    features = {}
    for name, (count, divisor) in totals.items():
        if divisor:
            parts = filter(None, (member.features.get(name) for member in members))
            source = catalog.weakest(*(part.source for part in parts))
            features[name] = Feature(value=count / divisor, source=source)
    why = "too few of the workloads have it, or the figure that it is a ratio to"
    missing = {name: why for name in wanted if name not in features}
    blend = Fingerprint(name="the blend", features=features, missing=missing)
    blend.conditions = merged_conditions(members)
    return blend
