"""A GPU's counters, through its vendor's profiler, in passes apart from the timing."""

import json
import math
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from extractors import catalog
from extractors.caller import Progress, Stage, argument, note
from extractors.counters.plan import CounterPlan
from extractors.errors import HostError
from extractors.harness import gpu, protocol
from extractors.harness.protocol import Pace
from extractors.host import Host
from extractors.kernels.points import ON_DEVICE
from extractors.reasons import Reason
from extractors.sources import vendor_tools
from extractors.sources.source import CounterSource, OpenRun, Request, Schedule
from extractors.sources.targets import Command, Target
from extractors.sources.vendor_tools import FEATURES, Profiler
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest
from extractors.trace import UNITS, Row, Series

_REPEAT = -4  # in a sweep's trace
_OWN_KERNELS = "perfprint_"
_WARM_THEN_COUNTED = Pace(iterations=0)
_TIMEOUT_SECONDS = 1800


def gpu_gaps(why: str) -> dict[str, str]:
    others = dict.fromkeys(catalog.countable_features(), "a GPU has no such feature")
    return others | dict.fromkeys(FEATURES, why)


def _find(request: Request, host: Host) -> Profiler | Reason:
    if host.device:
        return vendor_tools.find(host.device.api, host.device.architectures)
    return vendor_tools.find(request.settings.device, gpu.architectures(request.settings.device, 0))


class ProfilerSource(CounterSource):
    name, mode, gives, on_gpu = "profiler", "pmu", "counted", True

    @classmethod
    def make_plan(
        cls, request: Request, host: Host, passed_over: Sequence[Reason]
    ) -> CounterPlan | Reason:
        if isinstance(profiler := _find(request, host), Reason):
            return profiler
        gaps = gpu_gaps(f"{profiler.name} did not count this point")
        reason = f"{profiler.name} is installed"
        return CounterPlan(mode="pmu", reason=reason, profiler=profiler.name, gaps=gaps)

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
        wanted = {n: point for n, point in enumerate(manifest.points) if point.model.profiled}
        if not (wanted and manifest.build):
            return {}
        profiler, slab = self._profiler, max(point.slab_bytes for point in wanted.values())
        requests = [protocol.start_request([], slab, ON_DEVICE)]
        requests += (protocol.run_request(each, _WARM_THEN_COUNTED, 0) for each in wanted.values())
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "requests").write_text("".join(requests))
            command = [*manifest.build.command, str(folder / "requests")]
            for wrapper in profiler.wrappers(folder, _OWN_KERNELS, may_rerun=True):
                answers = _run(profiler, wrapper + command, folder)[-len(wanted) :]
            launches = profiler.launches(folder, _OWN_KERNELS)
        if (len(launches), len(answers)) != (2 * len(wanted), len(wanted)):
            raise HostError(
                f"{profiler.name} reported {len(launches)} launches, not {2 * len(wanted)}"
            )

        trace = vendor_tools.as_trace(launches.take(range(1, len(launches), 2)))
        self.plan.meanings = trace.notes.meanings
        units = (Row(Series(UNITS), each.iterations * each.work["accesses"]) for each in answers)
        return {index: [*trace.rows(n), next(units)] for n, index in enumerate(wanted)}

    def record(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> RunWriter:
        """A window of the trace for each launch."""
        profiler, kernels, recording = self._profiler, self.request.launches, manifest.recording
        assert recording and isinstance(target, Command)
        self.plan.gaps = gpu_gaps(f"it takes a second run. Add {argument('extra_passes', 'l2')}")
        self.plan.gaps["dram_utilization"] = "the profiler does not give the memory's peak"
        with tempfile.TemporaryDirectory() as name:
            wrappers = profiler.wrappers(Path(name), kernels, may_rerun=False)
            wrappers = wrappers if self.request.settings.extra_passes else wrappers[:1]
            for number, wrapper in enumerate(wrappers, 1):
                note(f"Run {number} of {len(wrappers)}, under {profiler.name}. Kernels take turns.")
                recording.ending = target.run(wrapper, schedule.duration)
                if target.exit_status != 0:
                    break
            try:
                trace = vendor_tools.as_trace(profiler.launches(Path(name), kernels))
            except HostError as error:
                status = (
                    f" The run ended with status {target.exit_status}."
                    if target.exit_status
                    else ""
                )
                raise HostError(f"Cannot count {target.name}: {error}.{status}") from None
        self.plan.meanings, recording.kernels, recording.interval_s = (
            trace.notes.meanings,
            trace.points,
            0,
        )
        run = open_run()
        for window, (kernel, seconds) in enumerate(zip(trace.point, trace.duration, strict=True)):
            run.trace.append(kernel, window, 0, seconds, trace.rows(window))
        return run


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
        logs = "".join(
            path.read_text(errors="replace")[:10_000] for path in folder.glob("pass*.csv")
        )
        trouble = profiler.trouble(logs + done.stderr + done.stdout)
        raise HostError(trouble or f"{profiler.name} ended with status {done.returncode}")
    lines = (line for line in done.stdout.splitlines() if line.startswith('{"iterations"'))
    return [protocol.Answer.model_validate(json.loads(line)) for line in lines]
