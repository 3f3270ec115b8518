"""A host's figures from a sweep. The sweep named `host` gives them all, and others give some."""

import statistics
from collections import defaultdict
from typing import Any

import numpy as np

from extractors.analysis import hierarchy
from extractors.analysis.disturbance import SPREAD_LIMIT
from extractors.analysis.hierarchy import CostCurve, Hierarchy, Timing
from extractors.analysis.runs import MOSTLY_HUGE, Run
from extractors.base.documents import Document
from extractors.base.errors import InputError
from extractors.kernels.builtin import clock_chains
from extractors.kernels.model import LINE
from extractors.model.host import Host
from extractors.model.host_figures import LATENCIES, SIZE_LIMITS, HostFigures, rounded, timed_curve

_PAGE = 4096
_WIDE_INSTRUCTIONS = 100  # additions in an iteration of calibrate's `wide` loop
# In L1 latencies: more than a hit in the second-level TLB costs, and less than a page walk.
_PAGE_WALK = 3.5
_WIDEST_TLB_STEP = 2.1  # from the last size that it holds to the first that it does not
# The sweep's feature that gives each figure.
_FEATURES = {
    "dram_thread_gbps": "dram_thread_gbps",
    **{name: name.replace("llc", "l3") for name in LATENCIES},
    "dram_gbps": "dram_peak_gbps",
}
_SPEEDS = ("clock_ghz", *LATENCIES, "dram_gbps", "dram_thread_gbps")
# An ordinary cloud guest is slightly unsteady at up to about half of its points. If nearly all
# are, or most are far worse, the rest were more likely slow throughout than left alone.
_MOST, _NEARLY_ALL = 0.5, 0.75
_WIDE_SPREAD = 0.3  # about what a busy SMT sibling costs
_SMALL_PAGES_ERROR = 0.4  # what page walks can add to a load from DRAM, as a share of it
_REMEDY = "Sweep again when the host is quieter"
_DISTURBED = f"the host was too busy while the sweep timed some figures. {_REMEDY}"

Figures = dict[str, Any]


def figures_of(run: Run) -> HostFigures:
    """A figure that rests on disturbed points is missing. So is every figure of a ruined sweep."""
    host = run.manifest.host
    if host.device:
        raise InputError(f"{run.path}: this sweep is of a GPU. Give one of a CPU.")
    local = _local(run)
    noisy = sum(each.is_disturbed or each.spread > SPREAD_LIMIT for each in local)
    how_noisy = f"the sweep was noisy for {noisy} of its {len(local)} points"
    very_noisy = sum(each.is_disturbed or each.spread > _WIDE_SPREAD for each in local)
    is_ruined = noisy > _NEARLY_ALL * len(local) or very_noisy > _MOST * len(local)
    found = {} if is_ruined else _measured([each for each in local if not each.is_disturbed], run)

    notes, uncertainty = [], found.pop("uncertainty", {})
    if found and noisy > _MOST * len(local):
        # Such noise outlasts a slice, so taking many slices does not average it away.
        spread = rounded(statistics.median(each.spread for each in local))
        uncertainty |= {
            name: max(spread, uncertainty.get(name, 0)) for name in _SPEEDS if name in found
        }
        notes.append(f"{how_noisy}, so its figures may be too slow. {_REMEDY}.")
    for name in [name for name, share in uncertainty.items() if share >= 1]:  # it reaches zero
        del found[name], uncertainty[name]
    lost = [name for name in _measured(local, run) if name not in found and name != "uncertainty"]
    why = f"{how_noisy}. {_REMEDY}" if is_ruined else _DISTURBED
    if "dram_latency_ns" in found and not _got_huge_pages(run):
        uncertainty["dram_latency_ns"] = _SMALL_PAGES_ERROR
        notes.append("The sweep did not get huge pages, so its DRAM latency includes TLB misses.")
    if not run.manifest.complete:
        notes.append("The sweep did not finish, so some of its figures rest on few slices.")
    doubts = {"uncertainty": uncertainty, "missing": dict.fromkeys(lost, why), "notes": notes}
    return Document(str(run.path), _claimed(host) | found | doubts).validate(HostFigures)


def _local(run: Run) -> list[Timing]:
    return [each for each in run.timings if each.point.placement.node == "local"]


def _got_huge_pages(run: Run) -> bool:
    asked = (each for each in run.manifest.placements if each.get("pages") == "huge")
    return all(each.get("huge_share", 1) >= MOSTLY_HUGE for each in asked)


def _claimed(host: Host) -> Figures:
    found: Figures = {"cpu": host.processor.name, "arch": host.arch, "cores": host.cores}
    if host.caches_assumed:
        return found
    first = [host.cpus[0].id]
    sizes = host.capacities(first)
    sharers = host.caches_of(max(sizes), first)[0].cpus
    return found | {
        "cores_per_llc": len({cpu.core for cpu in host.cpus if cpu.id in sharers}),
        "claimed": {"l1_size": sizes[1], "l2_size": sizes[2], "llc_size": sizes[max(sizes)]},
    }


