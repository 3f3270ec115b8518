"""Runs kernels whose counts are known, and holds each counter to the answer."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from extractors import caller, catalog
from extractors.caller import Progress, call
from extractors.counters import tables, verdicts
from extractors.features import swept_points
from extractors.features.operands import Columns, UnusableError
from extractors.jobs.sweep import SweepJob
from extractors.kernels.config import Block, SweepConfig
from extractors.store import folder as store
from extractors.store.settings import Settings
from extractors.trace import Trace, event_key

_STREAM = {"streams": 1, "prefetch": 0}
KERNELS: dict[str, dict[str, Any]] = {
    "100 instructions": {"kernel": "calibrate", "knobs": {"what": "instructions"}},
    "a random branch": {"kernel": "calibrate", "knobs": {"what": "branches"}},
    "512 KiB of code": {"kernel": "calibrate", "knobs": {"what": "code"}},
    "a chase in DRAM": {"kernel": "chase", "knobs": {}},
    "a chase over pages": {"kernel": "chase", "knobs": {"pages": "small", "stride": 4160}},
    "a read from DRAM": {"kernel": "read", "knobs": _STREAM},
    "a write to DRAM": {"kernel": "write", "knobs": _STREAM | {"nontemporal": "yes"}},
}


class Known(NamedTuple):
    quantity: str
    kernel: str
    each: float
    per: str
    # Ratios to the answer that pass. Prefetches and page walks add real misses.
    least: float
    most: float


_MISSES = ("l1d_misses", "l2_misses", "llc_load_misses", "llc_misses", "other_llc_misses")
KNOWN = (
    Known("instructions", "100 instructions", 100, "kernel_iterations", 0.99, 1.01),
    Known("cycles", "100 instructions", 98, "kernel_iterations", 0.95, 1.5),
    Known("branch_misses", "a random branch", 0.5, "kernel_iterations", 0.8, 1.25),
    Known("l1i_misses", "512 KiB of code", 8192, "kernel_iterations", 0.5, 4),
    *(Known(name, "a chase in DRAM", 1, "kernel_loads", 0.7, 2.5) for name in _MISSES),
    *(
        Known(name, "a chase in DRAM", 1, "kernel_loads", 0.7, 3)
        for name in ("llc_loads", "llc_accesses")
    ),
    Known("dtlb_misses", "a chase over pages", 1, "kernel_loads", 0.5, 1.3),
    Known("counted_read_bytes", "a read from DRAM", 1, "kernel_bytes", 0.75, 1.2),
    Known("counted_write_bytes", "a write to DRAM", 1, "kernel_bytes", 0.75, 1.2),
    Known("dram_bytes", "a read from DRAM", 1, "kernel_bytes", 0.75, 1.25),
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

    @property
    def error(self) -> float:
        return self.measured / self.expected - 1


def config() -> SweepConfig:
    blocks = [Block.model_validate(block) for block in KERNELS.values()]
    return SweepConfig(name="validate", sweeps=blocks, repeats=3)


def validate(settings: Settings, progress: Progress) -> list[Finding]:
    """Remembers the verdict on a PMU's events. A simulation is only reported on."""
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
        return []
    with tempfile.TemporaryDirectory() as folder, caller.without_notes():
        job.carry_out(manifest, Path(folder), progress)
        findings = findings_in(Path(folder))
    if manifest.counters.mode == "pmu":
        table = tables.for_processor(manifest.host.processor)
        verdicts.save(manifest.host, table, verdict_on(findings, manifest.counters.silent))
    return findings


def verdict_on(findings: list[Finding], silent: dict[str, str]) -> verdicts.Verdict:
    failed = dict(silent)
    vouched = {event for finding in findings if finding.passed for event in finding.events}
    for finding in (each for each in findings if not each.passed):
        check = call("run_doctor", validate=True)
        why = f"failed `{check}`, by {finding.error:+.0%} on {finding.kernel}"
        failed |= dict.fromkeys(set(finding.events) - vouched or finding.events, why)
    return verdicts.Verdict(passed=bool(findings) and not failed, failed=failed)


def findings_in(path: Path) -> list[Finding]:
    measured = swept_points.corrected_slices(path, store.read_manifest(path)).kept.by_point()
    slices = dict(zip(KERNELS, measured.values(), strict=True))
    found = (_finding(known, slices[known.kernel]) for known in KNOWN)
    return list({tuple(each.events): each for each in found if each}.values())


def _finding(known: Known, slices: Trace) -> Finding | None:
    columns, notes = Columns(slices), slices.notes
    recipe = catalog.Resolver(columns.live, notes.vendor, notes.quantities).quantity(known.quantity)
    if not recipe:
        return None
    try:
        operands = columns.operands(recipe)
    except UnusableError:
        return None
    sums = {event: values[operands.complete].sum() for event, values in operands.values.items()}
    measured = float(recipe.formula.evaluate(sums))
    expected = known.each * float(slices.total(known.per)[operands.complete].sum())
    events = [event_key(slices.series[columns.live[key][0]].event) for key in recipe.events]
    passed = known.least <= measured / expected <= known.most
    return Finding(
        operands.definition,
        known.kernel,
        expected,
        measured,
        passed,
        events,
        recipe.source == "simulated",
    )
