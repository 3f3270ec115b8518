"""Runs each distinct matrix product through the einsum kernel, padded and not."""

from collections import defaultdict
from pathlib import Path

from extractors.base import caller
from extractors.base.caller import Progress, argument, note
from extractors.base.errors import InputError
from extractors.graph.ceilings import Ceilings
from extractors.graph.contractions import Einsum
from extractors.graph.costs import Cost, Costing
from extractors.kernels.config import Block, SweepConfig
from extractors.kernels.einsum.spec import NO_PAD, TILE_PAD
from extractors.kernels.expansion import expand
from extractors.model import host as hosts
from extractors.model.host import Host
from extractors.sweep.job import SweepJob, expected_seconds

_WORTH_SAYING_SECONDS = 10
CAVEAT = (
    "Measured times are the einsum kernel's, in FP32, repeated on the same operands: those that "
    "fit a cache stay there, and can beat a floor that DRAM sets."
)


def check_host(ceilings: Ceilings, path: Path) -> None:
    """A time from one machine beside a floor from another would mislead."""
    there, here = ceilings.host, hosts.detect()
    if there.device or there.processor != here.processor or len(here.cpus) < ceilings.threads:
        raise InputError(
            f"{argument('measure', True)} runs here, and {path} was measured on "
            f"{ceilings.threads} threads of {there.processor.name}. "
            "Run it there, or give a sweep of this host."
        )


def measure(costing: Costing, folder: Path, progress: Progress) -> Path | None:
    """Fills in the costs. Returns where the run is stored, if anything could be run."""
    sharing: dict[Einsum, list[Cost]] = defaultdict(list)
    for cost in costing.costs:
        if cost.work.einsum:
            sharing[cost.work.einsum].append(cost)
    here, blocks, owners = hosts.detect(), [], []
    for einsum, alike in sharing.items():
        try:
            planned = _blocks(einsum, costing.ceilings.threads, here)
        except InputError as error:
            costing.warnings.append(f"{einsum} was not measured: {error}")
            for cost in alike:
                cost.measured_how = f"not measured: {error}"
            continue
        blocks += planned
        owners += [einsum] * len(planned)
    if not sharing:
        costing.warnings.append("There is no matrix product to measure.")
    if not blocks:
        return None

    job = SweepJob(config=SweepConfig(name=costing.program.name, sweeps=blocks), counters="none")
    if (seconds := expected_seconds(manifest := job.plan())) > _WORTH_SAYING_SECONDS:
        note(f"Measuring {len({*owners})} products, for about {seconds:.0f} s.")
    with caller.without_notes():
        run = job.carry_out(manifest, folder, progress)
    for einsum, point in zip(owners, run.points, strict=True):
        seconds = einsum.flops / point.features["gflops"].value / 1e9
        for cost in sharing[einsum]:
            if cost.measured_seconds is None or seconds < cost.measured_seconds:
                cost.measured_seconds = seconds
                cost.measured_how = " ".join([point.name, *point.warnings])
    costing.warnings += run.warnings
    return folder


def _blocks(einsum: Einsum, threads: int, host: Host) -> list[Block]:
    """Padded too, where that changes anything and still fits."""
    if not einsum.extents or not einsum.flops:
        raise InputError("it has one element, or none.")

    def planned(pad: str) -> tuple[Block, int]:
        knobs = {"spec": einsum.spec, "pad": pad, "threads": threads, **dict(einsum.extents)}
        block = Block.model_validate({"kernel": "einsum", "knobs": knobs})
        (point,) = expand(SweepConfig(name="einsum", sweeps=[block]), host)
        return block, point.model.flops(point.params)

    plain, flops = planned(NO_PAD)
    try:
        padded, with_padding = planned(TILE_PAD)
    except InputError:
        return [plain]
    return [plain, padded] if with_padding > flops else [plain]
