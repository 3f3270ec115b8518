"""A fleet folder: fleet.json, and a run folder for each host that was measured."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, Field

from extractors import documents, files
from extractors.documents import FormatNumber
from extractors.errors import InputError
from extractors.features import extraction, pooling, population
from extractors.features.population import Outlier
from extractors.features.runs import Run, load_run
from extractors.fingerprint import Feature, Fingerprint
from extractors.store import folder as store

Kind = Literal["sweep", "record"]

_SPEEDS = ("_gbps", "_gflops", "_latency_ns")


class Entry(BaseModel):
    hostname: str
    folder: str = Field(pattern=r"^[A-Za-z0-9][\w.-]*$")
    error: str = ""  # empty once its run is stored


class Roster(BaseModel):
    format: FormatNumber = documents.FORMAT
    kind: Kind
    job: dict[str, Any] = {}
    hosts: dict[str, Entry] = {}  # by boot id
    silent_workers: list[str] = []

    @property
    def failed(self) -> dict[str, str]:
        hosts = {each.folder: each.error for each in self.hosts.values() if each.error}
        return hosts | dict.fromkeys(self.silent_workers, "the worker did not answer")


def is_fleet(path: Path) -> bool:
    return os.path.isfile(path / store.ROSTER)  # noqa: PTH113 - a name too long is no error here


def read_roster(path: Path) -> Roster:
    if not is_fleet(path):
        raise InputError(f"{path} is not a fleet folder: it has no {store.ROSTER}.")
    return store.read_json(path / store.ROSTER).validate(Roster)


def save_roster(path: Path, roster: Roster) -> None:
    files.replace(path / store.ROSTER, roster.model_dump_json(indent=1) + "\n")


@dataclass
class HostType:
    name: str
    hosts: list[str]
    workloads: list[Fingerprint]  # each point, or the recording, pooled over the hosts
    figures: dict[str, float] = field(default_factory=dict)  # medians of the host features
    cpus: int | None = None


@dataclass
class Fleet:
    types: list[HostType]
    outliers: list[Outlier]
    failed: dict[str, str]

    @property
    def workloads(self) -> list[Fingerprint]:
        return [workload for each in self.types for workload in each.workloads]


def load_fleet(path: Path, options: extraction.Options) -> Fleet:
    roster = read_roster(path)
    failed, runs, recorded = roster.failed, {}, []
    for name in sorted(each.folder for each in roster.hosts.values() if not each.error):
        try:
            if roster.kind == "sweep":
                runs[name] = load_run(path / name)
            else:
                recorded.append(extraction.extract_one(path / name, options))
                recorded[-1].name = name
        except InputError as error:
            failed[name] = str(error)
    if not (runs or recorded):
        first = "".join(f" {name}: {why}" for name, why in [*failed.items()][:1])
        raise InputError(f"{path} holds no host's run. Continue it with --resume.{first}")
    if runs:
        return _of_sweeps(runs, failed)
    found = population.survey(recorded)
    types = [
        HostType(pooled.name, [each.name for each in found.groups[pooled.name]], [pooled])
        for pooled in found.pooled_groups()
    ]
    return Fleet(types, found.outliers, failed)


def _of_sweeps(runs: dict[str, Run], failed: dict[str, str]) -> Fleet:
    groups: dict[str, dict[str, Run]] = defaultdict(dict)
    for name, run in runs.items():
        host = run.manifest.host
        model = host.device.name if host.device else f"{host.processor.name} x{len(host.cpus)}"
        groups[model][name] = run
    behind = [
        each
        for label, alike in groups.items()
        for each in population.strays(label, {name: _speeds(run) for name, run in alike.items()})
        if _is_behind(each, _speeds(runs[each.name])[each.feature])
    ]
    types = [_host_type(label, alike) for label, alike in sorted(groups.items())]
    return Fleet(types, population.worst_of_each(behind), failed)


def _speeds(run: Run) -> dict[str, Feature]:
    """A sweep too small to show the hierarchy is judged by its points."""
    return {name: each for name, each in run.features.items() if name.endswith(_SPEEDS)} or {
        f"{point.name}: throughput_gbps": point.features["throughput_gbps"]
        for point in run.points
        if "throughput_gbps" in point.features
    }


def _is_behind(stray: Outlier, own: Feature) -> bool:
    """Only if even its best slices fall short."""
    if stray.feature.endswith("_ns"):
        return (own.low or own.value) > stray.typical
    return (own.high or own.value) < stray.typical


def _host_type(label: str, runs: dict[str, Run]) -> HostType:
    twins, figures = defaultdict(list), defaultdict(list)
    for run in runs.values():
        for point in run.points:
            twins[point.name].append(point)
        for name, feature in run.features.items():
            figures[name].append(feature.value)
    points = [
        pooling.pool(alike, f"{label}: {name}").model_copy(
            update={key: getattr(alike[0], key) for key in ("kernel", "params", "cores")}
        )
        for name, alike in twins.items()
    ]
    cpus = len(next(iter(runs.values())).manifest.host.cpus)
    return HostType(label, list(runs), points, {n: median(v) for n, v in figures.items()}, cpus)
