"""A sweep's points under callgrind: after the timing, in parallel, and cached.

Each point runs on one thread with that thread's share of the data and of the LLC, since
callgrind gives all threads one L1. Counts are stored with the work that they cover, and are
scaled to the native slices when the run is read.
"""

import hashlib
import json
import math
import queue
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from extractors import files, paths
from extractors.counters.plan import Plan
from extractors.errors import HostError
from extractors.harness import build
from extractors.harness.process import Harness
from extractors.harness.protocol import Answer, Pace
from extractors.host import Host
from extractors.kernels.einsum.plan import Code
from extractors.kernels.points import LINE, Placement, Point
from extractors.kernels.registry import Value
from extractors.sources import valgrind as callgrind
from extractors.sources.choose import ASKED_FOR
from extractors.sources.valgrind import Level, Pass, Simulation
from extractors.trace import UNITS

Counts = dict[str, float]

_SECONDS_A_JOB, _SECONDS_A_FLOP, _SECONDS_TO_START = 0.2, 5e-9, 3
_EINSUM_FLOPS = {False: 5e9, True: 1e11}  # by whether simulation was asked for
_MEASURED_STEPS = 400_000
_FLOPS_A_STEP = 4
_FEWEST_CALLS = 200
# For mix, about ten million instructions, from rough counts for each unit of these knobs.
_MEASURED_ROUNDS, _FEWEST_ROUNDS = 1200, 4
_MIX_INSTRUCTIONS = {"work": 1, "branches": 6, "code": 4, "far_code": 4}
_WELL_PAST = 2  # times the cache: a cyclic pass then misses always, as any longer one does
_REGION = "measured_region"


@dataclass(frozen=True)
class Job:
    index: int
    which: Pass
    point: Point
    levels: tuple[Level, Level, Level]
    pace: Pace


def jobs_for(points: list[Point], plan: Plan, host: Host, isa: str | None) -> list[Job]:
    """`isa` is that of the native run."""
    if not (simulation := plan.simulation):
        return []
    return [
        _job(index, _on_simulated_vectors(point, isa), which, simulation, host)
        for which in simulation.passes
        for index, point in enumerate(points)
        if not why_not(point, plan)
    ]


def why_not(point: Point, plan: Plan) -> str:
    """Why a run that is simulated leaves this point out, if it does."""
    if point.kernel == "loaded":
        return "its traffic depends on its threads' relative speed, which is not simulated"
    is_asked_for = plan.reason == ASKED_FOR
    limit = _EINSUM_FLOPS[is_asked_for]
    if (einsum := point.einsum) and einsum.flops > limit:
        remedy = "" if is_asked_for else " without --counters simulate"
        return f"an einsum of over {limit:.0e} FLOPs is not simulated{remedy}"
    return ""


def expected_seconds(points: list[Point], plan: Plan, host: Host) -> float:
    if not plan.simulation:
        return 0
    kept = [point for point in points if not why_not(point, plan)]
    flops = sum(einsum.flops for point in kept if (einsum := point.einsum))
    each_pass = len(kept) * _SECONDS_A_JOB + flops * _SECONDS_A_FLOP
    return each_pass * len(plan.simulation.passes) / len(host.cpus) + _SECONDS_TO_START


