"""A GPU application under its vendor's profiler: a window of the trace for each launch."""

import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from extractors import host as hosts
from extractors.counters.plan import Plan, countable_features
from extractors.errors import HostError, InputError, quoted
from extractors.harness import gpu as device
from extractors.record.run import note_ending
from extractors.sources import vendor_tools as profilers
from extractors.sources.targets import Command
from extractors.store import folder as store
from extractors.store.folder import Manifest, Recording, RunWriter


@dataclass(frozen=True)
class Profiling:
    api: str
    kernels: str = ""  # a regular expression
    every_pass: bool = False


def record(
    command: Command, asked: Profiling, duration: float, path: Path, announce: Callable[[str], None]
) -> None:
    try:
        re.compile(asked.kernels)
    except re.error as error:
        raise InputError(
            f"--kernel {quoted(asked.kernels)} is no regular expression: {error}."
        ) from None
    store.check_unused(path, resumable=False)
    if not (profiler := profilers.find(asked.api, device.architectures(asked.api, 0))):
        raise HostError(f"Cannot count: {profilers.ABSENT[asked.api]}.")
    gaps = dict.fromkeys(countable_features(), "a GPU has no such feature")
    gaps |= dict.fromkeys(profilers.FEATURES, "it takes a second run. Add --extra-pass l2")
    gaps["dram_utilization"] = "the profiler does not give the memory's peak"
    plan = Plan(
        mode="pmu", reason=f"{profiler.name} is installed", profiler=profiler.name, gaps=gaps
    )
    recording = Recording(
        target=command.description, whole_host=False, interval_s=0, ending="ended"
    )
    manifest = Manifest(
        kind="record",
        name=command.name,
        command=sys.argv,
        host=hosts.detect(),
        counters=plan,
        recording=recording,
    )

    with tempfile.TemporaryDirectory() as name:
        wrappers = profiler.wrappers(Path(name), asked.kernels, may_rerun=False)
        wrappers = wrappers if asked.every_pass else wrappers[:1]
        for number, wrapper in enumerate(wrappers, 1):
            announce(f"Run {number} of {len(wrappers)}, under {profiler.name}. Kernels take turns.")
            with closing(command):
                command.start(wrapper)
                try:
                    recording.ending = "ended" if command.wait(duration) else "time"
                except KeyboardInterrupt:
                    recording.ending = "interrupted"
            if command.exit_status != 0:
                break
        try:
            trace = profilers.as_trace(profiler.launches(Path(name), asked.kernels))
        except HostError as error:
            status = f" The run ended with status {command.exit_status}." * bool(
                command.exit_status
            )
            raise HostError(f"Cannot count {command.name}: {error}.{status}") from None

    plan.meanings, recording.kernels = trace.notes.meanings, trace.points
    with closing(RunWriter(path, manifest)) as run:
        for window, (kernel, seconds) in enumerate(zip(trace.point, trace.duration, strict=True)):
            run.trace.append(kernel, window, 0, seconds, trace.rows(window))
        note_ending(command, manifest, recording)
        manifest.complete = True
        run.save_manifest()
