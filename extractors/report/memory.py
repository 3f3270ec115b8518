"""The sections on the memory system: speed of light, hierarchy, memory chart and roofline."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from extractors.base.caller import call
from extractors.base.errors import plural
from extractors.base.units import format_number
from extractors.kernels.model import LINE
from extractors.kernels.registry import model_of
from extractors.model import catalog
from extractors.model.fingerprint import Fingerprint
from extractors.report import plots, sweep_tables
from extractors.report.blocks import ABSENT, Block, Plot, Section, Table
from extractors.report.context import Context

_MATRIX = ("tf32", "bf16", "fp16", "fp8")
_LINKS = ("h2d_", "d2h_", "peer_")


class Link(NamedTuple):
    level: str  # the side farther from the core
    gbps: float | None
    source: str
    misses: str


def _instructions_a_ns(workload: Fingerprint) -> float | None:
    values = {name: each.value for name, each in workload.comparable.items()}
    if values.get("instructions_per_access") and values.get("ns_per_access"):
        return values["instructions_per_access"] * (workload.cores or 1) / values["ns_per_access"]
    counted = workload.counts.get("instructions") or workload.counts.get("sim.instructions")
    if counted and workload.duration_s:
        return counted / workload.duration_s / 1e9
    return (
        1000 * values["dram_gbps"] / values["dram_bytes_per_ki"]
        if values.get("dram_bytes_per_ki") and "dram_gbps" in values
        else None
    )


def links(workload: Fingerprint) -> list[Link]:
    """Between caches, traffic is 64 bytes for each miss, so write-backs are not in it."""
    features, rate = workload.comparable, _instructions_a_ns(workload)

    def link(level: str, direct: str, mpki: str = "", ratio: str = "") -> Link:
        said = [f"{format_number(features[mpki].value)} MPKI"] if mpki in features else []
        said += [f"{features[ratio].value:.0%} miss"] if ratio in features else []
        gbps = features[direct].value if direct in features else None
        if not direct and rate and mpki in features:
            gbps = features[mpki].value / 1000 * LINE * rate
        sources = [features[name].source for name in (direct, mpki, ratio) if name in features]
        return Link(level, gbps, catalog.weakest(*sources) if sources else "", ", ".join(said))

    inner = [link("L1", "throughput_gbps"), link("L2", "", "l1d_mpki")]
    last = [link("L3", "", "l2_mpki")] if workload.device == "cpu" else []
    return [*inner, *last, link("DRAM", "dram_gbps", "llc_mpki", "llc_miss_ratio")]


def speed_of_light(context: Context) -> Section:
    if not (host := context.host):
        remedy = f"Add a sweep of the host: {call('build_report', 'RUN', 'SWEEP')}"
        return Section("Speed of light", [f"There are no measured peaks. {remedy}."])
    focus, peaks = context.focus, host.peaks

    def row(
        what: str, value: float | None, unit: str, source: str, peak: float | None
    ) -> list[str]:
        share = f"{value / peak:.1%}" if value is not None and peak else ABSENT
        figures = (ABSENT if each is None else format_number(each) for each in (value, peak))
        return [what, *figures, unit, share, source if value is not None else "not measured"]

    rows = [
        row(
            each.level, each.gbps, "GB/s", each.source, peaks.get(f"{each.level.lower()}_peak_gbps")
        )
        for each in links(focus)
    ]
    flops = focus.comparable.get("gflops")
    gflops, source = (flops.value, flops.source) if flops else (None, "")
    precisions = ["fp32", "fp64", *(each for each in _MATRIX if f"{each}_peak_gflops" in peaks)]
    # A recording does not say which precision its FLOPs had. A point does.
    own = focus.params.get("precision")
    for precision in [str(own)] if own in precisions else precisions:
        rows.append(
            row(precision.upper(), gflops, "GFLOP/s", source, peaks.get(f"{precision}_peak_gflops"))
        )
    whose = (
        "this run"
        if host is context.subject
        else f"{host.name}, which holds only if it is the same hardware"
    )
    note = f"Peaks are timed on the whole machine, in {whose}. A row near 100% is the bottleneck."
    table = Table(["Level", ">Value", ">Peak", "Unit", ">Of peak", "Source"], rows, note)
    return Section(
        "Speed of light", [f"How near {focus.name} comes to each limit of the hardware.", table]
    )


def hierarchy(context: Context) -> Section:
    run, points = next(((e.run, e.workloads) for e in context.inputs if e.run), (None, []))
    if not run:
        return Section("Hierarchy", ["Only a sweep of one host shows it. Add that run's folder."])
    blocks: list[Block] = []
    found = run.features
    marks = [
        {
            level: found[name].value
            for level in run.hierarchy.levels
            if (name := f"{level.lower()}_{kind}_bytes") in found
        }
        for kind in ("capacity", "claimed")
    ]
    for plot, role, feature, label in (
        ("chase", "latency_curve", "latency_ns", "Latency, ns"),
        ("read", "read_curve", "throughput_gbps", "Read GB/s"),
    ):
        curves = defaultdict(list)
        for each in (point for point in points if model_of(point).role == role):
            threads, pages = each.params.get("threads", 1), each.params.get("pages", "huge")
            name = plural(int(threads), "thread") + ("" if pages == "huge" else f", {pages} pages")
            curves[name if each.device == "cpu" else "device"].append(
                (float(each.params["size"]), each.features[feature].value)
            )
        if series := {
            name: sorted(pairs) for name, pairs in curves.items() if len(set(dict(pairs))) > 2
        }:
            caption = f"{label} (timed). Each step is where the data outgrows a cache."
            blocks.append(Plot(plot, caption, partial(plots.by_size, series, label, *marks)))
    tables = [sweep_tables.hierarchy_table(run), sweep_tables.ceilings_table(run)]
    tables.append(sweep_tables.walks_table(walks := sweep_tables.walks(points)))
    if walks:
        cells = {key: point.features["ns_per_access"].value for key, point in walks.items()}
        draw = partial(plots.heat_map, cells, "ns per access")
        blocks.append(
            Plot(
                "strides",
                "Time per access (timed). Darker is slower: look for the size or stride "
                "at which it starts to cost.",
                draw,
            )
        )
    blocks += filter(None, tables)
    empty = f"This run has no curve over sizes. Run: {call('run_sweep', 'hierarchy')}."
    return Section("Hierarchy", blocks or [empty])


def memory_chart(context: Context) -> Section:
    found = links(focus := context.focus)
    boxes = ["Core", *("LLC" if each.level == "L3" else each.level for each in found)]
    traffic = [None if each.gbps is None else f"{format_number(each.gbps)} GB/s" for each in found]
    if not any(each.source for each in found):
        why = focus.missing.get("llc_mpki", "it has no cache or DRAM feature")
        return Section("Memory chart", [f"Every link is unknown for {focus.name}: {why}."])
    labels = [
        f"{', '.join(filter(None, [gbps or 'traffic unknown', each.misses]))} ({each.source})"
        if each.source
        else None
        for gbps, each in zip(traffic, found, strict=True)
    ]
    rows = [
        [
            f"{near} to {far}",
            gbps or "unknown",
            each.misses or ("" if near == "Core" else "unknown"),
            each.source,
        ]
        for near, far, gbps, each in zip(boxes, boxes[1:], traffic, found, strict=False)
    ]
    note = (
        "Between caches, traffic is 64 bytes for each miss. MPKI is misses per 1,000 instructions."
    )
    plot = Plot(
        "memory",
        f"Traffic of {focus.name}. Where it drops, the cache above is doing its job.",
        partial(plots.memory_chart, boxes, labels),
    )
    return Section(
        "Memory chart", [plot, Table(["Link", ">Traffic", "Misses", "Source"], rows, note)]
    )


def roofline(context: Context) -> Section:
    ceilings, workloads = context.host.peaks if context.host else {}, context.subject.workloads
    bandwidths, peaks = (
        {
            name.partition("_peak")[0].upper().replace("_MATRIX", " matrix"): value
            for name, value in ceilings.items()
            if (measure := catalog.of_host(name)) and measure.family == family
            if not name.startswith(_LINKS)
        }
        for family in ("peak_bandwidth", "peak_arithmetic")
    )
    if "DRAM" not in bandwidths or not peaks:
        return Section(
            "Roofline", ["It needs measured DRAM and arithmetic peaks, as the default sweep gives."]
        )
    kernels = [part for each in workloads if each.kernels for part in each.parts.values()]
    top, placed, roofs = max(peaks.values()), {}, {}
    for each in kernels or workloads:
        gflops, gbps = (each.comparable.get(name) for name in ("gflops", "dram_gbps"))
        if gflops and gbps and gflops.value > 0 and gbps.value > 0:
            placed[each.name] = (gflops.value / gbps.value, gflops.value)
            roofs[each.name] = peaks.get(str(each.params.get("precision")).upper(), top)
    rows = [
        [
            name,
            format_number(x),
            format_number(y),
            f"{y / min(roofs[name], x * bandwidths['DRAM']):.0%}",
            "DRAM" if x * bandwidths["DRAM"] < roofs[name] else "arithmetic",
        ]
        for name, (x, y) in placed.items()
    ]
    balance = format_number(top / bandwidths["DRAM"])
    ridge = f"Work with under {balance} FLOPs per byte is limited by DRAM."
    plot = Plot(
        "roofline",
        "No work can be above the lines. Work under a slope is limited by bandwidth, and work "
        "under a level line by arithmetic.",
        partial(plots.roofline, bandwidths, peaks, placed),
    )
    table = Table(["Work", ">FLOP/byte", ">GFLOP/s", ">Of its roof", "Bound by"], rows)
    return Section(
        "Roofline",
        [ridge, plot, table if rows else "Nothing here has both FLOPs and DRAM traffic to place."],
    )
