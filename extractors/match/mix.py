"""The non-negative blend of several workloads that is nearest to a reference.

Counts add up and ratios do not. So each feature is taken apart into what it counts and what it is a
ratio to, both per instruction, and a weight is a workload's share of the blend's instructions.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from extractors.analysis.pooling import merged_conditions
from extractors.base.errors import InputError
from extractors.match import distance, pair
from extractors.match.pair import Match
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.model.trace import Floats

MOST_MEMBERS = 10_000
_NEGLIGIBLE_WEIGHT = 0.002
_ROUNDS = 12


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


def _divisor(name: str, values: Mapping[str, float], by_time: bool) -> float | None:
    """What the feature is a ratio to, for each instruction or each second. None if unknown."""
    scale, get = catalog.features()[name].scale, values.get
    if by_time:
        return {"per_second": 1, "per_busy_second": 1, "per_dram_byte": get("dram_gbps")}.get(scale)
    traffic, misses, ratio = get("dram_bytes_per_ki"), get("llc_mpki"), get("llc_miss_ratio")
    match scale:
        case "per_instruction":
            return 1
        case "per_cycle":
            return 1 / values["ipc"] if get("ipc") else None
        case "per_dram_byte":
            return traffic
        case "per_llc_miss":
            return misses
        case "per_llc_access":
            return misses / ratio if misses and ratio else get("l2_mpki")
        case "per_second" | "per_busy_second":
            rate = get("dram_gbps" if scale == "per_second" else "dram_gbps_per_core")
            return (
                traffic / rate
                if traffic and rate and catalog.features()[name].family == "dram"
                else None
            )
    return None


def _parts(
    member: Fingerprint, reference: Fingerprint, by_time: bool
) -> dict[str, tuple[float, float]]:
    """By feature, what it counts and what that is divided by."""
    values = {name: each.value for name, each in member.comparable.items()}
    seen = {name: each.value for name, each in pair.as_compared(member, reference).items()}
    found = {}
    for name in catalog.features():
        divisor = _divisor(name, values, by_time)
        if divisor is not None and (name in seen or divisor == 0):  # 0 of 0 adds nothing
            found[name] = (seen.get(name, 0) * divisor, divisor)
    return found


def nearest(
    members: Sequence[Fingerprint], reference: Fingerprint, only: Collection[str] = ()
) -> Mix | None:
    """None where they have no feature in common that can be blended."""
    if len(members) > MOST_MEMBERS:
        raise InputError(f"More than the limit of {MOST_MEMBERS:,} workloads to blend. Give fewer.")
    wanted = pair.targets(reference, only)
    for by_time in (False, True):
        parts = [_parts(each, reference, by_time) for each in members]
        # A feature that most lack is given up, rather than most of the workloads.
        names = [name for name in wanted if 2 * sum(name in each for each in parts) > len(parts)]
        if not only and any(pair.sizes_differ(each, reference) for each in members):
            names = [name for name in names if name not in pair.stood_in_for(names, names)]
        if usable := [n for n, each in enumerate(parts) if names and each.keys() >= {*names}]:
            break
    else:
        return None
    counted, divisors = np.array([[parts[n][name] for n in usable] for name in names]).transpose(
        2, 0, 1
    )
    weights = _solve(counted, divisors, {name: wanted[name] for name in names})
    chosen = {
        members[n].name: weight
        for n, weight in zip(usable, weights.tolist(), strict=True)
        if weight
    }
    used = [members[n] for n, weight in zip(usable, weights, strict=True) if weight]
    features = {
        name: Feature(value=above / below, source=catalog.weakest(*_sources(name, used)))
        for name, above, below in zip(names, counted @ weights, divisors @ weights, strict=True)
        if below
    }
    why = "too few of the workloads have it, or the figure that it is a ratio to"
    blend = Fingerprint(
        name="the blend", features=features, missing=dict.fromkeys(wanted.keys() - features, why)
    )
    blend.conditions = merged_conditions(used)
    blend.cores = (
        None if any(pair.sizes_differ(each, used[0]) for each in members) else used[0].cores
    )
    if not (match := pair.compare_pair(blend, reference, only)):
        return None
    left_out = {
        member.name: f"it lacks {', '.join(lacking)}"
        for member, each in zip(members, parts, strict=True)
        if (lacking := [name for name in names if name not in each])
    }
    ordered = dict(sorted(chosen.items(), key=lambda item: -item[1]))
    return Mix(ordered, "time" if by_time else "instructions", match, left_out)


def _sources(name: str, members: Sequence[Fingerprint]) -> list[catalog.Origin]:
    return [each.features[name].source for each in members if name in each.features]


def _solve(counted: Floats, divisors: Floats, wanted: Mapping[str, Feature]) -> Floats:
    """Multiplied out, each target is linear in the weights. The last blend gives its scale."""
    from scipy.optimize import nnls  # slow to import, and a plain match does without it

    weights = np.full(counted.shape[1], 1 / counted.shape[1])
    for _ in range(_ROUNDS):
        rows = []
        for above, below, (name, feature) in zip(counted, divisors, wanted.items(), strict=True):
            spec, (low, high) = catalog.features()[name], feature.target
            total = max(below @ weights, 1e-3 * below.mean(), 1e-12)
            target, tolerance = (
                min(max(above @ weights / total, low), high),
                distance.tolerance_of(name, feature),
            )
            allowed = tolerance * (1 if spec.kind == "share" else max(target, spec.floor, 1e-12))
            rows.append(feature.weight**0.5 * (above - target * below) / (allowed * total))
        matrix = np.array([*rows, np.full(len(weights), 1e3)])
        norms = np.linalg.norm(matrix, axis=0)
        solved = (
            nnls(
                matrix / norms, np.append(np.zeros(len(rows)), 1e3), maxiter=30 * len(weights) + 300
            )[0]
            / norms
        )
        weights = solved / solved.sum()
    # A small weight still matters if it brings much of what is counted.
    brought = (counted * weights / np.maximum(counted @ weights, 1e-12)[:, None]).max(axis=0)
    weights[np.maximum(weights, brought) < _NEGLIGIBLE_WEIGHT] = 0
    return np.asarray(weights / weights.sum())
