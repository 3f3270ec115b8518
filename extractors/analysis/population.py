"""Many hosts' fingerprints as one: the whole, its groups, and its outliers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from extractors.analysis import pooling
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint, Outlier

MEMBERS_KEPT = 64  # beyond this, a pooled fingerprint does not list its members
UNSTATED = "CPU not stated"
_SMALLEST_GROUP = 3  # of two hosts that differ, neither is the odd one
_DEVIATIONS = 9  # median absolute deviations: six standard ones, which 10,000 hosts do not reach


def outliers_in(group: str, hosts: Mapping[str, Mapping[str, Feature]]) -> list[Outlier]:
    """Each figure that is far from its group's, by the group's own scatter and by its tolerance."""
    outliers: list[Outlier] = []
    for name in sorted({name for features in hosts.values() for name in features}):
        having = {host: features[name] for host, features in hosts.items() if name in features}
        if len(having) < _SMALLEST_GROUP:
            continue
        positions = {host: measure_of(name).position(f.value) for host, f in having.items()}
        middle = median(positions.values())
        scatter = median(abs(position - middle) for position in positions.values())
        typical, bound = median(f.value for f in having.values()), max(1, _DEVIATIONS * scatter)
        outliers += (
            Outlier(
                name=host,
                group=group,
                feature=name,
                value=having[host].value,
                typical=typical,
                severity=abs(position - middle) / bound,
            )
            for host, position in positions.items()
            if abs(position - middle) > bound
        )
    return outliers


def measure_of(name: str) -> catalog.Measure:
    """How to compare a workload's feature or a host's. A sweep's point counts as a host's."""
    known = catalog.features().get(name) or catalog.of_host(name)
    return known or catalog.host_measures()["thread_gbps"]


def worst_by_host(outliers: Sequence[Outlier]) -> list[Outlier]:
    worst: dict[str, Outlier] = {}
    for outlier in sorted(outliers, key=lambda outlier: (-outlier["severity"], outlier["name"])):
        worst.setdefault(outlier["name"], outlier)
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
        whole.parts = {member.name: member for member in members if len(members) <= MEMBERS_KEPT}
        whole.groups = {
            group.name: group.to_dict(nested=True) | {"hosts": len(self.groups[group.name])}
            for group in self.pooled_groups()
            if len(self.groups) > 1
        }
        whole.hosts, whole.outliers = len(members), self.outliers
        whole.unreadable = dict(unreadable) or None
        return whole


def survey(members: Sequence[Fingerprint], labels: Sequence[str] | None = None) -> Population:
    """Groups the hosts, by their labels or else by CPU model, and finds the outliers."""
    groups = defaultdict(list)
    labels = labels or [member.hardware or UNSTATED for member in members]
    for label, member in sorted(zip(labels, members, strict=True), key=lambda p: (p[0], p[1].name)):
        groups[label].append(member)
    outliers = [
        outlier
        for label, alike in groups.items()
        for outlier in outliers_in(label, {host.name: host.comparable for host in alike})
    ]
    ordered = sorted(members, key=lambda member: member.name)
    return Population(ordered, dict(groups), worst_by_host(outliers))
