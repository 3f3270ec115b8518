"""Many hosts' fingerprints as one: the whole, its groups, and the hosts that stand out."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median

from extractors import catalog
from extractors.features import pooling
from extractors.fingerprint import Feature, Fingerprint

MEMBERS_KEPT = 64  # beyond this, a pooled fingerprint does not list its members
UNSTATED = "CPU not stated"
_SMALLEST_GROUP = 3
_DEVIATIONS = 9  # median absolute deviations: six standard ones, which 10,000 hosts do not reach
_LEAST_GAP = 0.05  # for a host's own figures: one memory channel of twelve is 8%


@dataclass(frozen=True)
class Outlier:
    name: str
    group: str
    feature: str
    value: float
    typical: float  # the group's median
    severity: float  # in multiples of the gap that makes an outlier


def strays(group: str, hosts: Mapping[str, Mapping[str, Feature]]) -> list[Outlier]:
    """Each figure that is far from its group's, by the group's own scatter and by its tolerance."""
    found: list[Outlier] = []
    for name in sorted({name for features in hosts.values() for name in features}):
        having = {host: each[name] for host, each in hosts.items() if name in each}
        if len(having) < _SMALLEST_GROUP:
            continue
        positions = {host: _position(name, each.value) for host, each in having.items()}
        middle = median(positions.values())
        scatter = median(abs(each - middle) for each in positions.values())
        typical, bound = median(f.value for f in having.values()), max(1, _DEVIATIONS * scatter)
        found += (
            Outlier(host, group, name, having[host].value, typical, abs(each - middle) / bound)
            for host, each in positions.items()
            if abs(each - middle) > bound
        )
    return found


def _position(name: str, value: float) -> float:
    """In tolerances."""
    if not (spec := catalog.features().get(name)):
        return math.log(max(value, 1e-12)) / math.log1p(_LEAST_GAP)
    if spec.kind == "share":
        return value / spec.tolerance
    return math.log(max(value, spec.floor)) / math.log1p(spec.tolerance)


def worst_of_each(found: Sequence[Outlier]) -> list[Outlier]:
    worst: dict[str, Outlier] = {}
    for each in sorted(found, key=lambda each: (-each.severity, each.name)):
        worst.setdefault(each.name, each)
    return list(worst.values())


@dataclass
class Population:
    members: list[Fingerprint]
    groups: dict[str, list[Fingerprint]]
    outliers: list[Outlier]

    def pooled_groups(self) -> list[Fingerprint]:
        return [pooling.pool(members, label) for label, members in self.groups.items()]

    def fingerprint(self, unreadable: Mapping[str, str]) -> Fingerprint:
        listed = {"unreadable": dict(unreadable)} if unreadable else {}
        if len(members := self.members) == 1:
            return members[0].model_copy(update=listed)
        whole = pooling.pool(members, f"{len(members):,} traces")
        warned = [f"{each.name}: {warning}" for each in members for warning in each.warnings]
        whole.warnings += warned[:MEMBERS_KEPT]
        if len(warned) > MEMBERS_KEPT:
            whole.warnings.append(f"{len(warned) - MEMBERS_KEPT:,} more warnings: see --each.")
        whole.parts = {each.name: each for each in members if len(members) <= MEMBERS_KEPT}
        groups = {
            each.name: each.to_dict(nested=True) | {"hosts": len(self.groups[each.name])}
            for each in self.pooled_groups()
            if len(self.groups) > 1
        }
        outliers = [asdict(each) for each in self.outliers]
        fleet = {"hosts": len(members), "groups": groups, "outliers": outliers}
        return whole.model_copy(update=fleet | listed)


def survey(members: Sequence[Fingerprint], labels: Sequence[str] | None = None) -> Population:
    """Without labels, hosts are grouped by CPU model."""
    groups = defaultdict(list)
    labels = labels or [each.hardware or UNSTATED for each in members]
    for label, each in sorted(zip(labels, members, strict=True), key=lambda p: (p[0], p[1].name)):
        groups[label].append(each)
    found = [
        stray
        for label, alike in groups.items()
        for stray in strays(label, {each.name: each.comparable for each in alike})
    ]
    ordered = sorted(members, key=lambda each: each.name)
    return Population(ordered, dict(groups), worst_of_each(found))
