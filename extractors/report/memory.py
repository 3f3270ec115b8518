"""The sections on the memory system: speed of light, hierarchy, memory chart and roofline."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from extractors.analysis.runs import Run
from extractors.base.caller import call
from extractors.base.errors import plural
from extractors.base.units import format_number
from extractors.kernels.model import LINE
from extractors.kernels.registry import model_of
from extractors.model import catalog
from extractors.model.fingerprint import Fingerprint
from extractors.report import plots, sweep_tables
from extractors.report.blocks import ABSENT, Block, Plot, Section, Table, number
from extractors.report.context import Context

_MATRIX_PRECISIONS = ("tf32", "bf16", "fp16", "fp8")
_BETWEEN_DEVICES = ("h2d_", "d2h_", "peer_")  # peaks that are no level of the memory


class Link(NamedTuple):
    level: str  # the side farther from the core
    gbps: float | None
    source: str
    misses: str


def _instructions_per_ns(workload: Fingerprint) -> float | None:
    values = {name: feature.value for name, feature in workload.comparable.items()}
    if values.get("instructions_per_access") and values.get("ns_per_access"):
        return values["instructions_per_access"] * (workload.cores or 1) / values["ns_per_access"]
    counted = workload.counts.get("instructions") or workload.counts.get("sim.instructions")
    if counted and workload.duration_s:
        return counted / workload.duration_s / 1e9
    if values.get("dram_bytes_per_ki") and "dram_gbps" in values:
        return 1000 * values["dram_gbps"] / values["dram_bytes_per_ki"]
    return None


def _links(workload: Fingerprint) -> list[Link]:
    """The traffic into each level. Between caches it is a line per miss, with no write-backs."""
    features, rate = workload.comparable, _instructions_per_ns(workload)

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
        source = "not measured" if value is None else source
        return [what, number(value), number(peak), unit, share, source]

    rows = [
        row(level, gbps, "GB/s", source, peaks.get(f"{level.lower()}_peak_gbps"))
        for level, gbps, source, _ in _links(focus)
    ]
    flops = focus.comparable.get("gflops")
    gflops, source = (flops.value, flops.source) if flops else (None, "")
    precisions = [
        "fp32",
        "fp64",
        *(name for name in _MATRIX_PRECISIONS if f"{name}_peak_gflops" in peaks),
    ]
    # A recording does not say which precision its FLOPs had. A point does.
    precision_used = focus.params.get("precision")
    for precision in [str(precision_used)] if precision_used in precisions else precisions:
        peak = peaks.get(f"{precision}_peak_gflops")
        rows.append(row(precision.upper(), gflops, "GFLOP/s", source, peak))
    other_run = f"{host.name}, which holds only if it is the same hardware"
    whose = "this run" if host is context.subject else other_run
    note = f"Peaks are timed on the whole machine, in {whose}. A row near 100% is the bottleneck."
    table = Table(["Level", ">Value", ">Peak", "Unit", ">Of peak", "Source"], rows, note)
    return Section(
        "Speed of light", [f"How near {focus.name} comes to each limit of the hardware.", table]
    )


def hierarchy(context: Context) -> Section:
    swept = next((loaded for loaded in context.inputs if loaded.run), None)
    if not (swept and (run := swept.run)):
        return Section("Hierarchy", ["Only a sweep of one host shows it. Add that run's folder."])
    walks = sweep_tables.walks(swept.workloads)
    blocks: list[Block] = [*_plots_by_size(run, swept.workloads)]
    if walks:
        cells = {key: point.features["ns_per_access"].value for key, point in walks.items()}
        caption = (
            "Time per access (timed). Darker is slower: look for the size or stride "
            "at which it starts to cost."
        )
        blocks.append(Plot("strides", caption, partial(plots.heat_map, cells, "ns per access")))
    tables = sweep_tables.hierarchy_table(run), sweep_tables.ceilings_table(run)
    blocks += filter(None, [*tables, sweep_tables.walks_table(walks)])
    empty = f"This run has no curve over sizes. Run: {call('run_sweep', 'hierarchy')}."
    return Section("Hierarchy", blocks or [empty])


def _plots_by_size(run: Run, points: list[Fingerprint]) -> Iterator[Plot]:
    features = run.features
    measured, claimed = (
        {
            level: features[name].value
            for level in run.hierarchy.levels
            if (name := f"{level.lower()}_{kind}_bytes") in features
        }
        for kind in ("capacity", "claimed")
    )
    for plot, role, feature, label in (
        ("chase", "latency_curve", "latency_ns", "Latency, ns"),
        ("read", "read_curve", "throughput_gbps", "Read GB/s"),
    ):
        curves = defaultdict(list)
        for point in (point for point in points if model_of(point).role == role):
            position = float(point.params["size"]), point.features[feature].value
            curves[_curve_name(point)].append(position)
        if series := {name: sorted(xy) for name, xy in curves.items() if len(dict(xy)) > 2}:
            caption = f"{label} (timed). Each step is where the data outgrows a cache."
            yield Plot(plot, caption, partial(plots.by_size, series, label, measured, claimed))


def _curve_name(point: Fingerprint) -> str:
    if point.device != "cpu":
        return "device"
    threads, pages = point.params.get("threads", 1), point.params.get("pages", "huge")
    return plural(int(threads), "thread") + ("" if pages == "huge" else f", {pages} pages")


def memory_chart(context: Context) -> Section:
    links = _links(focus := context.focus)
    if not any(link.source for link in links):
        why = focus.missing.get("llc_mpki", "it has no cache or DRAM feature")
        return Section("Memory chart", [f"Every link is unknown for {focus.name}: {why}."])
    boxes = ["Core", *("LLC" if link.level == "L3" else link.level for link in links)]
    labels, rows = [], []
    for (near, far), (_, gbps, source, misses) in zip(pairwise(boxes), links, strict=True):
        traffic = "" if gbps is None else f"{format_number(gbps)} GB/s"
        figures = ", ".join(filter(None, [traffic or "traffic unknown", misses]))
        labels.append(f"{figures} ({source})" if source else None)
        unknown = "" if near == "Core" else "unknown"
        rows.append([f"{near} to {far}", traffic or "unknown", misses or unknown, source])
    caption = f"Traffic of {focus.name}. Where it drops, the cache above is doing its job."
    plot = Plot("memory", caption, partial(plots.memory_chart, boxes, labels))
    note = (
        "Between caches, traffic is 64 bytes for each miss. MPKI is misses per 1,000 instructions."
    )
    table = Table(["Link", ">Traffic", "Misses", "Source"], rows, note)
    return Section("Memory chart", [plot, table])


def roofline(context: Context) -> Section:
    ceilings, workloads = context.host.peaks if context.host else {}, context.subject.workloads
    bandwidths, peaks = (
        {
            name.partition("_peak")[0].upper().replace("_MATRIX", " matrix"): value
            for name, value in ceilings.items()
            if (measure := catalog.of_host(name)) and measure.family == family
            if not name.startswith(_BETWEEN_DEVICES)
        }
        for family in ("peak_bandwidth", "peak_arithmetic")
    )
    if "DRAM" not in bandwidths or not peaks:
        return Section(
            "Roofline", ["It needs measured DRAM and arithmetic peaks, as the default sweep gives."]
        )
    kernels = [part for whole in workloads if whole.kernels for part in whole.parts.values()]
    top, placed, rows = max(peaks.values()), {}, {}
    for work in kernels or workloads:
        gflops, gbps = (work.comparable.get(name) for name in ("gflops", "dram_gbps"))
        if gflops and gbps and gflops.value > 0 and gbps.value > 0:
            intensity, speed = placed[work.name] = gflops.value / gbps.value, gflops.value
            arithmetic_roof = peaks.get(str(work.params.get("precision")).upper(), top)
            dram_roof = intensity * bandwidths["DRAM"]
            share = f"{speed / min(arithmetic_roof, dram_roof):.0%}"
            bound = "DRAM" if dram_roof < arithmetic_roof else "arithmetic"
            rows[work.name] = [work.name, number(intensity), number(speed), share, bound]
    balance = format_number(top / bandwidths["DRAM"])
    ridge = f"Work with under {balance} FLOPs per byte is limited by DRAM."
    plot = Plot(
        "roofline",
        "No work can be above the lines. Work under a slope is limited by bandwidth, and work "
        "under a level line by arithmetic.",
        partial(plots.roofline, bandwidths, peaks, placed),
    )
    table = Table(["Work", ">FLOP/byte", ">GFLOP/s", ">Of its roof", "Bound by"], [*rows.values()])
    return Section(
        "Roofline",
        [ridge, plot, table if rows else "Nothing here has both FLOPs and DRAM traffic to place."],
    )