def _measured(timings: list[Timing], run: Run) -> Figures:
    """What these timings give, with no help from the run's others."""
    host = run.manifest.host
    levels = hierarchy.infer([each for each in timings if each.fast_gbps > 0], host)
    in_dram = [
        each for each in timings if hierarchy.level_of(each.point, levels, host) == hierarchy.DRAM
    ]
    is_full = any(each.point.threads >= host.cores for each in in_dram)
    found = _sizes(levels, host) | _speeds(levels, is_full)
    found |= _bandwidth(in_dram, found.get("dram_gbps"), host) | _loaded_latency(timings, run)
    if len((chase := levels.chase).usual) > 1:
        found |= {"latency": timed_curve(chase.usual)}
        found |= _tlb(timings, chase, run) | _beside_a_stream(timings, chase)
    return found | _core(timings, run)


def _sizes(levels: Hierarchy, host: Host) -> Figures:
    by_name = {"l1_size": "L1", "l2_size": "L2", "llc_size": f"L{host.last_level}"}
    sizes = {name: levels.chase.capacities.get(level, 0) for name, level in by_name.items()}
    return {
        name: sizes[name] for name, (low, high) in SIZE_LIMITS.items() if low <= sizes[name] <= high
    }


def _speeds(levels: Hierarchy, has_peak: bool) -> Figures:
    features = levels.features()
    speeds = {figure: features[name] for figure, name in _FEATURES.items() if name in features}
    if not has_peak:
        speeds.pop("dram_gbps", None)
    values = {name: rounded(speed.value) for name, speed in speeds.items()}
    uncertainty = {name: speed.uncertainty for name, speed in speeds.items() if speed.uncertainty}
    return values | {"uncertainty": uncertainty}


def _bandwidth(in_dram: list[Timing], peak: float | None, host: Host) -> Figures:
    """Reads by thread count. The curve ends at the peak, whichever kernel drew that."""
    by_threads: dict[int, float] = {host.cores: peak} if peak else {}
    for each in in_dram:
        if each.point.model.role == "read_curve":
            threads = each.point.threads
            by_threads[threads] = max(each.fast_gbps, by_threads.get(threads, 0))
    return {"bandwidth": timed_curve(by_threads)} if by_threads else {}


def _loaded_latency(timings: list[Timing], run: Run) -> Figures:
    def points_of(some: list[Timing]) -> dict[float, float]:
        return {
            rounded(each.fast_gbps): each.fast_ns
            for each in some
            if each.point.model.role == "loaded_latency" and each.point.threads > 1
        }

    # The lightest load stands for an idle host, and the others are read against it.
    points = points_of(timings)
    is_usable = len(points) > 1 and min(points) == min(points_of(_local(run)))
    return {"loaded_latency": timed_curve(points)} if is_usable else {}


def _beside_a_stream(timings: list[Timing], chase: CostCurve) -> Figures:
    """A cache that holds half as much misses at one more doubling of the chase's size."""
    by_work: dict[float, dict[int, float]] = defaultdict(dict)
    for each in timings:
        if (each.point.model.role, each.point.threads) == ("crowded_latency", 2):
            params = each.point.params
            by_work[float(params["work"])][int(params["size"])] = each.median_ns
    dram_ns = chase.plateaus.get(hierarchy.DRAM)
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
    was_timed = any(each.point.params.get("what") in chains for each in _local(run))
    ghz = max(readings, default=None if was_timed else run.manifest.clock_ghz)
    found = {"clock_ghz": rounded(ghz)} if ghz else {}
    if ghz and "wide" in loops:
        found["issue_width"] = rounded(_WIDE_INSTRUCTIONS / loops["wide"] / ghz)
    if loops.get("branches", 0) > 2 * loops.get("predictable", np.inf):
        # The two differ only in that half of the first one's branches are mispredicted.
        found["branch_miss_ns"] = rounded(2 * (loops["branches"] - loops["predictable"]))
    return found


def _tlb(timings: list[Timing], dense: CostCurve, run: Run) -> Figures:
    """From a chase with one line on each page, beside a dense chase of as many lines."""
    by_pages: dict[str, dict[int, float]] = {"small": {}, "huge": {}}
    for each in timings:
        point, step = each.point, each.point.model.step_bytes(each.point.params)
        if (point.model.role, point.threads) == ("latency_curve", 1) and _PAGE < step < 2 * _PAGE:
            by_pages.get(point.placement.pages, {})[point.footprint // step] = each.fast_ns
    small, huge = by_pages["small"], by_pages["huge"]
    if "L1" not in dense.plateaus:
        return {}

    def needs_walks(pages: int) -> bool:
        cached = np.interp(np.log(pages * LINE), np.log(dense.sizes), list(dense.usual.values()))
        return bool(small[pages] - cached > _PAGE_WALK * dense.plateaus["L1"])

    held = [pages for pages in small if not needs_walks(pages)]
    entries = max(held, default=0)
    if not any(entries < pages <= _WIDEST_TLB_STEP * entries for pages in small):
        return {}
    extra = [small[n] - huge[n] for n in small.keys() & huge.keys() if 1.9 <= n / entries <= 16]
    if extra and _got_huge_pages(run):
        return {"tlb_entries": entries, "tlb_miss_ns": rounded(max(0, statistics.median(extra)))}
    return {"tlb_entries": entries}
