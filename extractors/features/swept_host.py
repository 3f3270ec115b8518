"""A host's figures from a sweep. The sweep named `host` gives them all, and others give some."""

import statistics
from collections import defaultdict
from typing import Any

import numpy as np

from extractors.documents import Document
from extractors.errors import InputError
from extractors.features import hierarchy
from extractors.features.hierarchy import Timing
from extractors.features.runs import Run
from extractors.host import Host
from extractors.host_figures import HostFigures, rounded, timed_curve
from extractors.kernels.builtin import clock_chains
from extractors.kernels.model import LINE

_PAGE = 4096
_WIDE_INSTRUCTIONS = 100  # additions in an iteration of calibrate's `wide` loop
# In L1 latencies: more than a hit in the second-level TLB costs, and less than a page walk.
_PAGE_WALK = 3.5
_MOSTLY_HUGE = 0.9

Figures = dict[str, Any]


def figures_of(run: Run) -> HostFigures:
    host = run.manifest.host
    if host.device:
        raise InputError(f"{run.path}: this sweep is of a GPU. Give one of a CPU.")
    local = [each for each in run.timings if each.point.placement.node == "local"]
    found = _claimed(host) | _of_features(run) | _bandwidth(local, run) | _loaded_latency(local)
    if len(chase := run.hierarchy.chase.usual) > 1:
        found |= {"latency": timed_curve(chase)} | _tlb(local, run) | _beside_a_stream(local, run)
    found |= _core(local, run)
    if not run.manifest.complete:
        found["notes"] = ["The sweep did not finish, so some of its figures rest on few slices."]
    return Document(str(run.path), found).validate(HostFigures)


def _claimed(host: Host) -> Figures:
    found: Figures = {"cpu": host.processor.name, "arch": host.arch, "cores": host.cores}
    if host.caches_assumed:
        return found
    first = [host.cpus[0].id]
    sizes = host.capacities(first)
    sharers = host.caches_of(max(sizes), first)[0].cpus
    return found | {
        "cores_per_llc": len({cpu.core for cpu in host.cpus if cpu.id in sharers}),
        "l1_size": sizes[1],
        "l2_size": sizes[2],
        "llc_size": sizes[max(sizes)],
    }


def _of_features(run: Run) -> Figures:
    names = ["dram_thread_gbps"]
    names += [f"{level}_latency_ns" for level in ("l1", "l2", "l3", "dram")]
    features = run.features
    found = {
        HostFigures.synonyms.get(name, name): features[name] for name in names if name in features
    }
    peak = run.hierarchy.peaks.get(hierarchy.DRAM)
    if peak and peak.point.threads >= run.manifest.host.cores:
        found["dram_gbps"] = features["dram_peak_gbps"]
    doubts = {name: each.uncertainty for name, each in found.items() if each.uncertainty}
    return {name: rounded(each.value) for name, each in found.items()} | {"uncertainty": doubts}


def _bandwidth(timings: list[Timing], run: Run) -> Figures:
    by_threads: dict[int, float] = {}
    for each in timings:
        level = hierarchy.level_of(each.point, run.hierarchy, run.manifest.host)
        if each.point.model.role == "read_curve" and level == hierarchy.DRAM:
            threads = each.point.threads
            by_threads[threads] = max(each.fast_gbps, by_threads.get(threads, 0))
    return {"bandwidth": timed_curve(by_threads)} if by_threads else {}


def _loaded_latency(timings: list[Timing]) -> Figures:
    points = {
        rounded(each.fast_gbps): each.fast_ns
        for each in timings
        if each.point.model.role == "loaded_latency" and each.point.threads > 1
    }
    return {"loaded_latency": timed_curve(points)} if len(points) > 1 else {}


def _beside_a_stream(timings: list[Timing], run: Run) -> Figures:
    """A cache that holds half as much misses at one more doubling of the chase's size."""
    by_work: dict[float, dict[int, float]] = defaultdict(dict)
    for each in timings:
        if (each.point.model.role, each.point.threads) == ("crowded_latency", 2):
            params = each.point.params
            by_work[float(params["work"])][int(params["size"])] = each.median_ns
    dram_ns = run.hierarchy.chase.plateaus.get(hierarchy.DRAM)
    busy, idle = by_work[0], by_work[max(by_work)]
    sizes = sorted(busy.keys() & idle.keys())
    if not dram_ns or busy is idle or len(sizes) < 3 or idle[sizes[0]] > dram_ns / 2:
        return {}
    hit_ns = idle[sizes[0]]
    ns = np.array([[curve[size] for size in sizes] for curve in (busy, idle)])
    more_misses = np.subtract(*np.clip((ns - hit_ns) / (dram_ns - hit_ns), 0, 1))
    lost = float(more_misses @ np.gradient(np.log(sizes)))
    return {"llc_beside_stream": rounded(np.clip(np.exp(-lost), 0.01, 1))}


def _core(timings: list[Timing], run: Run) -> Figures:
    loops = {
        each.point.params["what"]: each.fast_ns
        for each in timings
        if each.point.model.role == "core_loops" and each.point.threads == 1
    }
    # Slices from all through the sweep tell the clock better than the one reading at its start.
    chains = clock_chains(run.manifest.host.arch)
    readings = [cycles / loops[name] for name, cycles in chains.items() if name in loops]
    ghz = max(readings, default=run.manifest.clock_ghz)
    found = {"clock_ghz": rounded(ghz)} if ghz else {}
    if ghz and "wide" in loops:
        found["issue_width"] = rounded(_WIDE_INSTRUCTIONS / loops["wide"] / ghz)
    if loops.get("branches", 0) > 2 * loops.get("predictable", np.inf):
        # The two differ only in that half of the first one's branches are mispredicted.
        found["branch_miss_ns"] = rounded(2 * (loops["branches"] - loops["predictable"]))
    return found


def _tlb(timings: list[Timing], run: Run) -> Figures:
    """From a chase with one line on each page, beside a dense chase of as many lines."""
    by_pages: dict[str, dict[int, float]] = {"small": {}, "huge": {}}
    for each in timings:
        point, step = each.point, each.point.model.step_bytes(each.point.params)
        if (point.model.role, point.threads) == ("latency_curve", 1) and _PAGE < step < 2 * _PAGE:
            by_pages.get(point.placement.pages, {})[point.footprint // step] = each.fast_ns
    small, huge, dense = by_pages["small"], by_pages["huge"], run.hierarchy.chase
    if "L1" not in dense.plateaus:
        return {}

    def needs_walks(pages: int) -> bool:
        cached = np.interp(np.log(pages * LINE), np.log(dense.sizes), list(dense.usual.values()))
        return bool(small[pages] - cached > _PAGE_WALK * dense.plateaus["L1"])

    held = [pages for pages in small if not needs_walks(pages)]
    if not held or (entries := max(held)) == max(small):
        return {}
    extra = [small[n] - huge[n] for n in small.keys() & huge.keys() if 1.9 <= n / entries <= 16]
    got_huge_pages = all(
        each.get("huge_share", 1) >= _MOSTLY_HUGE
        for each in run.manifest.placements
        if each.get("pages") == "huge"
    )
    if extra and got_huge_pages:
        return {"tlb_entries": entries, "tlb_miss_ns": rounded(max(0, statistics.median(extra)))}
    return {"tlb_entries": entries}
