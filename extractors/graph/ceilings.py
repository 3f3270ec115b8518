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
    """The peaks of a whole CPU or GPU. `HostFigures` has what a CPU gives one program."""

    host: Host
    levels: list[Bandwidth]  # from the cores out to DRAM
    gflops: dict[str, float]  # of the vector units by FP32 and FP64, and of any matrix units
    threads: int
    warnings: list[str] = field(default_factory=list)

    def home(self, size: float) -> int:
        """The nearest level that holds so many bytes."""
        return next(n for n, level in enumerate(self.levels) if size <= level.capacity)

    def arithmetic(self, dtype: str, is_product: bool = False, is_exact: bool = False) -> str:
        """The name of the peak that bounds an operation on this type."""
        units = ["FP64", "FP32"] if "f64" in dtype else ["FP32"]
        # On a GPU, JAX multiplies FP32 as TF32 unless it is asked for a higher precision.
        if is_product and not (is_exact and "f32" in dtype):
            units[:0] = [unit for kind, unit in _MATRIX_UNITS.items() if kind in dtype][:1]
        return next(unit for unit in units if unit in self.gflops)


def of_run(path: Path) -> Ceilings:
    name, remedy = argument("host"), f"Run the default sweep: {call('run_sweep', output='DIR')}"
    if not store.is_run(path):
        raise InputError(f"{name}: {path} is not a run folder. {remedy}.")
    if (kind := store.read_manifest(path).kind) != "sweep":
        raise InputError(f"{name}: {path} holds a {kind} run, which has no peaks. {remedy}.")
    run = load_run(path)
    peaks = {feature: measured.value for feature, measured in run.features.items()}
    needed = {"dram_peak_gbps": "DRAM throughput", "fp32_peak_gflops": "FP32 arithmetic"}
    if absent := [what for feature, what in needed.items() if feature not in peaks]:
        raise InputError(f"{name}: {path} has no peak for {' or '.join(absent)}. {remedy}.")

    host, threads = run.manifest.host, threads_of(run.arithmetic["fp32"].params)
    gbps = {level: peaks.get(f"{level.lower()}_peak_gbps") for level in run.hierarchy.levels}
    levels = [Bandwidth(level, _capacity(run, level), peak) for level, peak in gbps.items() if peak]
    units = {kind.upper(): f"{kind}_peak_gflops" for kind in sorted(run.arithmetic)}
    units |= {unit: catalog.matrix_peak(unit.split()[0].lower()) for unit in _MATRIX_UNITS.values()}
    gflops = {unit: peaks[feature] for unit, feature in units.items() if feature in peaks}

    warnings = []
    if unmeasured := [level for level, peak in gbps.items() if not peak]:
        warnings.append(
            f"{path} has no peak for {' or '.join(unmeasured)}, so data that would fit there is "
            "costed at the next level out."
        )
    fewest = min(threads, run.hierarchy.peaks[DRAM].point.threads)
    if fewest < host.cores and not host.device:
        warnings.append(
            f"A peak in {path} was measured on {fewest} of {host.cores} cores, so the host can "
            f"beat these floors. {remedy}."
        )
    if not run.manifest.complete:
        warnings.append(f"The run in {path} was interrupted, so its peaks may be low.")
    return Ceilings(host, levels, gflops, threads, warnings)


def _capacity(run: Run, level: str) -> float:
    """The bytes that the peak's threads have between them. Of a shared cache, the usable part."""
    if level == DRAM:
        return math.inf
    host, number = run.manifest.host, int(level[1:])
    claimed = host.capacities(run.hierarchy.peaks[level].point.placement.cpus(host))[number]
    streamed = run.hierarchy.read.brackets.get(level)
    if number <= 2 or not streamed:
        return claimed
    return min(1, streamed[0] / run.hierarchy.claimed[level]) * claimed
