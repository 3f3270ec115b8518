"""A sweep from its configuration to a finished run folder."""

import sys
from dataclasses import dataclass
from pathlib import Path

from extractors import host as hosts
from extractors.counters import choose
from extractors.counters.plan import Siblings
from extractors.errors import InputError
from extractors.host import Host
from extractors.sweep import build, pacing, points, store
from extractors.sweep.config import SweepConfig
from extractors.sweep.points import Point
from extractors.sweep.schedule import Progress, Scheduler, slices_a_point
from extractors.sweep.store import Manifest, RunWriter


@dataclass(frozen=True)
class Settings:
    counters: str = "auto"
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
        counters=choose.choose(settings.counters, host, _siblings(expanded, host)),
        config=config.model_dump(mode="json", by_alias=True),
        repeats=config.repeats,
        slice_ms=config.slice_ms,
        points=expanded,
    )


def _siblings(planned: list[Point], host: Host) -> Siblings:
    return "unknown" if any(each.number("threads") > host.cores for each in planned) else "idle"


def expected_seconds(manifest: Manifest) -> float:
    slices = slices_a_point(manifest.repeats, len(manifest.counters.passes))
    return pacing.expected_seconds(manifest.points, slices, manifest.slice_ms)


def start(manifest: Manifest, path: Path, settings: Settings, progress: Progress) -> None:
    store.check_unused(path)
    progress("Compiling", 0, 1)
    manifest.build = build.build(settings.isa)
    _measure(RunWriter(path, manifest), progress)


def to_resume(path: Path, asked: Manifest | None) -> Manifest:
    """The stored run, provided that it is the sweep that was asked for, if any was."""
    stored = store.read_manifest(path)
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
        run.manifest.complete = True
        run.save_manifest()
    finally:
        run.close()
