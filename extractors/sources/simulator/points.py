"""A sweep's points under a simulator: after the timing, in parallel, and cached.

Each point runs on one thread with that thread's share of the data and of the LLC, since Valgrind
runs threads in turn. Counts are stored with the work that they cover, and are scaled to the native
slices when the run is read.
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
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extractors.base import files, paths
from extractors.base.errors import HostError
from extractors.kernels import vectors
from extractors.kernels.model import Code
from extractors.kernels.points import Placement, Point
from extractors.model.counters.simulation import (
    LINE,
    PAGE,
    SMALLEST_LLC,
    TLB_ENTRIES,
    Geometry,
    Simulation,
)
from extractors.model.trace import UNITS, Trace
from extractors.sources.harness import build
from extractors.sources.harness.process import Harness
from extractors.sources.harness.protocol import Answer, Pace
from extractors.sources.simulator import valgrind
from extractors.store.manifest import Build, Manifest

Counts = dict[str, float]

TLB_REACH = TLB_ENTRIES * PAGE
# Below this many L2 misses an instruction, a miss ratio is that of start-up and stack traffic.
_NEGLIGIBLE = 1e-5
_ONE_THREAD = Placement(1, "huge", "local", "any")
_NOT_IN_VALGRIND = ("-mno-avx512f", "-mno-gfni")  # which -march=native may turn on
_SLOWDOWN = 100
_NS_A_STEP = 128


@dataclass(frozen=True)
class Task:
    index: int
    which: str
    point: Point
    geometry: Geometry
    pace: Pace
    of_small_pages: bool  # whether it gives the TLB's misses for those


class Session(NamedTuple):
    """One Valgrind, which serves the points of one pass and geometry."""

    wrapper: list[str]
    take_counts: Callable[[Task], Counts]  # of the point that it has just run


class Backend:
    identity = ""  # beside Valgrind's version, what its counts depend on

    def compiler_flags(self) -> list[str]:
        return []

    def of_small_pages(self, which: str, had_small_pages: bool) -> bool:
        return which == "tlb"

    def session(self, first: Task, harness: Path, folder: Path) -> AbstractContextManager[Session]:
        raise NotImplementedError


def llc_accesses(l2_misses: float, instructions: float) -> Counts:
    is_negligible = l2_misses < _NEGLIGIBLE * instructions + 100
    return {} if is_negligible else {"sim.llc_accesses": l2_misses}


def simulated_isa() -> vectors.Isa:
    """Valgrind has no AVX-512."""
    return next(isa for isa in vectors.supported() if isa.name != "avx512")


def task_for(index: int, which: str, timed: Trace, manifest: Manifest, backend: Backend) -> Task:
    point, simulation, host = manifest.points[index], manifest.counters.simulation, manifest.host
    assert simulation and manifest.build
    model, params = point.model, dict(point.params)
    if vectors.named(manifest.build.isa).lanes > simulated_isa().lanes:
        params = model.on_narrower_vectors(params, simulated_isa())
    geometry = simulation.geometry
    of_small_pages = backend.of_small_pages(which, _had_small_pages(point, manifest))
    if which == "llc" and not model.is_shared(params):
        sharers = point.threads / len(host.caches_of(host.last_level, point.placement.cpus(host)))
        share = max(geometry.llc.bytes / sharers, SMALLEST_LLC)
        geometry = geometry.model_copy(update={"llc": valgrind.accepted(share, geometry.llc.ways)})
    capacity = {"llc": geometry.llc.bytes, "l2": geometry.l2.bytes, "tlb": TLB_REACH}[which]
    for name, knob in model.knobs.items():
        if knob.split and not (model.is_shared(params) and name == "size"):
            params[name] = int(params[name]) // point.threads
    if "size" in params:
        enough = model.largest_simulated_size(params, capacity, of_tlb=False)
        if of_small_pages:
            enough = max(enough, model.largest_simulated_size(params, TLB_REACH, of_tlb=True))
        params["size"] = int(min(int(params["size"]), enough))
    params |= _ONE_THREAD._asdict()
    iterations = simulation.length * max(1, model.simulated_iterations(params, _steps(timed)))
    # No number of passes is sure to reach every line, and one left cold would count as a miss.
    fits, passes = model.footprint(params) <= capacity, model.warm_passes(params, capacity)
    pace = Pace(
        iterations,
        warm_passes=min(passes, 2) if fits else passes,
        warm_touch=True,
        warm_memory=fits,
    )
    return Task(index, which, point.with_params(params), geometry, pace, of_small_pages)


def _had_small_pages(point: Point, manifest: Manifest) -> bool:
    """Asking for transparent huge pages does not always get them."""
    return point.placement.pages == "small" or any(
        got.get("huge_share", 1) < 0.5
        for got in manifest.placements
        if (got.get("pages"), got.get("threads")) == (point.placement.pages, point.threads)
    )


def _flags_for(timed: Build) -> list[str]:
    """Those that the kernels were timed with, CFLAGS too, less the vectors that Valgrind lacks."""
    isa = simulated_isa()
    users = timed.flags[len(build.FLAGS) + len(vectors.named(timed.isa).flags) :]
    return [*isa.flags, *users, *(_NOT_IN_VALGRIND if isa.arch == "x86_64" and users else ())]


def _steps(timed: Trace) -> int:
    """An iteration's accesses, or its time if that is more. Rounded, for the cache's sake."""
    native = timed.windows(timed.repeat >= 0)
    iterations = native.total("kernel_iterations")
    accesses = np.nan_to_num(native.total("kernel_accesses") / iterations).max()
    ns = (1e9 * native.total("kernel_thread_time") / iterations).min()
    return int(2 ** round(math.log2(max(1, accesses, ns / _NS_A_STEP))))


class Pool:
    def __init__(
        self, backend: Backend, simulation: Simulation, manifest: Manifest, codes: list[Code]
    ) -> None:
        assert manifest.build
        flags = [*_flags_for(manifest.build), "-DSIMULATED", *backend.compiler_flags()]
        simulation.isa = simulated_isa().name
        self._built = build.compile_harness(build.find_compiler(), flags, simulation.isa, codes)
        self._backend, self._host, self._seed = backend, manifest.host, manifest.seed
        self._identity = [self._built.binary.name, simulation.valgrind, backend.identity]
        self._identity += [valgrind.glibc_tunables(counts_repeats=False), str(self._seed)]
        self._stop = threading.Event()
        self._running: set[Harness] = set()

    def run(self, tasks: list[Task]) -> Generator[tuple[Task, Counts], None, None]:
        """In the order in which they finish."""
        waiting: dict[object, list[Task]] = defaultdict(list)
        for task in tasks:
            if counts := self._recall(task):
                yield task, counts
            else:
                waiting[task.which, task.geometry].append(task)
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
        """Workers share a batch's points, largest first."""
        slab, binary = max(task.point.slab_bytes for task in left), self._built.binary
        try:
            with (
                self._backend.session(left[0], binary, folder) as session,
                Harness(
                    [*session.wrapper, str(binary)], [cpu], slab, _ONE_THREAD, _SLOWDOWN
                ) as harness,
            ):
                self._running.add(harness)
                while not self._stop.is_set() and (task := _take(batch)):
                    answer = harness.run(task.point, task.pace, self._seed)
                    counts = _with_work(task, answer, session.take_counts(task))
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
                task.geometry,
                task.of_small_pages,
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


def _with_work(task: Task, answer: Answer, counts: Counts) -> Counts:
    if task.which == "llc":  # the simulated build keeps these stores out of the caches
        counts["sim.dram_write_bytes"] += LINE * answer.work["lines_streamed"] * answer.iterations
    return counts | {UNITS: answer.iterations * (answer.work["accesses"] or 1)}
