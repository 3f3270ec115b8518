"""A sweep from its configuration to a finished run folder."""

import math
import sys
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from extractors import host as hosts
from extractors.counters import choose
from extractors.counters.choose import Request
from extractors.counters.plan import Siblings
from extractors.errors import HostError, InputError
from extractors.host import Host
from extractors.sweep import build, pacing, points, probe, simulate, store
from extractors.sweep.config import SweepConfig
from extractors.sweep.points import Point
from extractors.sweep.schedule import Progress, Scheduler, slices_a_point
from extractors.sweep.store import Manifest, RunWriter
from extractors.trace import Row, Series

_SECONDS_A_SIMULATION, _SECONDS_TO_START_VALGRIND = 0.2, 3


@dataclass(frozen=True)
class Settings:
    counters: Request = field(default_factory=Request)
    isa: str | None = None
    seed: int = 0


def plan(config: SweepConfig, settings: Settings) -> Manifest:
    """Everything that can be refused without compiling or writing."""
    host = hosts.detect()
    expanded = points.expand(config, host)
    return Manifest(
        name=config.name,
        command=sys.argv,
        seed=settings.seed,
        host=host,
        counters=choose.choose(
            replace(settings.counters, siblings=_siblings(expanded, host)), host
        ),
        config=config.model_dump(mode="json", by_alias=True),
        repeats=config.repeats,
        slice_ms=config.slice_ms,
        points=expanded,
    )


def _siblings(planned: list[Point], host: Host) -> Siblings:
    return "unknown" if any(each.number("threads") > host.cores for each in planned) else "idle"


def expected_seconds(manifest: Manifest) -> float:
    slices = slices_a_point(manifest.repeats, len(manifest.counters.passes))
    seconds = pacing.expected_seconds(manifest.points, slices, manifest.slice_ms)
    if simulation := manifest.counters.simulation:
        jobs = len(manifest.points) * len(simulation.passes)
        seconds += (
            jobs * _SECONDS_A_SIMULATION / len(manifest.host.cpus) + _SECONDS_TO_START_VALGRIND
        )
    return seconds


def start(manifest: Manifest, path: Path, settings: Settings, progress: Progress) -> None:
    store.check_unused(path)
    progress("Compiling", 0, 1)
    manifest.build = build.build(settings.isa)
    if manifest.counters.passes:
        command = [str(manifest.build.binary)]
        manifest.counters.silent = probe.silent_events(command, manifest.counters, manifest.host)
    _measure(RunWriter(path, manifest), progress)


def to_resume(path: Path, asked: Manifest | None) -> Manifest:
    """The stored run, provided that it is the sweep that was asked for, if any was."""
    stored = store.read_manifest(path)
    if stored.kind != "sweep":
        raise InputError(f"{path} holds a {stored.kind} run, which sweep cannot continue.")
    if asked and asked.config["sweeps"] != stored.config.get("sweeps"):
        raise InputError(
            f"{path} holds a different sweep. Continue that one with --resume and -o alone, "
            "or choose another folder."
        )
    return stored


def resume(path: Path, progress: Progress) -> None:
    manifest = store.read_manifest(path)
    if manifest.complete:
        return
    here, there = hosts.detect(), manifest.host
    if (here.processor, here.cpus, here.caches) != (there.processor, there.cpus, there.caches):
        raise InputError(
            f"{path} was measured on {len(there.cpus)} CPUs of {there.processor.name}, which are "
            "not the ones here. Resume it there, or start a new run."
        )
    progress("Compiling", 0, 1)
    built = build.build(manifest.build.isa if manifest.build else None)
    if manifest.build and manifest.build.binary.name != built.binary.name:
        manifest.warnings.append("The compiler, its flags or the kernels changed during the run.")
    manifest.build = built
    _measure(RunWriter(path, manifest, resume=True), progress)


def _measure(run: RunWriter, progress: Progress) -> None:
    try:
        Scheduler(run, progress).measure()
        _simulate(run, progress)
        run.manifest.complete = True
        run.save_manifest()
    finally:
        run.close()


def _simulate(run: RunWriter, progress: Progress) -> None:
    manifest, plan = run.manifest, run.manifest.counters
    if not plan.simulation:
        return
    stored = store.read_trace(run.path, manifest)
    done = {
        (stored.points[n], repeat) for n, repeat in zip(stored.point, stored.repeat, strict=True)
    }
    jobs = simulate.jobs_for(manifest.points, plan.simulation, manifest.host)
    jobs = [job for job in jobs if (str(job.index), store.SIMULATED[job.which]) not in done]
    progress("Simulating", 0, len(jobs))
    try:
        with closing(
            simulate.Simulator(plan.simulation, manifest.host, manifest.seed).run(jobs)
        ) as results:
            for count, (job, counts) in enumerate(results, 1):
                rows = [Row(Series(event), value) for event, value in counts.items()]
                run.trace.append(job.index, store.SIMULATED[job.which], 0, math.nan, rows)
                progress("Simulating", count, len(jobs))
    except HostError as error:
        if plan.reason == choose.ASKED_FOR:
            raise
        # Nobody asked for it, so its failure does not cost the timings.
        manifest.warnings.append(str(error))
        plan.gaps = dict.fromkeys(plan.gaps, "the simulation failed")
