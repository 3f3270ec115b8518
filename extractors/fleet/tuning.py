"""A search whose candidates are spread over hosts of one model."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from extractors.base.caller import Progress
from extractors.base.errors import HostError, InputError, PartialResultError
from extractors.fleet.cluster import Cluster, connect
from extractors.model import catalog
from extractors.model.fingerprint import Params
from extractors.store.fits import Evaluation, Fit
from extractors.store.manifest import TuneOptions
from extractors.sweep.job import open_host
from extractors.tune.job import TuneJob
from extractors.tune.subjects import Subject
from extractors.tune.tuner import Tuner

_BASELINE_EFFORT = 3  # its noise would tilt every candidate of its host


def run(
    job: TuneJob, scheduler: str, output: str | Path | None, seconds: float, progress: Progress
) -> Fit:
    with connect(scheduler) as cluster:
        tuner = _tuner_on(cluster, job, seconds)
        tuner.subject = spread = FleetEvaluator(cluster, tuner.subject, seconds)
        fit = tuner.run(output, progress, job.resume)
    if spread.lost:
        raise PartialResultError(
            f"The fit is whole, but hosts were lost: {'; '.join(spread.lost)}.", fit
        )
    return fit


def _tuner_on(cluster: Cluster, problem: TuneOptions, seconds: float) -> Tuner:
    """Planned on one of the hosts, since this machine's caches and counters are not theirs."""
    if len(models := _models(cluster, problem, seconds)) > 1:
        raise InputError(
            f"tune needs hosts of one model, and the cluster has {', '.join(sorted(models))}. "
            "Start workers on one of those."
        )
    problem = problem.model_copy(update={"hosts": problem.hosts or len(cluster.hosts)})
    (outcome,) = cluster.run({next(iter(cluster.hosts)): partial(_plan, problem)}, seconds)
    if outcome.error:
        raise HostError(outcome.error)
    tuner: Tuner = outcome.value
    return tuner


def _models(cluster: Cluster, problem: TuneOptions, seconds: float) -> set[str]:
    """Of what is tuned: the hosts' CPUs, or their GPUs."""
    if problem.device == "cpu":
        return {each.identity.model for each in cluster.hosts.values()}
    asked = dict.fromkeys(cluster.hosts, partial(_device_model, problem))
    outcomes = [*cluster.run(asked, seconds)]
    if failed := next((each for each in outcomes if each.error), None):
        raise HostError(f"{cluster.hosts[failed.boot_id].identity.hostname}: {failed.error}")
    return {each.value for each in outcomes}


def _device_model(problem: TuneOptions, _: Path) -> str:
    return open_host(problem.device, problem.gpu)[0].processor.name


def _plan(problem: TuneOptions, _: Path) -> Tuner:
    return Tuner(problem)


def _evaluate(
    subject: Subject, numbered: dict[str, Params], effort: int, scratch: Path
) -> list[Evaluation]:
    folders = [scratch / number for number in numbered]
    found = subject.measure(list(numbered.values()), folders, effort)
    return [each.model_copy(update={"run": ""}) for each in found]


def rescaled(found: Evaluation, own: Evaluation, first: Evaluation) -> Evaluation:
    """What the first host would have measured, going by the two hosts' baselines."""
    features = dict(found.features)
    for name, feature in found.features.items():
        spec = catalog.features().get(name)
        is_rate = not spec or spec.kind != "share"
        ours, theirs = own.values.get(name), first.values.get(name)
        if is_rate and feature.source != "simulated" and ours and theirs:
            scaled = {"value": feature.value * theirs / ours, "low": None, "high": None}
            features[name] = feature.model_copy(update=scaled | {"median": None})
    return found.model_copy(update={"features": features})


class FleetEvaluator:
    """Exploring uses every host. The finalists and the reported figures come from one, unscaled."""

    def __init__(self, cluster: Cluster, subject: Subject, seconds: float) -> None:
        self._cluster, self._subject, self._seconds = cluster, subject, seconds
        self._hosts = list(cluster.hosts)
        self.lost: list[str] = []
        self._baselines: dict[str, Evaluation] = {}

    def measure(
        self, candidates: Sequence[Params], folders: Sequence[Path], effort: int
    ) -> Iterator[Evaluation]:
        if effort == 1 and not self._baselines:
            shares = {host: {"000": candidates[0]} for host in self._hosts}
            measured = self._run(shares, _BASELINE_EFFORT)
            self._baselines = {h: measured[h][0] for h in self._hosts if h in measured}
        pending = {folder.name: each for folder, each in zip(folders, candidates, strict=True)}
        results: dict[str, Evaluation] = {}
        while pending:  # a lost host's candidates go to the others
            hosts = self._hosts[: len(pending) if effort == 1 else 1]
            shares = {h: dict([*pending.items()][n :: len(hosts)]) for n, h in enumerate(hosts)}
            for host, found in self._run(shares, effort).items():
                for number, each in zip(shares[host], found, strict=True):
                    first = next(iter(self._baselines.values()), each)
                    own = self._baselines[host] if effort == 1 else first
                    results[number] = each if own is first else rescaled(each, own, first)
                    results[number].host = host
                    del pending[number]
        return (results[folder.name] for folder in folders)

    def _run(
        self, shares: dict[str, dict[str, Params]], effort: int
    ) -> dict[str, list[Evaluation]]:
        work = {h: partial(_evaluate, self._subject, each, effort) for h, each in shares.items()}
        found = {}
        for outcome in self._cluster.run(work, self._seconds):
            if not outcome.error:
                found[outcome.boot_id] = outcome.value
                continue
            self._hosts.remove(outcome.boot_id)
            name = self._cluster.hosts[outcome.boot_id].identity.hostname
            self.lost.append(f"{name} ({outcome.boot_id}): {outcome.error}")
            if not self._hosts:
                raise HostError(f"Every host was lost. The last was {self.lost[-1]}.")
        return found
