"""A GPU's counters, through its vendor's profiler, in passes apart from the timing."""

import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from extractors.base.caller import Progress, Stage, argument, note
from extractors.base.errors import HostError
from extractors.base.files import system_text
from extractors.base.reasons import Reason
from extractors.kernels.points import ON_DEVICE, Point
from extractors.model import catalog
from extractors.model.counters.plan import CounterPlan
from extractors.model.host import Host
from extractors.model.trace import UNITS, Row, Series
from extractors.readers.launches import Launches
from extractors.sources.gpu import toolkit, vendor_tools
from extractors.sources.gpu.vendor_tools import FEATURES, LaunchFilter, Profiler
from extractors.sources.harness import protocol
from extractors.sources.harness.protocol import Pace
from extractors.sources.source import CounterSource, RecordingSetup, Request
from extractors.sources.targets.target import Command
from extractors.store.folder import RunWriter
from extractors.store.manifest import Build, Ending, Manifest

_REPEAT = -4  # marks its counts in a sweep's trace. The simulators have -1 to -3
_HARNESS_KERNELS = LaunchFilter("perfprint_", may_rerun=True)
_WARM_THEN_COUNTED = Pace(iterations=0)  # to the GPU harness, this means exactly two launches
# Both are generous, and only stop a profiler that hangs.
_SECONDS_TO_WRITE, _TIMEOUT_SECONDS = 300, 1800


def gpu_gaps(why: str) -> dict[str, str]:
    others = dict.fromkeys(catalog.countable_features(), "a GPU has no such feature")
    return others | dict.fromkeys(FEATURES, why)


def _find(request: Request, host: Host) -> Profiler | Reason:
    if host.device:
        return vendor_tools.find(host.device.api, host.device.architectures)
    api = request.settings.device
    return vendor_tools.find(api, toolkit.architectures(api, 0))


class ProfilerSource(CounterSource):
    name, mode, gives, on_gpu = "profiler", "pmu", "counted", True

    @classmethod
    def make_plan(
        cls, request: Request, host: Host, passed_over: Sequence[Reason]
    ) -> CounterPlan | Reason:
        if isinstance(profiler := _find(request, host), Reason):
            return profiler
        why = f"{profiler.name} did not count this point"
        if host.device and host.device.is_a_slice:
            why = "a MIG slice cannot count the units that it shares with other slices"
        reason = f"{profiler.name} is installed"
        return CounterPlan(mode="pmu", reason=reason, profiler=profiler.name, gaps=gpu_gaps(why))

    @property
    def _profiler(self) -> Profiler:
        if isinstance(profiler := _find(self.request, self.host), Reason):
            raise HostError(str(profiler))
        return profiler

    def counts(self, feature: str) -> bool:
        return feature in FEATURES

    def count_points(self, run: RunWriter, progress: Progress) -> None:
        """A profiler that fails or is denied costs only its own features."""
        progress(Stage(f"Counting with {self.plan.profiler}"), 0, 1)
        try:
            counted = self._count(run.manifest)
        except HostError as error:
            run.manifest.warnings.append(f"Only timed features were measured: {error}.")
            self.plan.gaps = gpu_gaps(str(error))
            return
        run.save_manifest()
        for index, rows in counted.items():
            run.trace.append(index, _REPEAT, 0, math.nan, rows)

    def _count(self, manifest: Manifest) -> dict[int, list[Row]]:
        """By point, the counts of one launch and the work that they cover."""
        points = {n: point for n, point in enumerate(manifest.points) if point.model.profiled}
        if not (points and manifest.build):
            return {}
        launches, answers = count_twice(self._profiler, manifest.build, [*points.values()])
        trace = vendor_tools.as_trace(launches.take(range(1, len(launches), 2)))
        self.plan.meanings = trace.notes.meanings
        units = (
            Row(Series(UNITS), answer.iterations * answer.work["accesses"]) for answer in answers
        )
        return {index: [*trace.rows(n), next(units)] for n, index in enumerate(points)}

    def record(self, setup: RecordingSetup) -> RunWriter:
        """Records a window of the trace for each launch."""
        profiler, target, recording = self._profiler, setup.target, setup.recording
        duration = setup.schedule.duration
        may_rerun = bool(self.request.settings.extra_passes) and duration == math.inf
        launch_filter = replace(self.request.launches, flops=True, may_rerun=may_rerun)
        assert isinstance(target, Command)
        self.plan.gaps = gpu_gaps(f"it takes a second run. Add {argument('extra_passes', 'l2')}")
        if profiler.name == "ncu":
            self.plan.gaps = gpu_gaps("ncu has no metric for it on this GPU, or in a MIG slice")
        if profiler.name == "ncu" and not may_rerun:
            setup.manifest.warnings.append(
                "ncu replays each kernel, so one whose data fits in the L2 may show too little "
                f"DRAM traffic. {argument('extra_passes', 'l2')} reruns the program instead."
            )
        self.plan.gaps["dram_utilization"] = "the profiler does not give the memory's peak"
        with tempfile.TemporaryDirectory() as name:
            wrappers = profiler.wrappers(Path(name), launch_filter)
            wrappers = wrappers if self.request.settings.extra_passes else wrappers[:1]
            for number, wrapper in enumerate(wrappers, 1):
                note(f"Run {number} of {len(wrappers)}, under {profiler.name}. Kernels take turns.")
                recording.ending = _run_under(target, wrapper, duration, name)
                if target.exit_status != 0:
                    break
            try:
                trace = vendor_tools.as_trace(profiler.launches(Path(name), launch_filter))
            except HostError as error:
                status = target.exit_status
                ending = f" The run ended with status {status}." if status else ""
                raise HostError(f"Cannot count {target.name}: {error}.{ending}") from None
        self.plan.meanings = trace.notes.meanings
        recording.kernels, recording.interval_s = trace.points, 0
        run = setup.open_run()
        for window, (kernel, seconds) in enumerate(zip(trace.point, trace.duration, strict=True)):
            run.trace.append(kernel, window, 0, seconds, trace.rows(window))
        return run