def _on_simulated_vectors(point: Point, isa: str | None) -> Point:
    """A tile for AVX-512 would spill from Valgrind's narrower registers. The padding stays."""
    vectors = build.vectors_of(build.simulated_isa())
    if not (plan := point.einsum) or vectors == build.vectors_of(isa):
        return point
    room = (vectors.registers - 1) // (plan.code.tile_rows + 1)
    narrowed: dict[str, Value] = {
        "tile_columns": vectors.lanes * max(1, min(plan.code.tile_columns // vectors.lanes, room)),
        "pad": "x".join(map(str, plan.multiples.values())),
    }
    return point.model_copy(update={"params": point.params | narrowed})


def _job(index: int, point: Point, which: Pass, simulation: Simulation, host: Host) -> Job:
    first, second, last = simulation.geometry.levels(which)
    threads, shared = point.number("threads"), bool(point.params.get("shared") or point.einsum)
    cpus = point.placement.cpus(host)
    if which == "llc" and not shared:
        sharers = threads / len(host.caches_of(host.last_level, cpus))
        last = callgrind.accepted(max(last.bytes / sharers, callgrind.SMALLEST_LLC), last.ways)

    params = dict(point.params, threads=1, pages="huge", node="local", cpu_node="any")
    for name, knob in point.spec.knobs.items():
        if knob.split and not (shared and name == "size"):
            params[name] = point.number(name) // threads
    if point.spec.arrays or point.kernel == "chase":
        spacing = max(1, point.number("stride") // LINE)
        enough = _WELL_PAST * last.bytes * spacing * max(1, point.spec.arrays)
        if point.kernel != "chase" or which != "tlb":
            params["size"] = min(int(params["size"]), enough)
    alone = Point(kernel=point.kernel, params=params, label=point.label)
    return Job(
        index, which, alone, (first, second, last), _pace(alone, last.bytes, simulation.length)
    )


def _pace(point: Point, capacity: int, length: int) -> Pace:
    """Warms until the last level is as full as it will get, which starts its write-backs too."""
    footprint = point.footprint / max(
        1, point.number("stride") // LINE if point.kernel == "chase" else 1
    )
    if point.kernel == "mix" or (point.kernel == "stride" and point.params["nontemporal"]):
        footprint = point.number("size")
    fill = 1.25 * capacity / max(1, footprint)
    if point.params.get("order") == "hashed":  # random draws come back to lines already held
        passes = min(7.0, -math.log(1 - fill)) if fill < 1 else 7.0
    else:
        passes = min(2.0, fill) if fill < 1 or footprint < 1 << 20 else 1.0

    if einsum := point.einsum:
        passes, iterations = 1, _MEASURED_STEPS * _FLOPS_A_STEP // (einsum.flops + point.footprint)
    elif point.spec.arrays:
        iterations = _MEASURED_STEPS * LINE // point.number("size")
    elif point.kernel == "mix":
        extras = (float(point.params[name]) * cost for name, cost in _MIX_INSTRUCTIONS.items())
        iterations = max(_FEWEST_ROUNDS, int(_MEASURED_ROUNDS / (2 + sum(extras))))
    else:
        steps = max(16, point.number("reads") + point.number("writes") + point.number("work"))
        steps = 8192 if point.params.get("what") == "code" else steps
        steps = 5 * _MEASURED_STEPS if point.kernel == "fma" else steps
        iterations = max(
            _MEASURED_STEPS // steps, min(_FEWEST_CALLS, 20 * _MEASURED_STEPS // steps)
        )
    return Pace(iterations=length * max(1, iterations), warm_passes=passes, warm_touch=True)


class Simulator:
    def __init__(self, simulation: Simulation, host: Host, seed: int, codes: list[Code]) -> None:
        self._built = build.build_for_simulator(codes)
        simulation.isa = self._built.isa
        self._identity = f"{self._built.binary.name} {simulation.valgrind} {seed}"
        self._host, self._seed = host, seed
        self._stop = threading.Event()
        self._running: set[Harness] = set()

    def run(self, jobs: list[Job]) -> Generator[tuple[Job, Counts], None, None]:
        """In the order in which they finish."""
        waiting: dict[object, list[Job]] = defaultdict(list)
        for job in jobs:
            if counts := self._recall(job):
                yield job, counts
            else:
                waiting[job.levels].append(job)
        if not waiting:
            return
        largest = max(job.point.slab_bytes for alike in waiting.values() for job in alike)
        cpus = [cpu.id for cpu in self._host.cpus][: max(1, self._host.free_bytes // 2 // largest)]
        finished: queue.SimpleQueue[tuple[Job, Counts] | BaseException] = queue.SimpleQueue()
        batches = [sorted(alike, key=lambda job: job.point.footprint) for alike in waiting.values()]
        outstanding = sum(map(len, batches))
        with ThreadPoolExecutor(len(cpus)) as pool:
            for turn, cpu in enumerate(cpus[:outstanding]):
                first = turn % len(batches)
                pool.submit(self._work, batches[first:] + batches[:first], cpu, finished.put)
            try:
                for _ in range(outstanding):
                    if isinstance(result := finished.get(), BaseException):
                        raise result
                    yield result
            except BaseException:
                self._stop.set()
                for harness in list(self._running):
                    harness.kill()
                raise

    def _work(
        self,
        batches: list[list[Job]],
        cpu: int,
        deliver: Callable[[tuple[Job, Counts] | BaseException], None],
    ) -> None:
        try:
            for batch in batches:
                if (left := list(batch)) and not self._stop.is_set():
                    with tempfile.TemporaryDirectory() as folder:
                        self._drain(batch, left, cpu, Path(folder), deliver)
        except BaseException as error:
            deliver(error)

    def _drain(
        self,
        batch: list[Job],
        left: list[Job],
        cpu: int,
        folder: Path,
        deliver: Callable[[tuple[Job, Counts]], None],
    ) -> None:
        """One Valgrind serves the points of one geometry. Workers share them, largest first."""
        options = ["--collect-atstart=no", f"--toggle-collect={_REGION}", f"--dump-after={_REGION}"]
        options += ["--instr-atstart=no"] * build.can_switch_simulator(self._built.binary)
        command = [*callgrind.command(left[0].levels, folder, *options), str(self._built.binary)]
        slab = max(job.point.slab_bytes for job in left)
        try:
            with Harness(command, [cpu], slab, Placement(1, "huge", "local", "any")) as harness:
                self._running.add(harness)
                while not self._stop.is_set() and (job := _take(batch)):
                    answer = harness.run(job.point, job.pace, self._seed)
                    dumps = list(folder.glob("out.*.*"))
                    counts = _counts(job, answer, callgrind.totals(dumps))
                    for dump in dumps:
                        dump.unlink()
                    files.replace(self._cached(job), json.dumps(counts))
                    deliver((job, counts))
        except HostError as error:
            raise HostError(f"Simulation failed: {callgrind.trouble(folder) or error}") from None

    def _cached(self, job: Job) -> Path:
        key = repr(
            (self._identity, job.which, job.point.kernel, job.point.params, job.levels, job.pace)
        )
        return paths.cache("simulations") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def _recall(self, job: Job) -> Counts:
        try:
            stored = json.loads(files.system_text(self._cached(job)))
            return {name: float(value) for name, value in stored.items()} if stored[UNITS] else {}
        except (ValueError, TypeError, KeyError):
            return {}


def _take(batch: list[Job]) -> Job | None:
    try:
        return batch.pop()
    except IndexError:
        return None


def _counts(job: Job, answer: Answer, totals: dict[str, int]) -> Counts:
    counts = callgrind.events(job.which, totals)
    if job.which == "llc":  # the simulated build keeps these stores out of the caches
        counts["sim.dram_write_bytes"] += LINE * answer.work["lines_streamed"] * answer.iterations
    return counts | {UNITS: answer.iterations * (answer.work["accesses"] or 1)}
