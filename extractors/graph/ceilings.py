"""The roofline that a stored sweep measured. The whole host stands for one device of the mesh."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from extractors.caller import argument, call
from extractors.errors import InputError
from extractors.features.hierarchy import DRAM
from extractors.features.runs import Run, load_run
from extractors.host import Host
from extractors.kernels.model import threads_of
from extractors.store import folder as store


@dataclass(frozen=True)
class Bandwidth:
    name: str
    capacity: float  # bytes
    gbps: float


@dataclass
class Ceilings:
    host: Host
    levels: list[Bandwidth]  # from the cores out to DRAM
    gflops: dict[str, float]  # by FP32 and FP64
    threads: int
    warnings: list[str] = field(default_factory=list)

    def home(self, size: float) -> int:
        """The nearest level that holds so many bytes."""
        return next(n for n, level in enumerate(self.levels) if size <= level.capacity)

    def arithmetic(self, dtype: str) -> str:
        return "FP64" if "f64" in dtype and "FP64" in self.gflops else "FP32"


def of_run(path: Path) -> Ceilings:
    name, remedy = argument("host"), f"Run the default sweep: {call('run_sweep', output='DIR')}"
    if not store.is_run(path):
        raise InputError(f"{name}: {path} is not a run folder. {remedy}.")
    if (kind := store.read_manifest(path).kind) != "sweep":
        raise InputError(f"{name}: {path} holds a {kind} run, which has no peaks. {remedy}.")
    run = load_run(path)
    found, host = run.features, run.manifest.host
    lacking = {"dram_peak_gbps": "DRAM throughput", "fp32_peak_gflops": "FP32 arithmetic"}
    if absent := [what for name, what in lacking.items() if name not in found]:
        raise InputError(f"{name}: {path} has no peak for {' or '.join(absent)}. {remedy}.")

    threads = threads_of(run.arithmetic["fp32"].params)
    peaks = run.hierarchy.peaks
    ceilings = Ceilings(
        host,
        [
            Bandwidth(name, _capacity(run, name), peaks[name].fast_gbps)
            for name in run.hierarchy.levels
            if name in peaks
        ],
        {
            kind.upper(): point.features["gflops"].value
            for kind, point in sorted(run.arithmetic.items())
        },
        threads,
    )
    if unmeasured := [name for name in run.hierarchy.levels if name not in peaks]:
        ceilings.warnings.append(
            f"{path} has no peak for {' or '.join(unmeasured)}, so data that would fit there is "
            "costed at the next level out."
        )
    fewest = min(threads, peaks[DRAM].point.threads)
    if fewest < host.cores and not host.device:
        ceilings.warnings.append(
            f"A peak in {path} was measured on {fewest} of {host.cores} cores, so the host can "
            f"beat these floors. {remedy}."
        )
    if not run.manifest.complete:
        ceilings.warnings.append(f"The run in {path} was interrupted, so its peaks may be low.")
    return ceilings


def _capacity(run: Run, level: str) -> float:
    """What the peak's threads have between them; for a shared cache, the part that was found."""
    if level == DRAM:
        return math.inf
    host, number = run.manifest.host, int(level[1:])
    claimed = host.capacities(run.hierarchy.peaks[level].point.placement.cpus(host))[number]
    streamed = run.hierarchy.read.brackets.get(level)
    if number <= 2 or not streamed:
        return claimed
    return min(1, streamed[0] / run.hierarchy.claimed[level]) * claimed
