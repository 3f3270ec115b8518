"""Fitting a proxy or searching knobs, and replaying the result."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from extractors import documents
from extractors.caller import Progress, silent
from extractors.features.extraction import Options
from extractors.features.runs import Run
from extractors.fleet import tuning
from extractors.inputs import Loadables
from extractors.store.fits import Fit, load_fit
from extractors.tune import replay as replays
from extractors.tune.job import TuneJob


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
    timeout: float | str = 1800,
    progress: Progress = silent,
) -> Fit:
    """Finds the knobs that meet `target` or give the most of one feature, and stores the search."""
    goal = {"maximize": maximize, "tolerance": tolerance, "command": command, "threads": threads}
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_passes,
    }
    search = {"evaluations": evaluations, "max_time": max_time, "seed": seed, "resume": resume}
    settings = goal | counting | search | {"device": device, "gpu": gpu}
    options = Options(cores, cpu, steady=steady)
    job = TuneJob.of(target, options, space, kernel, knobs, features, output, **settings)
    if scheduler is None:
        return job.run(output, progress)
    return tuning.run(job, scheduler, output, documents.seconds("timeout", timeout), progress)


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
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_passes,
    }
    seconds = documents.seconds("duration", duration)
    return replays.job_for(load_fit(fit), seconds, knobs or {}, gpu=gpu, **counting).run(
        output, progress
    )


def export_proxy(fit: Fit | str | Path, folder: str | Path) -> None:
    """Writes a fitted proxy as stand-alone C."""
    replays.export(load_fit(fit), Path(folder))
