"""Corrects a workload's core and stall times with the IPC that was counted for it."""

from dataclasses import replace

from extractors.model.host_figures import HostFigures
from extractors.predict import model, terms
from extractors.predict.host_model import HostModel, model_of
from extractors.predict.terms import CORE_ERROR, MEMORY_ERROR
from extractors.predict.workload import WorkloadModel

# Judgements of how far each may be off before an IPC is known: the CPI, and the stalls as a share.
_CPI_ERROR, _STALL_ERROR = 0.3, 0.4
# However high the IPC, some time is left in both.
_LEAST_CPI, _FEWEST_STALLS = 0.15, 0.1


def corrected(workload: WorkloadModel, baseline: HostModel, other: HostModel) -> WorkloadModel:
    """An IPC is explained on a host with the CPU that counted it, or else on a typical one."""
    recorded = workload.fingerprint
    if not (ipc := recorded.comparable.get("ipc")) or ipc.value <= 0:
        return workload
    host = next((host for host in (baseline, other) if host.figures.cpu == recorded.hardware), None)
    if host:
        where = f"on {host.figures.name}, which has the CPU that it was recorded on"
        where += "" if host is baseline else ". This affects only that host's prediction"
    elif recorded.is_simulated:  # its misses are not those of the host that timed it
        return workload
    else:
        sizes = {f"{level}_size": round(workload.counted_with[level]) for level in ("l2", "llc")}
        host = model_of(HostFigures().model_copy(update=sizes))
        where = "on a host with typical latencies"
    if not (fitted := _fitted(workload, host, ipc.value)):
        return workload
    sentence = f"Assuming that the workload has its IPC of {ipc.value:.3g} {where}."
    return replace(fitted, assumptions=(*workload.assumptions, sentence))


def _fitted(workload: WorkloadModel, host: HostModel, ipc: float) -> WorkloadModel | None:
    """Splits the unexplained cycles between core and stalls, by how uncertain each is."""
    outcome = model.run(workload, host, 1)
    cycles = {name: float(ns[0]) / 1000 / host.cycle_ns for name, ns in outcome.ns.items()}
    if cycles["dram_bandwidth"] > 0:  # the time then says nothing of either
        return None
    stalled = sum(cycles[name] for name in terms.with_error(MEMORY_ERROR))
    unexplained = 1 / ipc - stalled - sum(cycles[name] for name in terms.with_error(CORE_ERROR))
    to_core = _CPI_ERROR**2 / (_CPI_ERROR**2 + (_STALL_ERROR * stalled) ** 2)
    core = max(_LEAST_CPI, cycles["core"] + to_core * unexplained)
    rest = unexplained - (core - cycles["core"])
    factor = max(_FEWEST_STALLS, 1 + rest / stalled) if stalled else 1
    return replace(
        workload,
        cpi=workload.cpi * core / cycles["core"],
        stalls=replace(workload.stalls, counts=factor * workload.stalls.counts),
        tlb_stall_share=factor * workload.tlb_stall_share,
    )