def _run_under(target: Command, wrapper: list[str], seconds: float, folder: str) -> Ending:
    """Runs the command. At the limit only the program is stopped, so the profiler still writes."""
    target.wrapper = wrapper
    with closing(target):
        target.start()
        if (ending := target.wait(seconds)) == "ended":
            return ending
        for pid in target.family()[1:]:
            words = system_text(Path(f"/proc/{pid}/cmdline"))
            if folder not in words and "TreeLauncher" not in words:  # those are the profiler's
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGTERM)
        note("Waiting for the program to stop, and for its counts.")
        target.wait(_SECONDS_TO_WRITE)
        target.exit_status = None
    return ending


def count_twice(
    profiler: Profiler, built: Build, points: list[Point]
) -> tuple[Launches, list[protocol.Answer]]:
    """Counts two launches of each point, of which the first only warms. Raises HostError."""
    requests = [protocol.start_request([], max(point.slab_bytes for point in points), ON_DEVICE)]
    requests += (protocol.run_request(point, _WARM_THEN_COUNTED, 0) for point in points)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "requests").write_text("".join(requests))
        command = [*built.command, str(folder / "requests")]
        for wrapper in profiler.wrappers(folder, _HARNESS_KERNELS):
            answers = _run(profiler, wrapper + command, folder)[-len(points) :]
        launches = profiler.launches(folder, _HARNESS_KERNELS)
    if (len(launches), len(answers)) != (2 * len(points), len(points)):
        raise HostError(f"{profiler.name} reported {len(launches)} launches, not {2 * len(points)}")
    return launches, answers


def _run(profiler: Profiler, command: list[str], folder: Path) -> list[protocol.Answer]:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostError(f"{profiler.name} did not run: {error}") from None
    if done.returncode:
        logs = [path.read_text(errors="replace")[:10_000] for path in folder.glob("pass*.csv")]
        cause = profiler.error_in("".join([*logs, done.stderr, done.stdout]))
        raise HostError(cause or f"{profiler.name} ended with status {done.returncode}")
    lines = (line for line in done.stdout.splitlines() if line.startswith('{"iterations"'))
    return [protocol.Answer.model_validate_json(line) for line in lines]
