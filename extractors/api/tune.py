"""Fitting a proxy or searching knobs, and replaying the result."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from extractors.analysis import inputs, trace_options
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Loadables
from extractors.analysis.runs import Run
from extractors.api import tune_checks
from extractors.base import documents, files
from extractors.base.arguments import refuse_changed, refuse_unused
from extractors.base.caller import Progress, argument, silent
from extractors.fleet import tuning
from extractors.model import counting
from extractors.model.fingerprint import feature_names
from extractors.model.settings import Settings
from extractors.store.fits import Fit, load_fit
from extractors.tune import replay as replays
from extractors.tune.job import TuneJob

_HOST_TIMEOUT = 1800


def tune_to(
    target: Loadables | None = None,
    *,
    maximize: str = "",
    features: Iterable[str] = (),
    tolerance: float = 0.05,
    space: str | Path | Mapping[str, object] | None = None,
    kernel: str | Path | None = None,
    knobs: Mapping[str, object] | None = None,
    command: Sequence[str] = (),
    threads: int | None = None,
    counters: str = "auto",
    llc_size: int | str | None = None,
    simulator: str | None = None,
    extra_passes: Iterable[str] = (),
    device: str = "cpu",
    gpu: int = 0,
    cores: float | None = None,
    cpu: str | None = None,
    steady: bool = False,
    evaluations: int | None = None,
    max_time: float | str | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    timeout: float | str = _HOST_TIMEOUT,
    progress: Progress = silent,
) -> Fit:
    """Finds the knobs that meet `target` or give the most of one feature, and stores the search."""
    goal = {"maximize": maximize, "tolerance": tolerance, "command": command, "threads": threads}
    counts = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_passes,
    }
    search = {"evaluations": evaluations, "max_time": max_time, "seed": seed, "resume": resume}
    settings = goal | counts | search | {"device": device, "gpu": gpu}
    options = Options(cores, cpu, steady=steady)
    seconds, targets = (
        documents.seconds("timeout", timeout),
        inputs.several(() if target is None else target),
    )
    if scheduler is None:
        refuse_unused(f"without {argument('scheduler')}", timeout=seconds != _HOST_TIMEOUT)
    if not targets:
        refuse_unused(f"without {argument('target')}", cores=cores, cpu=cpu, steady=steady)
    asked = TuneJob.checked(**settings, only=feature_names(features))
    settings["extra_passes"] = asked.extra_passes  # an iterator can be read only once
    job = TuneJob.of(targets, options, space, kernel, knobs, asked.only, output, **settings)
    if job.resume:
        refuse_changed(
            output,
            **tune_checks.differences(asked, job),
            target=targets and not tune_checks.has_targets(job, inputs.load_all(targets, options)),
            space=(space or kernel) and not tune_checks.has_space(job, space, kernel, knobs),
        )
    else:
        trace_options.check(options, targets, [*filter(None, [job.target]), *job.other_targets])
        tune_checks.settle(job, knobs or {})
    if scheduler is None:
        return job.run(output, progress)
    return tuning.run(job, scheduler, output, seconds, progress)


def replay(
    fit: Fit | str | Path,
    *,
    duration: float | str = 1.0,
    knobs: Mapping[str, object] | None = None,
    counters: str = "auto",
    llc_size: int | str | None = None,
    simulator: str | None = None,
    extra_passes: Iterable[str] = (),
    gpu: int = 0,
    output: str | Path | None = None,
    progress: Progress = silent,
) -> Run:
    """Runs a fitted kernel on this host, and stores an ordinary run."""
    fitted, seconds = load_fit(fit), documents.seconds("duration", duration)
    settings = documents.from_arguments(
        Settings,
        counters=counters,
        llc_size=llc_size,
        simulator=simulator,
        extra_passes=extra_passes,
        device=fitted.device,
        gpu=gpu,
    )
    counting.settle(settings)
    return replays.job_for(fitted, seconds, knobs or {}, **dict(settings)).run(output, progress)


def export_proxy(fit: Fit | str | Path, folder: str | Path) -> None:
    """Writes a fitted proxy as stand-alone C."""
    files.check_outside_runs(Path(folder))
    replays.export(load_fit(fit), Path(folder))
