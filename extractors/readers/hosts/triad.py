"""A host's bandwidth from runs of STREAM's kernels, whichever program timed them."""

import math
from dataclasses import dataclass, field
from typing import Any

from extractors.model.host_figures import MIB, rounded, timed_curve

# STREAM asks for arrays of four times the caches. A core seldom has over 4 MiB of cache, and
# a lone one seldom gets over 32.
_ENOUGH_A_THREAD, _ENOUGH = 16 * MIB, 128 * MIB
# An ordinary store reads its line first. Triad then moves 4 words for the 3 that it counts, and
# Scale 3 for 2, so at one level of traffic Triad's rate is 9/8 of Scale's.
_WITH_READS, _TRIAD_LEAD = 4 / 3, 1 / 8
# Compilers turn Copy into memcpy, which skips that read, and is then 3/2 as fast as Scale.
_COPY_SKIPS_READS = 1.25
_UNKNOWN_THREADS = "{}'s thread count is not in the file, so it is taken to have used them all."
_SMALL_ARRAYS = (
    "{}'s arrays, {:.0f} MiB in all, may partly fit the caches, which would overstate DRAM's "
    "bandwidth. Run it with larger arrays."
)
_RANKS = "{}'s {} MPI ranks are taken to have run on one host. If they did not, run it on one."


@dataclass
class TriadRun:
    gbps: dict[str, float] = field(default_factory=dict)  # by kernel, over all threads
    threads: int | None = None  # over all ranks
    ranks: int = 1
    array_bytes: float | None = None  # of all three, over all ranks

    @property
    def may_fit_caches(self) -> bool:
        enough = max(_ENOUGH, _ENOUGH_A_THREAD * (self.threads or 1))
        return (self.array_bytes or math.inf) < enough

    @property
    def traffic_factor(self) -> float:
        """DRAM's bytes for each that Triad counts. Midway, where the rates do not tell."""
        copy, scale, triad = (self.gbps.get(name, 0) for name in ("copy", "scale", "triad"))
        if scale and copy > _COPY_SKIPS_READS * scale:
            return _WITH_READS
        if scale and self.threads != 1:  # one thread waits on latency, and not on traffic
            lead = (triad / scale - 1) / _TRIAD_LEAD
            if 2 / 3 < lead < 2:
                return _WITH_READS
            if -1 < lead < 1 / 3:
                return 1
        return math.sqrt(_WITH_READS)


def figures_of(runs: list[TriadRun], tool: str, notes: list[str]) -> dict[str, Any]:
    """For each thread count, the best of the runs whose arrays were large enough."""
    ranked = sorted(runs, key=lambda run: (not run.may_fit_caches, run.gbps["triad"]))
    best = {run.threads: run for run in ranked}
    figures: dict[str, Any] = {}
    factors = {}
    if rates := {threads: run.gbps["triad"] for threads, run in best.items() if threads}:
        figures["bandwidth"] = timed_curve(rates)
        factors["bandwidth"] = rounded(best[max(rates)].traffic_factor)
    if (run := best.get(None)) and run.gbps["triad"] > max(rates.values(), default=0):
        figures["dram_gbps"] = rounded(run.gbps["triad"])
        factors["dram_gbps"] = rounded(run.traffic_factor)
        notes.append(_UNKNOWN_THREADS.format(tool))
    if small := [run.array_bytes or 0 for run in best.values() if run.may_fit_caches]:
        figures["uncertainty"] = {"dram_gbps": 0.8}
        notes.append(_SMALL_ARRAYS.format(tool, min(small) / MIB))
    if (ranks := max(run.ranks for run in best.values())) > 1:
        notes.append(_RANKS.format(tool, ranks))
    return figures | {"traffic_factor": factors, "notes": notes}
