"""Runs a simulated command again at its real speed, for its time."""

import statistics
import time
from contextlib import closing

from extractors.base.caller import note
from extractors.base.errors import HostError
from extractors.sources.harness import build, clock
from extractors.sources.simulator import hidden_code, same_work
from extractors.sources.simulator.contention import Contention
from extractors.sources.simulator.hidden_code import HiddenCode
from extractors.sources.simulator.same_work import SimulatedRun
from extractors.sources.source import Schedule
from extractors.sources.targets.target import Target
from extractors.store.manifest import Manifest, NativeRun, Recording

_MOST_RUNS, _SECONDS_OF_RUNS = 9, 2  # a short command is repeated until it reaches either
# Often enough to see most of the shortest run that can be timed, and seldom in a long one.
_SOONEST_POLL_SECONDS, _LATEST_POLL_SECONDS, _POLLS = 0.01, 0.5, 20


def time_natively(
    target: Target, schedule: Schedule, manifest: Manifest, simulated: SimulatedRun
) -> None:
    """Adds the run of median length to the manifest, with whatever sets it apart."""
    recording = manifest.recording
    assert recording and target.command
    if not ended_well(recording, target):
        return
    note("Running it again natively, for its time.")
    harness, target.command.wrapper = build.build().command, []
    hidden, may_hide_code = HiddenCode(), simulated.asks_cpuid and hidden_code.extensions_of_host()
    runs: list[NativeRun] = []
    clocks = [clock.measure_ghz(harness, manifest.host)]
    while not runs or _is_worth_repeating(runs):
        if len(runs) == 1:
            note("One short run is a poor measure, so it runs a few more times.")
        if may_hide_code:
            target.command.get_ready()
            hidden.attach(target.command.family()[0])
        if not (run := _timed(target, schedule, recording, hidden)):
            return
        runs.append(run)
        clocks.append(clock.measure_ghz(harness, manifest.host))
    runs = [run for run in runs if run.lost_seconds is not None] or runs
    native = recording.native = sorted(runs, key=lambda run: run.user_seconds)[(len(runs) - 1) // 2]
    ghz = manifest.clock_ghz = statistics.median(clocks)
    if may_hide_code and native.can_be_timed:
        native.other_code = hidden.difference()
    native.other_work = same_work.difference(simulated, native, ghz, bool(target.load))


def ended_well(recording: Recording, target: Target) -> bool:
    return recording.ending == "ended" and not (recording.failure or target.failure())


def _is_worth_repeating(runs: list[NativeRun]) -> bool:
    has_time = sum(run.seconds for run in runs) < _SECONDS_OF_RUNS
    return runs[0].can_be_timed and has_time and len(runs) < _MOST_RUNS


def _timed(
    target: Target, schedule: Schedule, recording: Recording, hidden: HiddenCode
) -> NativeRun | None:
    """One native run. None if it failed."""
    with closing(target), closing(hidden):
        try:
            target.get_ready()
        except HostError as error:
            recording.failure = f"its native run stopped before the load. {error}".rstrip(".")
            return None
        run = _counted_part(target, schedule, recording, hidden)
    return run if ended_well(recording, target) else None


def _counted_part(
    target: Target, schedule: Schedule, recording: Recording, hidden: HiddenCode
) -> NativeRun:
    command, load = target.command, target.load
    assert command

    def poll() -> float:
        hidden.poll()
        contention.poll([*command.family(), *(load.family() if load else [])])
        due = (time.monotonic() - started) / _POLLS
        return min(max(due, _SOONEST_POLL_SECONDS), _LATEST_POLL_SECONDS)

    hidden.skip()
    contention, before = Contention(command.family()), command.usage()
    started = time.monotonic()
    target.start()
    recording.ending = target.wait(schedule.duration, poll)
    seconds, used = time.monotonic() - started, command.usage().since(before)
    cpu_seconds = used.cpu_seconds + (load.usage().cpu_seconds if load else 0)
    return NativeRun(
        seconds=seconds,
        user_seconds=used.user,
        system_seconds=used.system,
        io_bytes=used.io_bytes,
        lost_seconds=contention.lost(seconds, cpu_seconds),
    )
