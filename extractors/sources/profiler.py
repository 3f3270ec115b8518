"""Counts a sweep's points under the vendor's profiler, in passes apart from the timing."""

import json
import subprocess
import tempfile
from pathlib import Path

from extractors.counters.plan import Plan, countable_features
from extractors.errors import HostError, InputError
from extractors.harness import protocol
from extractors.harness.build import Build
from extractors.harness.protocol import Pace
from extractors.host import Device
from extractors.kernels.points import ON_DEVICE, Point
from extractors.sources import vendor_tools as profilers
from extractors.sources.vendor_tools import Profiler
from extractors.trace import UNITS, Row, Series

_OWN_KERNELS = "perfprint_"
_WARM_THEN_COUNTED = Pace(iterations=0)
_TIMEOUT_SECONDS = 1800


def plan_for(mode: str, device: Device) -> Plan:
    if mode == "simulate":
        raise InputError("A GPU cannot be simulated. Use --counters auto, pmu or none.")
    gaps = dict.fromkeys(countable_features(), "a GPU has no such feature")
    profiler = profilers.find(device.api, device.architectures) if mode != "none" else None
    if profiler:
        gaps |= dict.fromkeys(profilers.FEATURES, f"{profiler.name} did not count this point")
        return Plan(
            mode="pmu", reason=f"{profiler.name} is installed", profiler=profiler.name, gaps=gaps
        )
    reason = (
        "counters are off (--counters none)" if mode == "none" else profilers.ABSENT[device.api]
    )
    if mode == "pmu":
        raise HostError(f"Cannot count: {reason}.")
    return Plan(reason=reason, gaps=gaps | dict.fromkeys(profilers.FEATURES, reason))


def count(points: list[Point], built: Build, device: Device, plan: Plan) -> dict[int, list[Row]]:
    """By point, the counts of one launch and the work that they cover."""
    wanted = {n: point for n, point in enumerate(points) if point.kernel not in ("memcpy", "fma")}
    profiler = profilers.find(device.api, device.architectures)
    if not wanted or not profiler:
        return {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        requests = [
            protocol.start_request([], max(p.slab_bytes for p in wanted.values()), ON_DEVICE)
        ]
        requests += (
            protocol.run_request(point, _WARM_THEN_COUNTED, 0) for point in wanted.values()
        )
        (folder / "requests").write_text("".join(requests))
        command = [*built.command, str(folder / "requests")]
        for wrapper in profiler.wrappers(folder, _OWN_KERNELS, may_rerun=True):
            answers = _run(profiler, wrapper + command, folder)[-len(wanted) :]
        launches = profiler.launches(folder, _OWN_KERNELS)
    if (len(launches), len(answers)) != (2 * len(wanted), len(wanted)):
        raise HostError(f"{profiler.name} reported {len(launches)} launches, not {2 * len(wanted)}")

    trace = profilers.as_trace(launches[1::2])
    plan.meanings = trace.notes.meanings
    return {
        index: [
            *trace.rows(window),
            Row(Series(UNITS), answer.iterations * answer.work["accesses"]),
        ]
        for window, (index, answer) in enumerate(zip(wanted, answers, strict=True))
    }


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
