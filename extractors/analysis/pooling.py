"""Several recordings as one fingerprint, with the spread across them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from extractors.analysis import curves
from extractors.base.errors import InputError
from extractors.model import catalog
from extractors.model.conditions import Conditions, merge
from extractors.model.fingerprint import Feature, Fingerprint, summed_counts


def pool(members: Sequence[Fingerprint], name: str) -> Fingerprint:
    """A ratio stays a ratio of sums. A rate is the mean over all the recorded time."""
    if len({each.device for each in members}) > 1:
        raise InputError(
            "These traces are of both CPUs and GPUs, which do not pool. Extract each by itself."
        )
    hardware = sorted({each.hardware for each in members} - {""})
    pooled = Fingerprint(
        name=name, features={}, device=members[0].device, hardware=", ".join(hardware)
    )
    pooled.conditions = merged_conditions(members)
    if len(hardware) > 1:
        pooled.warnings.append(f"The traces come from different hardware: {pooled.hardware}.")
    for feature in catalog.features():
        if having := [each for each in members if feature in each.features]:
            unmarked = [each for each in having if not each.features[feature].flag]
            pooled.features[feature] = _pooled(feature, unmarked or having, len(members), pooled)
        elif not catalog.features()[feature].optional:
            reasons = Counter(each.missing.get(feature, "not in the traces") for each in members)
            pooled.missing[feature] = reasons.most_common(1)[0][0]
    pooled.curves = curves.pooled(members)
    pooled.counts = summed_counts(members)
    if all(member.runs for member in members):
        pooled.runs = sum(member.runs or 0 for member in members)
    if all(each.duration_s for each in members):
        pooled.duration_s = math.fsum(each.duration_s or 0 for each in members)
    if pooled.duration_s and all(each.cores for each in members):
        busy = math.fsum((each.cores or 0) * (each.duration_s or 0) for each in members)
        pooled.cores = busy / pooled.duration_s
    return pooled


def merged_conditions(members: Sequence[Fingerprint]) -> Conditions:
    busy = [(member.cores or 0) * (member.duration_s or 0) for member in members]
    named = [(member.name, member.conditions) for member in members]
    return merge(named, busy if all(busy) else ())


def definitions_differ(name: str, definitions: Iterable[str]) -> bool:
    """One for each busy CPU holds the number of CPUs, and so always would."""
    texts = {text.replace("cpu-cycles", "cycles") for text in definitions}
    return len(texts) > 1 and catalog.features()[name].scale != "per_busy_second"


def _pooled(name: str, members: list[Fingerprint], out_of: int, into: Fingerprint) -> Feature:
    features = [each.features[name] for each in members]
    values = np.array([each.value for each in features])
    weights = np.array([each.divisors.get(name, math.nan) for each in members])
    definitions = sorted({each.definition for each in features})
    if definitions_differ(name, definitions):
        into.warnings.append(f"{name} has several definitions here: {'; '.join(definitions[:3])}.")
    if not (weights > 0).all():
        weights = np.ones(len(members))
    if len(members) < out_of:
        into.warnings.append(f"{name} rests on {len(members):,} of the {out_of:,} traces.")
    into.divisors[name] = math.fsum(member.divisors.get(name, 0) for member in members)
    low, median, high = np.percentile(values, [5, 50, 95]).tolist()
    return features[0].model_copy(
        update={
            "value": math.fsum(values * weights) / math.fsum(weights),
            "low": low,
            "median": median,
            "high": high,
            "source": catalog.weakest(*(each.source for each in features)),
            "definition": "; ".join(definitions[:3]),
            "counted": min((each.counted for each in features if each.counted), default=None),
            "coverage": min((each.coverage for each in features if each.coverage), default=None),
        }
    )
