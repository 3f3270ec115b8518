"""The functions behind the commands."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from extractors import inputs as references
from extractors.errors import InputError, PerfprintError
from extractors.features import builtin, extraction, population
from extractors.features.extraction import Options
from extractors.features.runs import Run, load_run
from extractors.fingerprint import Fingerprint, feature_name
from extractors.inputs import Loadable
from extractors.jobs.extract import reduce_all
from extractors.kernels import config as configs
from extractors.match import ranking
from extractors.match.ranking import Comparison
from extractors.record import run as recorder
from extractors.record.run import Timing
from extractors.report.document import Report
from extractors.sources import targets as recordable
from extractors.sources.choose import Request
from extractors.sources.targets import Target
from extractors.store import folder as store
from extractors.store.fits import Fit
from extractors.store.folder import Manifest
from extractors.sweep import run as sweeps
from extractors.sweep.run import Settings
from extractors.sweep.schedule import Progress


def _silent(activity: str, done: int, planned: int) -> None:
    pass


def run_sweep(
    config: str | Path | None = None,
    *,
    kernel: str | None = None,
    knobs: Mapping[str, object] | None = None,
    counters: str = "auto",
    llc_size: int | None = None,
    output: str | Path | None = None,
    device: str = "cpu",
    gpu: int = 0,
    isa: str | None = None,
    seed: int = 0,
    progress: Progress = _silent,
) -> Run:
    """Measures this host, and stores the run in `output` or under ./runs."""
    settings = Settings(Request(counters, llc_size), isa, seed, device, gpu)
    manifest = sweeps.plan(configs.load(config, kernel, knobs, settings.kind), settings)
    return measure(manifest, Path(output or store.default_path(manifest.name)), settings, progress)


def measure(manifest: Manifest | None, path: Path, settings: Settings, progress: Progress) -> Run:
    """With no manifest, continues the run in `path`."""
    try:
        if manifest:
            sweeps.start(manifest, path, settings, progress)
        else:
            sweeps.resume(path, progress)
    except KeyboardInterrupt:
        with suppress(PerfprintError):
            _reduce_and_save(path)
        raise
    return _reduce_and_save(path)


def _reduce_and_save(path: Path) -> Run:
    run = load_run(path)
    store.save_features(path, run.to_dict())
    return run


def record_run(
    command: Sequence[str] | None = None,
    *,
    pid: int | None = None,
    cgroup: str | None = None,
    counters: str = "auto",
    llc_size: int | None = None,
    interval: float = 1.0,
    duration: float = math.inf,
    output: str | Path | None = None,
) -> Fingerprint:
    """Records a command, a process, a cgroup or, given none, the whole host. Times are seconds."""
    target = recordable.named(command, pid, cgroup)
    path = Path(output or store.default_path(target.name))
    request = Request(counters, llc_size, passes=("llc",))
    return record_target(target, request, Timing(interval, duration), path, lambda _: None)


def record_target(
    target: Target, request: Request, timing: Timing, path: Path, announce: Callable[[str], None]
) -> Fingerprint:
    recorder.record(target, request, timing, path, announce)
    return reduce_recording(path)


def reduce_recording(path: Path) -> Fingerprint:
    fingerprint = extraction.extract_one(path, Options())
    store.save_features(path, fingerprint.to_dict())
    return fingerprint


def extract(
    traces: str | Path | Sequence[str | Path],
    *,
    cores: float | None = None,
    cpu: str | None = None,
    by: str | None = None,
    start: float = 0,
    end: float = math.inf,
    steady: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Fingerprint:
    """The fingerprint of one recording, or of several pooled. `start` and `end` are seconds."""
    paths = [traces] if isinstance(traces, str | Path) else traces
    options = Options(cores, cpu, by, start, end, steady)
    reduced = reduce_all(paths, options, jobs, scheduler)
    return population.survey(reduced.members).fingerprint(reduced.unreadable)


def load(name: Loadable) -> list[Fingerprint]:
    """A run's points, a fingerprint file, a trace, a folder of those, or a built-in name."""
    return references.load(name, Options())


def compare(
    subject: Loadable | Iterable[Loadable],
    against: Loadable | Iterable[Loadable] = (),
    *,
    features: Iterable[str] = (),
    cores: float | None = None,
    cpu: str | None = None,
    steady: bool = False,
    phases: bool = False,
) -> Comparison:
    """Ranks every pair. With no reference, the built-in fingerprints are used."""
    only, options = feature_names(features), Options(cores, cpu, steady=steady)
    sides = [references.load_all(_several(subject), options), targets(against, options)]
    subjects, wanted = map(references.each_phase, sides) if phases else sides
    return ranking.rank(subjects, wanted, only)


def targets(against: Loadable | Iterable[Loadable], options: Options) -> list[Fingerprint]:
    return references.load_all(_several(against), options) or list(
        builtin.builtin_fingerprints().values()
    )


def feature_names(given: Iterable[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    try:
        return [feature_name(name) for text in texts for name in text.split(",") if name.strip()]
    except ValueError as error:
        raise InputError(f"--features: {error}") from None


def tune_to(
    target: Loadable,
    *,
    features: Iterable[str] = (),
    counters: str = "auto",
    llc_size: int | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    progress: Progress = _silent,
) -> Fit:
    """Fits the mix kernel to a fingerprint, and stores the search."""
    from extractors.tune import run as tuning  # it imports scipy

    wanted = tuning.one_target(load(target), str(target))
    only = feature_names(features)
    problem = tuning.Problem(
        target=wanted, only=only, counters=counters, llc_size=llc_size, seed=seed
    )
    return tuning.Tuner(problem).run(
        Path(output or store.default_path(f"tune-{wanted.name}")), progress
    )


def build_report(
    runs: Loadable | Iterable[Loadable],
    against: Loadable | Iterable[Loadable] = (),
    *,
    kernel: str = "",
    scope: str = "",
    per: str = "second",
    threshold: float = 0.05,
) -> Report:
    """The first run is the subject, and the baseline for any others."""
    from extractors.report import compose, material

    materials = [material.gather(each, kernel, scope) for each in _several(runs)]
    if scope and materials[0].trace is None:
        raise InputError(f"{materials[0].name} has no scopes. Only recordings and traces do.")
    first, wanted = materials[0], references.load_all(_several(against), Options())
    if not wanted and first.fit:
        wanted = [first.fit.target] if first.fit.target else []
    elif not wanted and first.workloads[0].device == "cpu":
        wanted = targets((), Options())
    return compose.compose(materials, wanted, per, threshold)


def _several(given: Loadable | Iterable[Loadable]) -> list[Loadable]:
    return [given] if isinstance(given, Loadable) else list(given)
