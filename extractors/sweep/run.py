"""A sweep from its configuration to a finished run folder."""

import math
import sys
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from extractors import host as hosts
from extractors.counters.plan import Plan, Siblings
from extractors.errors import HostError, InputError, choices, quoted
from extractors.harness import build
from extractors.harness import gpu as device
from extractors.harness.build import Build
from extractors.host import Host
from extractors.kernels import points
from extractors.kernels.config import SweepConfig
from extractors.kernels.points import Point
from extractors.kernels.registry import DeviceKind
from extractors.sources import choose, probe
from extractors.sources import profiler as counting
from extractors.sources import simulated_points as simulate
from extractors.sources import vendor_tools as profilers
from extractors.sources.choose import Request
from extractors.store import folder as store
from extractors.store.folder import Manifest, RunWriter
from extractors.sweep import pacing
from extractors.sweep.schedule import Progress, Scheduler, slices_a_point
from extractors.trace import Row, Series

DEVICES = ("cpu", "cuda", "hip", "opencl")


@dataclass(frozen=True)
class Settings:
    counters: Request = field(default_factory=Request)
    isa: str | None = None
    seed: int = 0
    device: str = "cpu"  # or a GPU's API
    gpu: int = 0

    @property
    def kind(self) -> DeviceKind:
        return "cpu" if self.device == "cpu" else "gpu"


def survey(settings: Settings) -> tuple[Host, Build | None]:
    """A device can be described only by its harness, so that is built here."""
    if settings.device not in DEVICES:
        raise InputError(
            f"There is no device {quoted(settings.device)}. {choices(settings.device, DEVICES)}"
        )
    if settings.kind == "cpu":
        return hosts.detect(), None
    return device.open_device(settings.device, settings.gpu)


def counters_for(request: Request, host: Host) -> Plan:
    return (
        counting.plan_for(request.mode, host.device)
        if host.device
        else choose.choose(request, host)
    )


def plan(config: SweepConfig, settings: Settings) -> Manifest:
    """Everything that can be refused without measuring or writing."""
    host, built = survey(settings)
    expanded = points.expand(config, host, settings.isa)
    return Manifest(
        name=config.name,
        command=sys.argv,
        seed=settings.seed,
        host=host,
        build=built,
        counters=counters_for(replace(settings.counters, siblings=_siblings(expanded, host)), host),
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
    return seconds + simulate.expected_seconds(manifest.points, manifest.counters, manifest.host)


def start(manifest: Manifest, path: Path, settings: Settings, progress: Progress) -> None:
    store.check_unused(path)
    progress("Compiling", 0, 1)
    manifest.build = manifest.build or build.build(settings.isa, points.codes_for(manifest.points))
    if manifest.counters.passes:
        command = manifest.build.command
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
    there = manifest.host
    here, built = survey(
        Settings(device=there.device.api, gpu=there.device.index) if there.device else Settings()
    )
    if (here.processor, here.cpus, here.caches) != (there.processor, there.cpus, there.caches):
        raise InputError(
            f"{path} was measured on {len(there.cpus)} CPUs of {there.processor.name}, which are "
            "not the ones here. Resume it there, or start a new run."
        )
    progress("Compiling", 0, 1)
    isa = manifest.build.isa if manifest.build else None
    built = built or build.build(isa, points.codes_for(manifest.points))
    if manifest.build and manifest.build.binary.name != built.binary.name:
        manifest.warnings.append("The compiler, its flags or the kernels changed during the run.")
    manifest.build = built
    _measure(RunWriter(path, manifest, resume=True), progress)


def _measure(run: RunWriter, progress: Progress) -> None:
    try:
        Scheduler(run, progress).measure()
        _simulate(run, progress)
        _profile(run, progress)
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
    isa = manifest.build.isa if manifest.build else None
    jobs = simulate.jobs_for(manifest.points, plan, manifest.host, isa)
    jobs = [job for job in jobs if (str(job.index), store.SIMULATED[job.which]) not in done]
    progress("Simulating", 0, len(jobs))
    try:
        codes = points.codes_for(job.point for job in jobs)
        simulator = simulate.Simulator(plan.simulation, manifest.host, manifest.seed, codes)
        with closing(simulator.run(jobs)) as results:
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


def _profile(run: RunWriter, progress: Progress) -> None:
    """A profiler that fails or is denied costs only its own features."""
    manifest, plan = run.manifest, run.manifest.counters
    if not (plan.profiler and manifest.build and manifest.host.device):
        return
    progress(f"Counting with {plan.profiler}", 0, 1)
    try:
        counted = counting.count(manifest.points, manifest.build, manifest.host.device, plan)
    except HostError as error:
        manifest.warnings.append(f"Only timed features were measured: {error}.")
        plan.gaps |= dict.fromkeys(profilers.FEATURES, str(error))
        return
    run.save_manifest()
    for index, rows in counted.items():
        run.trace.append(index, store.PROFILED, 0, math.nan, rows)
