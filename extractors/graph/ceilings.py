"""The roofline that a stored sweep measured. The whole host stands for one device of the mesh."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from extractors.analysis.hierarchy import DRAM
from extractors.analysis.runs import Run, load_run
from extractors.base.caller import argument, call
from extractors.base.errors import InputError
from extractors.kernels.model import threads_of
from extractors.model import catalog
from extractors.model.host import Host
from extractors.store import folder as store

# By a part of the type's name. The first that fits is meant.
_MATRIX_UNITS = {"bf16": "BF16", "f16": "FP16", "f8E": "FP8", "f32": "TF32", "f64": "FP64 matrix"}


@dataclass(frozen=True)
class Bandwidth:
    name: str
    capacity: float  # bytes
    gbps: float


@dataclass
class Ceilings:
    host: Host
    levels: list[Bandwidth]  # from the cores out to DRAM
    gflops: dict[str, float]  # of the vector units by FP32 and FP64, and of any matrix units
    threads: int
    warnings: list[str] = field(default_factory=list)

    def home(self, size: float) -> int:
        """The nearest level that holds so many bytes."""
        return next(n for n, level in enumerate(self.levels) if size <= level.capacity)

    def arithmetic(self, dtype: str, is_product: bool = False, is_exact: bool = False) -> str:
        """On a GPU, JAX multiplies FP32 as TF32 unless it is asked for a higher precision."""
        own = (name for kind, name in _MATRIX_UNITS.items() if kind in dtype)
        matrix = next(own, "") if is_product and not (is_exact and "f32" in dtype) else ""
        return next(
            name for name in (matrix, "FP64" * ("f64" in dtype), "FP32") if name in self.gflops
        )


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
        }
        | {
            name: found[feature].value
            for name in _MATRIX_UNITS.values()
            if (feature := catalog.matrix_peak(name.split()[0].lower())) in found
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
