"""Runs kernels whose counts are known, and holds each counter to the answer."""

import mmap
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from extractors.analysis import swept_points
from extractors.analysis.operands import Columns, UnusableError
from extractors.base import caller
from extractors.base.caller import Progress, call
from extractors.kernels.config import Block, SweepConfig
from extractors.model import catalog
from extractors.model.counters import tables
from extractors.model.counters.plan import CounterPlan
from extractors.model.settings import Settings
from extractors.model.trace import Trace, event_key
from extractors.sources.harness import probe
from extractors.sources.perf_events import verdicts
from extractors.store import folder as store
from extractors.sweep.job import SweepJob

_STREAM = {"streams": 1, "prefetch": 0}
# Many times the pages that any TLB holds, whatever their size.
_OVER_PAGES = {
    "pages": "small",
    "stride": mmap.PAGESIZE + 64,
    "size": f"max(DRAM, {16384 * mmap.PAGESIZE})",
}
_MOST_HIDDEN = 0.15  # of the answer, that other programs' traffic may hide in a check that counts
KERNELS: dict[str, dict[str, Any]] = {
    "100 instructions": {"kernel": "calibrate", "knobs": {"what": "instructions"}},
    "a random branch": {"kernel": "calibrate", "knobs": {"what": "branches"}},
    "512 KiB of code": {"kernel": "calibrate", "knobs": {"what": "code"}},
    "a chase in DRAM": {"kernel": "chase", "knobs": {}},
    "a chase over pages": {"kernel": "chase", "knobs": _OVER_PAGES},
    "a read from DRAM": {"kernel": "read", "knobs": _STREAM},
    "a write to DRAM": {"kernel": "write", "knobs": _STREAM | {"nontemporal": "yes"}},
}


class ExpectedCount(NamedTuple):
    quantity: str
    kernel: str
    answer: float
    per: str
    # Ratios to the answer that pass. Prefetches and page walks add real misses.
    least: float
    most: float
    # Other programs change a kernel's time and misses, but not the instructions that it runs.
    is_immune: bool = False


_MISSES = ("l1d_misses", "l2_misses", "llc_load_misses", "llc_misses", "other_llc_misses")
_EXPECTED = (
    ExpectedCount(
        "instructions", "100 instructions", 100, "kernel_iterations", 0.99, 1.01, is_immune=True
    ),
    ExpectedCount("cycles", "100 instructions", 98, "kernel_iterations", 0.95, 1.5),
    ExpectedCount("retiring_slots", "100 instructions", 100, "kernel_iterations", 0.8, 1.25),
    ExpectedCount("issue_slots", "100 instructions", 1, "slots", 0.95, 1.05),
    ExpectedCount("branch_misses", "a random branch", 0.5, "kernel_iterations", 0.8, 1.25),
    ExpectedCount("l1i_misses", "512 KiB of code", 8192, "kernel_iterations", 0.5, 4),
    *(ExpectedCount(name, "a chase in DRAM", 1, "kernel_loads", 0.7, 2.5) for name in _MISSES),
    *(
        ExpectedCount(name, "a chase in DRAM", 1, "kernel_loads", 0.7, 3)
        for name in ("llc_loads", "llc_accesses")
    ),
    ExpectedCount("dtlb_misses", "a chase over pages", 1, "kernel_loads", 0.5, 1.3),
    ExpectedCount("counted_read_bytes", "a read from DRAM", 1, "kernel_bytes", 0.75, 1.2),
    ExpectedCount("counted_write_bytes", "a write to DRAM", 1, "kernel_bytes", 0.75, 1.2),
    ExpectedCount("dram_bytes", "a read from DRAM", 1, "kernel_bytes", 0.75, 1.25),
)


@dataclass
class Finding:
    counter: str
    kernel: str
    expected: float
    measured: float
    passed: bool
    events: list[str]
    is_simulated: bool
    inconclusive: str = ""  # why it neither passes nor fails

    @property
    def error(self) -> float:
        return self.measured / self.expected - 1

    @property
    def failed(self) -> bool:
        return not (self.passed or self.inconclusive)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"error": self.error}


