"""Many hosts' fingerprints as one: the whole, its groups, and the hosts that stand out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from extractors.analysis import pooling
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint, Outlier

MEMBERS_KEPT = 64  # beyond this, a pooled fingerprint does not list its members
UNSTATED = "CPU not stated"
_SMALLEST_GROUP = 3
_DEVIATIONS = 9  # median absolute deviations: six standard ones, which 10,000 hosts do not reach


def outliers_in(group: str, hosts: Mapping[str, Mapping[str, Feature]]) -> list[Outlier]:
    """Each figure that is far from its group's, by the group's own scatter and by its tolerance."""
    found: list[Outlier] = []
    for name in sorted({name for features in hosts.values() for name in features}):
        having = {host: each[name] for host, each in hosts.items() if name in each}
        if len(having) < _SMALLEST_GROUP:
            continue
        positions = {host: measure_of(name).position(each.value) for host, each in having.items()}
        middle = median(positions.values())
        scatter = median(abs(each - middle) for each in positions.values())
        typical, bound = median(f.value for f in having.values()), max(1, _DEVIATIONS * scatter)
        found += (
            Outlier(
                name=host,
                group=group,
                feature=name,
                value=having[host].value,
                typical=typical,
                severity=abs(each - middle) / bound,
            )
            for host, each in positions.items()
            if abs(each - middle) > bound
        )
    return found


def measure_of(name: str) -> catalog.Measure:
    """Of a workload's feature or a host's. A sweep's point is held to a host's tolerance."""
    known = catalog.features().get(name) or catalog.of_host(name)
    return known or catalog.host_measures()["thread_gbps"]


def worst_of_each(found: Sequence[Outlier]) -> list[Outlier]:
    worst: dict[str, Outlier] = {}
    for each in sorted(found, key=lambda each: (-each["severity"], each["name"])):
        worst.setdefault(each["name"], each)
    return list(worst.values())


@dataclass
class Population:
    members: list[Fingerprint]
    groups: dict[str, list[Fingerprint]]
    outliers: list[Outlier]

    def pooled_groups(self) -> list[Fingerprint]:
        return [pooling.pool(members, label) for label, members in self.groups.items()]

    def fingerprint(self, unreadable: Mapping[str, str]) -> Fingerprint:
        if len(members := self.members) == 1:
            return members[0].model_copy(update={"unreadable": dict(unreadable) or None})
        whole = pooling.pool(members, f"{len(members):,} traces")
        whole.parts = {each.name: each for each in members if len(members) <= MEMBERS_KEPT}
        whole.groups = {
            each.name: each.to_dict(nested=True) | {"hosts": len(self.groups[each.name])}
            for each in self.pooled_groups()
            if len(self.groups) > 1
        }
        whole.hosts, whole.outliers = len(members), self.outliers
        whole.unreadable = dict(unreadable) or None
        return whole


def survey(members: Sequence[Fingerprint], labels: Sequence[str] | None = None) -> Population:
    """Without labels, hosts are grouped by CPU model."""
    groups = defaultdict(list)
    labels = labels or [each.hardware or UNSTATED for each in members]
    for label, each in sorted(zip(labels, members, strict=True), key=lambda p: (p[0], p[1].name)):
        groups[label].append(each)
    found = [
        outlier
        for label, alike in groups.items()
        for outlier in outliers_in(label, {each.name: each.comparable for each in alike})
    ]
    ordered = sorted(members, key=lambda each: each.name)
    return Population(ordered, dict(groups), worst_of_each(found))
