"""The time that a thousand instructions take, and where it goes, for some numbers of copies."""

from dataclasses import dataclass, replace

import numpy as np

from extractors.kernels.model import LINE
from extractors.model.trace import Floats
from extractors.predict.assumptions import IN_CYCLES, PARTS, Part
from extractors.predict.host_model import HostModel
from extractors.predict.workload import WorkloadModel

_HALVINGS = 24
_SIZES = np.geomspace(1 << 10, 1 << 40, 181)
# How far each may be off before a measured IPC is known: the CPI, and the stalls as a share.
_CPI_ERROR, _STALL_ERROR = 0.3, 0.4
_LEAST_CPI, _FEWEST_STALLS = 0.15, 0.1


@dataclass(frozen=True)
class Outcome:
    """Each array has a value for each number of copies."""

    copies: Floats
    running: Floats  # at once, on cores of their own
    ns: dict[Part, Floats]
    llc_bytes: Floats  # that one copy gets
    traffic: Floats  # DRAM bytes
    bandwidth_ns: Floats  # the least time in which those can be moved

    @property
    def total_ns(self) -> Floats:
        return np.asarray(sum(self.ns.values()))

    @property
    def speed(self) -> Floats:
        """One copy's instructions a nanosecond. Copies beyond the cores take turns."""
        return 1000 / self.total_ns * self.running / self.copies

    def shares(self, index: int = 0) -> dict[Part, float]:
        total = self.total_ns[index]
        return {part: float(self.ns[part][index] / total) for part in PARTS}


def run(workload: WorkloadModel, machine: HostModel, copies: Floats | int) -> Outcome:
    counts = np.atleast_1d(np.asarray(copies, float))
    running = np.minimum(counts, machine.cores or np.inf)
    llc_bytes = _llc_for_each(workload, machine, running)
    ns = _unloaded(workload, machine, llc_bytes)
    unloaded, traffic = np.sum([*ns.values()], axis=0), workload.traffic.at(llc_bytes)

    dram, threads = machine.dram, running + machine.has_neighbour
    available = dram.available(threads)
    bandwidth_ns = traffic * threads / available
    neighbour_gbps = dram.gbps[0] * machine.has_neighbour

    def under_load(total: Floats) -> Floats:
        """The time that results if the other copies each take `total`."""
        load = np.minimum((running - 1) * traffic / total + neighbour_gbps, available)
        queueing = ns["dram_latency"] * (dram.slowed_by(load) - 1)
        return np.asarray(np.maximum(unloaded + queueing, bandwidth_ns))

    # Slower copies load the memory less, so exactly one time agrees with itself.
    low, high = unloaded, under_load(unloaded)
    for _ in range(_HALVINGS if running.max() > 1 else 0):
        middle = (low + high) / 2
        is_short = under_load(middle) > middle
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    ns["dram_bandwidth"] = high - unloaded
    return Outcome(counts, running, ns, llc_bytes, traffic, bandwidth_ns)


def _unloaded(workload: WorkloadModel, machine: HostModel, llc_bytes: Floats) -> dict[Part, Floats]:
    """A stall costs the latency of the level that serves it, less the L1's."""
    caches, ones = machine.caches, np.ones(len(llc_bytes))
    extra = {level: ns - caches.latency_ns["l1"] for level, ns in caches.latency_ns.items()}
    past_l1 = workload.stalls.at(caches.bytes["l1"])
    past_l2 = np.minimum(past_l1, workload.stalls.at(caches.bytes["l2"]))
    past_llc = np.minimum(past_l2, workload.stalls.at(llc_bytes))
    walks = workload.tlb_misses[machine.huge_pages].at(machine.tlb_entries)
    return {
        "core": ones * 1000 * workload.cpi * machine.pace_ns,
        "branches": ones * workload.branch_mpki * machine.branch_cycles * machine.cycle_ns,
        "l2": ones * (past_l1 - past_l2) * extra["l2"],
        "llc": (past_l2 - past_llc) * extra["llc"],
        "dram_latency": past_llc * extra["dram"],
        "tlb": ones * walks * workload.tlb_stall_share * machine.tlb_cycles * machine.cycle_ns,
    }


def _llc_for_each(workload: WorkloadModel, machine: HostModel, running: Floats) -> Floats:
    """Sharers take from this copy only in proportion to the part of the LLC that it had."""
    private = machine.caches.bytes["l2"]
    shared = max(0, machine.caches.bytes["llc"] - private)
    if machine.has_neighbour:
        shared = _beside_a_stream(workload, machine, private, shared)
    others = np.ceil(running / machine.llc_count) - 1
    return np.asarray(private + shared / (1 + others * machine.own_llc_share))


def _beside_a_stream(
    workload: WorkloadModel, machine: HostModel, private: float, shared: float
) -> float:
    """A cache holds what all its users brought in during one span of time (Che, 2002)."""
    alone = run(workload, replace(machine, has_neighbour=False), 1)
    own_gbps = LINE * np.maximum(workload.misses.at(private + _SIZES), 1e-9) / alone.total_ns
    fill_ns = np.cumsum(np.diff(_SIZES, prepend=0) / own_gbps)
    needed = _SIZES + machine.evicting_gbps * fill_ns
    return min(shared, float(np.interp(shared, needed, _SIZES)))


def fitted_to_ipc(workload: WorkloadModel, machine: HostModel, ipc: float) -> WorkloadModel:
    """What the model leaves unexplained is split between core and stalls, by how unsure each is."""
    outcome = run(workload, machine, 1)
    cycles = {part: float(ns[0]) / 1000 / machine.cycle_ns for part, ns in outcome.ns.items()}
    if cycles["dram_bandwidth"] > 0:  # the time then says nothing of either
        return workload
    stalled = sum(each for part, each in cycles.items() if part not in IN_CYCLES)
    unexplained = 1 / ipc - sum(cycles.values())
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