@dataclass
class Validation:
    findings: list[Finding] = field(default_factory=list)
    plan: CounterPlan | None = None
    counts: dict[str, dict[str, float]] = field(default_factory=dict)  # by kernel, for an iteration


def config() -> SweepConfig:
    blocks = [Block.model_validate(block) for block in KERNELS.values()]
    return SweepConfig(name="validate", sweeps=blocks, repeats=3)


def validate(settings: Settings, progress: Progress) -> Validation:
    """Runs the kernels and checks their counts. Saves the verdict if a PMU counted them."""
    job = SweepJob(
        config=config(),
        counters=settings.counters,
        llc_size=settings.llc_size,
        simulator=settings.simulator,
        extra_passes=["l2", "tlb"],
        drop_failed_events=False,
    )
    manifest = job.plan()
    if manifest.counters.mode == "none":
        return Validation()
    with tempfile.TemporaryDirectory() as folder, caller.without_notes():
        job.carry_out(manifest, Path(folder), progress)
        validation = of_run(Path(folder))
    verdict = verdict_on(validation.findings, manifest.counters.silent)
    if manifest.counters.mode == "pmu" and (verdict.passed or verdict.failed):
        verdicts.save(manifest.host, tables.for_processor(manifest.host.processor), verdict)
    return validation


def verdict_on(findings: list[Finding], silent: dict[str, str]) -> verdicts.Verdict:
    failed = {key: why for key, why in silent.items() if why == probe.DEAD}
    confirmed = {event for finding in findings if finding.passed for event in finding.events}
    check = call("run_doctor", validate=True)
    for finding in findings:
        if finding.failed:
            why = f"failed `{check}`, by {finding.error:+.0%} on {finding.kernel}"
            failed |= dict.fromkeys(set(finding.events) - confirmed or finding.events, why)
    is_whole = bool(findings) and all(finding.passed for finding in findings) and not silent
    return verdicts.Verdict(passed=is_whole, failed=failed)


def of_run(path: Path) -> Validation:
    manifest = store.read_manifest(path)
    slices = swept_points.corrected_slices(path, manifest)
    corrected, at_most = (
        dict(zip(KERNELS, trace.by_point().values(), strict=True))
        for trace in (slices.clean, slices.at_most or slices.clean)
    )
    disturbed = dict(zip(KERNELS, map(all, slices.causes.values()), strict=True))
    findings = {}
    for known in _EXPECTED:
        if not (finding := _finding(known, corrected[known.kernel])):
            continue
        highest = _finding(known, at_most[known.kernel]) or finding
        is_immune = known.is_immune or finding.is_simulated
        if highest.error - finding.error > _MOST_HIDDEN:
            finding.passed, finding.inconclusive = False, swept_points.LOST_IN_BACKGROUND.what
        elif disturbed[known.kernel] and not (finding.passed or is_immune):
            finding.inconclusive = "other programs disturbed every slice of its kernel"
        findings[tuple(finding.events)] = finding
    counts = {kernel: _for_an_iteration(trace) for kernel, trace in corrected.items()}
    return Validation([*findings.values()], manifest.counters, counts)


def _for_an_iteration(slices: Trace) -> dict[str, float]:
    counts = {key: slices.total(key) / slices.total("kernel_iterations") for key in slices.by_key}
    return {key: float(np.nanmedian(v)) for key, v in counts.items() if np.isfinite(v).any()}


def _finding(known: ExpectedCount, slices: Trace) -> Finding | None:
    columns, notes = Columns(slices), slices.notes
    recipe = catalog.Resolver(columns.live, notes.vendor, notes.quantities).quantity(known.quantity)
    if not recipe:
        return None
    try:
        operands = columns.operands(recipe)
    except UnusableError:
        return None
    work = slices.total(known.per)
    if not (usable := operands.complete & (work > 0)).any():
        return None
    sums = {event: values[usable].sum() for event, values in operands.values.items()}
    measured = float(recipe.formula.evaluate(sums))
    expected = known.answer * float(work[usable].sum())
    events = [event_key(slices.series[columns.live[key][0]].event) for key in recipe.events]
    passed = known.least <= measured / expected <= known.most
    counter, is_simulated = operands.definition, recipe.source == "simulated"
    return Finding(counter, known.kernel, expected, measured, passed, events, is_simulated)
