"""A recording from its target to a finished run folder."""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from extractors import host as hosts
from extractors import processes
from extractors.counters import access
from extractors.counters.plan import Plan
from extractors.errors import HostError, InputError
from extractors.sources import choose
from extractors.sources import sampling as sampled
from extractors.sources.callgrind import Simulated
from extractors.sources.choose import Request
from extractors.sources.targets import Command, Target
from extractors.store import folder as store
from extractors.store.folder import Manifest, Recording, RunWriter

SHORTEST_INTERVAL = 0.01


@dataclass(frozen=True)
class Timing:
    interval: float = 1.0
    duration: float = math.inf
    native_pass: bool = False  # when simulating, run once more for the time


def record(
    target: Target, request: Request, timing: Timing, path: Path, announce: Callable[[str], None]
) -> None:
    with ExitStack() as cleanup:
        cleanup.callback(target.close)
        store.check_unused(path, resumable=False)
        manifest = _manifest(target, request, timing)
        plan, recording = manifest.counters, manifest.recording
        assert recording
        if plan.simulation:
            assert isinstance(target, Command)
            announce(f"Simulating {plan.simulation.geometry}. Expect it to run 50 times slower.")
            run = cleanup.enter_context(closing(RunWriter(path, manifest)))
            passes = Simulated(target, timing.duration, announce)
            passes.run(plan.simulation, timing.native_pass)
            run.trace.append(0, 0, 0, passes.seconds, passes.rows)
            recording.ending, recording.failure = passes.ending, passes.trouble
        else:
            sampler = cleanup.enter_context(
                closing(sampled.attach(plan, target, manifest.warnings))
            )
            for line in _what_will_be_missing(plan):
                announce(line)
            run = cleanup.enter_context(closing(RunWriter(path, manifest)))
            recording.ending = sampled.sample(
                run, sampler, target, timing.interval, timing.duration
            )
        note_ending(target, manifest, recording)
        manifest.complete = True
        run.save_manifest()


def _manifest(target: Target, request: Request, timing: Timing) -> Manifest:
    if timing.interval < SHORTEST_INTERVAL or timing.duration <= 0:
        raise InputError("--interval must be 10ms or more, and --duration above zero.")
    if request.mode == "simulate" and not isinstance(target, Command):
        raise InputError("Valgrind cannot attach to what is running. Simulate with: -- COMMAND.")
    host = hosts.detect()
    request = replace(
        request,
        auto_simulates=False,
        user_only=False,
        has_the_host=target.is_whole_host,
        siblings="counted" if target.is_whole_host else "unknown",
    )
    plan = choose.choose(request, host)
    if request.mode != "none" and not plan.software and not isinstance(target, Command):
        raise HostError(f"Cannot count {target.description}: {access.inspect().software}.")
    recording = Recording(
        target=target.description, whole_host=target.is_whole_host, interval_s=timing.interval
    )
    return Manifest(
        kind="record",
        name=target.name,
        command=sys.argv,
        host=host,
        counters=plan,
        recording=recording,
    )


def _what_will_be_missing(plan: Plan) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, why in plan.gaps.items():
        by_reason.setdefault(why, []).append(name)
    lines = [f"{', '.join(names)} will be missing: {why}." for why, names in by_reason.items()]
    return [plan.announcement(), *lines] if plan.mode == "pmu" else lines


def note_ending(target: Target, manifest: Manifest, recording: Recording) -> None:
    recording.exit_status = target.exit_status
    if recording.ending == "interrupted":
        manifest.warnings.append(
            "The recording was interrupted. What was counted until then is kept."
        )
    elif recording.ending == "time" and isinstance(target, Command):
        manifest.warnings.append("The command was stopped when --duration had passed.")
    elif recording.ending == "ended" and not isinstance(target, Command):
        manifest.warnings.append(f"The recording stopped because {target.description} ended.")
    elif target.exit_status and not recording.failure:
        recording.failure = f"it {processes.fate(target.exit_status)}"
