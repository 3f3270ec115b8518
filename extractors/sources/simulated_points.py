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

import numpy as np

from extractors import files, paths
from extractors.counters.simulation import LINE, SMALLEST_LLC, Simulation
from extractors.errors import HostError
from extractors.harness import build
from extractors.harness.process import Harness
from extractors.harness.protocol import Answer, Pace
from extractors.host import Host
from extractors.kernels import vectors
from extractors.kernels.model import Code
from extractors.kernels.points import Placement, Point
from extractors.sources import valgrind
from extractors.store.manifest import Manifest
from extractors.trace import UNITS, Trace

Counts = dict[str, float]

_REGION = "measured_region"
_ONE_THREAD = Placement(1, "huge", "local", "any")
_SLOWDOWN = 100
_NS_A_STEP = 128


@dataclass(frozen=True)
class Task:
    index: int
    which: str
    point: Point
    levels: valgrind.Levels
    pace: Pace


def simulated_isa() -> vectors.Isa:
    """Valgrind has no AVX-512."""
    return next(isa for isa in vectors.supported() if isa.name != "avx512")


def task_for(index: int, which: str, timed: Trace, manifest: Manifest) -> Task:
    point, simulation, host = manifest.points[index], manifest.counters.simulation, manifest.host
    assert simulation and manifest.build
    model, params = point.model, dict(point.params)
    if vectors.named(manifest.build.isa).lanes > simulated_isa().lanes:
        params = model.on_narrower_vectors(params, simulated_isa())
    first, second, last = valgrind.levels(simulation.geometry, which)
    if which == "llc" and not model.is_shared(params):
        sharers = point.threads / len(host.caches_of(host.last_level, point.placement.cpus(host)))
        last = valgrind.accepted(max(last.bytes / sharers, SMALLEST_LLC), last.ways)
    for name, knob in model.knobs.items():
        if knob.split and not (model.is_shared(params) and name == "size"):
            params[name] = int(params[name]) // point.threads
    if "size" in params:
        enough = model.largest_simulated_size(params, last.bytes, of_tlb=which == "tlb")
        params["size"] = int(min(int(params["size"]), enough))
    params |= _ONE_THREAD._asdict()
    iterations = simulation.length * max(1, model.simulated_iterations(params, _steps(timed)))
    pace = Pace(iterations, warm_passes=model.warm_passes(params, last.bytes), warm_touch=True)
    return Task(index, which, point.with_params(params), (first, second, last), pace)


def _steps(timed: Trace) -> int:
    """An iteration's accesses, or its time if that is more. Rounded, for the cache's sake."""
    native = timed.windows(timed.repeat >= 0)
    iterations = native.total("kernel_iterations")
    accesses = np.nan_to_num(native.total("kernel_accesses") / iterations).max()
    ns = (1e9 * native.total("kernel_thread_time") / iterations).min()
    return int(2 ** round(math.log2(max(1, accesses, ns / _NS_A_STEP))))


class Simulator:
    def __init__(self, simulation: Simulation, host: Host, seed: int, codes: list[Code]) -> None:
        isa = simulated_isa()  # a user's CFLAGS may ask for wider, so they are left out
        flags = [*isa.flags, "-DSIMULATED"]
        self._built = build.compile_harness(build.find_compiler(), flags, isa.name, codes)
        simulation.isa = self._built.isa
        self._identity = f"{self._built.binary.name} {simulation.valgrind} {seed}"
        self._host, self._seed = host, seed
        self._stop = threading.Event()
        self._running: set[Harness] = set()

    def run(self, tasks: list[Task]) -> Generator[tuple[Task, Counts], None, None]:
        """In the order in which they finish."""
        waiting: dict[object, list[Task]] = defaultdict(list)
        for task in tasks:
            if counts := self._recall(task):
                yield task, counts
            else:
                waiting[task.levels].append(task)
        if not waiting:
            return
        largest = max(task.point.slab_bytes for alike in waiting.values() for task in alike)
        cpus = [cpu.id for cpu in self._host.cpus][: max(1, self._host.free_bytes // 2 // largest)]
        finished: queue.SimpleQueue[tuple[Task, Counts] | BaseException] = queue.SimpleQueue()
        batches = [
            sorted(alike, key=lambda task: task.point.footprint) for alike in waiting.values()
        ]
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
        batches: list[list[Task]],
        cpu: int,
        deliver: Callable[[tuple[Task, Counts] | BaseException], None],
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
        batch: list[Task],
        left: list[Task],
        cpu: int,
        folder: Path,
        deliver: Callable[[tuple[Task, Counts]], None],
    ) -> None:
        """One Valgrind serves the points of one geometry. Workers share them, largest first."""
        options = ["--collect-atstart=no", f"--toggle-collect={_REGION}", f"--dump-after={_REGION}"]
        if b"switches the simulator" in self._built.binary.read_bytes():  # see simulator.h
            options.append("--instr-atstart=no")
        command = [*valgrind.command(left[0].levels, folder, *options), str(self._built.binary)]
        slab = max(task.point.slab_bytes for task in left)
        try:
            with Harness(command, [cpu], slab, _ONE_THREAD, _SLOWDOWN) as harness:
                self._running.add(harness)
                while not self._stop.is_set() and (task := _take(batch)):
                    answer = harness.run(task.point, task.pace, self._seed)
                    dumps = list(folder.glob("out.*.*"))
                    counts = _counts(task, answer, valgrind.totals(dumps))
                    for dump in dumps:
                        dump.unlink()
                    files.replace(self._cached(task), json.dumps(counts))
                    deliver((task, counts))
        except HostError as error:
            raise HostError(f"Simulation failed: {valgrind.trouble(folder) or error}") from None

    def _cached(self, task: Task) -> Path:
        key = repr(
            (
                self._identity,
                task.which,
                task.point.kernel,
                task.point.params,
                task.levels,
                task.pace,
            )
        )
        return paths.cache("simulations") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def _recall(self, task: Task) -> Counts:
        try:
            stored = json.loads(files.system_text(self._cached(task)))
            return {name: float(value) for name, value in stored.items()} if stored[UNITS] else {}
        except (ValueError, TypeError, KeyError):
            return {}


def _take(batch: list[Task]) -> Task | None:
    try:
        return batch.pop()
    except IndexError:
        return None


def _counts(task: Task, answer: Answer, totals: dict[str, int]) -> Counts:
    counts = valgrind.events(task.which, totals)
    if task.which == "llc":  # the simulated build keeps these stores out of the caches
        counts["sim.dram_write_bytes"] += LINE * answer.work["lines_streamed"] * answer.iterations
    return counts | {UNITS: answer.iterations * (answer.work["accesses"] or 1)}
