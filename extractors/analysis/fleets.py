"""A fleet folder, reduced to its types of host and the hosts that stand out."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from extractors.analysis import extraction, pooling, population, recordings
from extractors.analysis.runs import Run, load_run
from extractors.base.caller import argument
from extractors.base.display import Result
from extractors.base.errors import InputError
from extractors.model.fingerprint import Feature, Fingerprint, Outlier
from extractors.store.fleets import read_roster


@dataclass
class HostType:
    name: str
    hosts: list[str]
    workloads: list[Fingerprint]  # each point, or the recording, pooled over the hosts
    figures: dict[str, float] = field(default_factory=dict)  # medians of the host features
    cpus: int | None = None


@dataclass(repr=False)
class Fleet(Result):
    path: Path
    types: list[HostType]
    outliers: list[Outlier]
    failed: dict[str, str]

    @property
    def workloads(self) -> list[Fingerprint]:
        return [workload for each in self.types for workload in each.workloads]

    def _headline(self) -> str:
        kinds = ", ".join(f"{len(each.hosts)} of {each.name}" for each in self.types)
        return f"in {self.path}: {kinds}; {len(self.failed)} failed, {len(self.outliers)} outliers"

    def rows(self) -> list[dict[str, Any]]:
        return [{"type": each.name, "hosts": len(each.hosts)} | each.figures for each in self.types]


def load_fleet(path: Path, options: extraction.Options) -> Fleet:
    roster = read_roster(path)
    failed, runs, recorded = roster.failed, {}, []
    for name in sorted(each.folder for each in roster.hosts.values() if not each.error):
        try:
            if roster.kind == "sweep":
                runs[name] = load_run(path / name)
            else:
                recorded.append(recordings.load(path / name, options).fingerprint)
                recorded[-1].name = name
        except InputError as error:
            failed[name] = str(error)
    if not (runs or recorded):
        first = "".join(f" {name}: {why}" for name, why in [*failed.items()][:1])
        raise InputError(
            f"{path} holds no host's run. Continue it with {argument('resume', True)}.{first}"
        )
    if runs:
        return _of_sweeps(path, runs, failed)
    found = population.survey(recorded)
    types = [
        HostType(pooled.name, [each.name for each in found.groups[pooled.name]], [pooled])
        for pooled in found.pooled_groups()
    ]
    return Fleet(path, types, found.outliers, failed)


def _of_sweeps(path: Path, runs: dict[str, Run], failed: dict[str, str]) -> Fleet:
    groups: dict[str, dict[str, Run]] = defaultdict(dict)
    for name, run in runs.items():
        host = run.manifest.host
        model = host.device.name if host.device else f"{host.processor.name} x{len(host.cpus)}"
        groups[model][name] = run
    behind = [
        each
        for label, alike in groups.items()
        for each in population.outliers_in(
            label, {name: _speeds(run) for name, run in alike.items()}
        )
        if _is_behind(each, _speeds(runs[each["name"]])[each["feature"]])
    ]
    types = [_host_type(label, alike) for label, alike in sorted(groups.items())]
    return Fleet(path, types, population.worst_of_each(behind), failed)


def _speeds(run: Run) -> dict[str, Feature]:
    """A sweep too small to show the hierarchy is judged by its points."""
    speeds = {
        n: f for n, f in run.features.items() if population.measure_of(n).direction != "neither"
    }
    return speeds or {
        f"{point.name}: throughput_gbps": point.features["throughput_gbps"]
        for point in run.points
        if "throughput_gbps" in point.features
    }


def _is_behind(outlier: Outlier, own: Feature) -> bool:
    """Only if even its best slices fall short."""
    if population.measure_of(outlier["feature"]).direction == "lower":
        return (own.low or own.value) > outlier["typical"]
    return (own.high or own.value) < outlier["typical"]


def _host_type(label: str, runs: dict[str, Run]) -> HostType:
    twins, figures = defaultdict(list), defaultdict(list)
    for run in runs.values():
        for point in run.points:
            twins[point.name].append(point)
        for name, feature in run.features.items():
            figures[name].append(feature.value)
    points = [
        pooling.pool(alike, f"{label}: {name}").model_copy(
            update={
                key: getattr(alike[0], key) for key in ("kernel", "params", "cores", "automatic")
            }
        )
        for name, alike in twins.items()
    ]
    cpus = len(next(iter(runs.values())).manifest.host.cpus)
    return HostType(label, list(runs), points, {n: median(v) for n, v in figures.items()}, cpus)
