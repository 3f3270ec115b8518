"""Measuring this host, or a fleet. Sizes are bytes or text such as "8MiB"; times are seconds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from extractors.analysis import inputs
from extractors.analysis.inputs import Loadables
from extractors.analysis.runs import Run
from extractors.base.arguments import refuse_unused
from extractors.base.caller import Progress, argument, silent
from extractors.base.errors import PartialResultError
from extractors.doctor.diagnosis import Diagnosis
from extractors.doctor.job import DoctorJob
from extractors.graph.job import GraphCosts, GraphJob
from extractors.model.fingerprint import Fingerprint
from extractors.record.job import RecordJob
from extractors.sweep.job import SweepJob


def run_sweep(
    config: str | Path | None = None,
    *,
    kernel: str | Path | None = None,
    knobs: Mapping[str, object] | None = None,
    repeats: int | None = None,
    counters: str = "auto",
    llc_size: int | str | None = None,
    simulator: str | None = None,
    extra_passes: Iterable[str] = (),
    device: str = "cpu",
    gpu: int = 0,
    isa: str | None = None,
    seed: int = 0,
    against: Loadables = (),
    refine: bool = True,
    output: str | Path | None = None,
    resume: bool = False,
    progress: Progress = silent,
) -> Run:
    """Measures this host, and stores the run in `output` or under ./runs.

    With `against` and `refine`, it goes on to stride points that home in on those references.
    """
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_passes,
    }
    place = {"device": device, "gpu": gpu, "isa": isa}
    job = SweepJob.of(config, kernel, knobs, repeats, seed=seed, resume=resume, **counting, **place)
    job.refine_toward = inputs.workloads_of(inputs.load_all(against))
    if not refine:  # a run holds no matches, so refining is all that the references are for
        refuse_unused(f"with {argument('refine', False)}", against=job.refine_toward)
    return job.run(output, progress)


def record_run(
    command: Sequence[str] | None = None,
    *,
    pid: int | None = None,
    cgroup: str | None = None,
    children: bool = True,
    working_set: bool = False,
    prepare: str | Sequence[str] | None = None,
    load: str | Sequence[str] | None = None,
    requests: float | None = None,
    skip: float | str = 0,
    timeout: float | str = 1800,
    counters: str = "auto",
    llc_size: int | str | None = None,
    simulator: str | None = None,
    extra_passes: Iterable[str] = (),
    interval: float = 1.0,
    duration: float = math.inf,
    device: str = "cpu",
    kernel: str = "",
    launch_skip: int = 0,
    launch_count: int | None = None,
    output: str | Path | None = None,
    check: bool = False,
) -> Fingerprint:
    """Records a command, a process, a cgroup or, given none, the whole host.

    A command that fails gives a fingerprint with a warning; with `check`, a PartialResultError.
    """
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_passes,
    }
    target = {"pid": pid, "cgroup": cgroup, "device": device, "kernel": kernel}
    launches = {"launch_skip": launch_skip, "launch_count": launch_count}
    process = {"children": children, "working_set": working_set}
    window = {
        "prepare": prepare,
        "load": load,
        "requests": requests,
        "skip": skip,
        "timeout": timeout,
    }
    job = RecordJob.of(
        command,
        interval=interval,
        duration=duration,
        **target,
        **launches,
        **process,
        **window,
        **counting,
    )
    try:
        return job.run(output)
    except PartialResultError as error:
        if check:
            raise
        kept: Fingerprint = error.result
        return kept


def run_doctor(
    *,
    validate: bool = False,
    counters: str = "auto",
    llc_size: int | str | None = None,
    simulator: str | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Diagnosis:
    """How this host can get each feature. `validate` holds each counter to a known answer.

    `output` is a file for the evidence, which names no host and so can be sent to others.
    """
    return DoctorJob.checked(
        validates=validate,
        counters=counters,
        llc_size=llc_size,
        simulator=simulator,
        overwrite=overwrite,
    ).run(output, progress)


def cost_graph(
    module: str | Path,
    host: str | Path | Run,
    *,
    extents: int | Mapping[str, int] | None = None,
    measure: bool = False,
    output: str | Path | None = None,
    fingerprint: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> GraphCosts:
    """Which of a sweep's ceilings bounds each operation of a StableHLO module."""
    paths = {
        "module": module,
        "host": host.path if isinstance(host, Run) else host,
        "fingerprint": fingerprint,
    }
    by_name = {"": extents} if isinstance(extents, int) else extents
    job = GraphJob.checked(extents=by_name, measure=measure, overwrite=overwrite, **paths)
    return job.run(output, progress)
