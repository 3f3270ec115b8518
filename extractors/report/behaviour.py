"""The sections on a workload: its match, its timeline and counts, and a search's course."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from extractors.analysis import summary
from extractors.analysis.inputs import Input, workloads_of
from extractors.analysis.reduce import reduce
from extractors.base.caller import argument, call
from extractors.base.units import format_number
from extractors.kernels.registry import model_of
from extractors.model import catalog
from extractors.model.fingerprint import Fingerprint
from extractors.report import answers, fits, matches, plots
from extractors.report.blocks import ABSENT, Block, Plot, Section, Table, value
from extractors.report.context import Context
from extractors.store.fits import Fit, read_log

PER = {"second": "second", "cycle": "cycle", "ki": "1,000 instructions"}
_TIMELINES = ("ipc", "dram_gbps", "llc_mpki", "topdown_backend")
_MOST_SAMPLES = 600
_RANKS_SHOWN = 5


def match(context: Context) -> Section:
    comparison, loaded = context.ranking, loaded_points(context.inputs)
    best = comparison.best()
    if not best:
        reasons = [f"{name}: {why}." for name, why in comparison.not_comparable.items()]
        why = (
            reasons[0]
            if reasons
            else f"There is nothing to match against. Add {argument('against')}."
        )
        return Section("Match", [why, *_loaded(loaded, None)])
    first = best[0]
    signed = {
        name: math.copysign(gap.tolerances, gap.value - gap.target)
        for name, gap in first.features.items()
    }
    blocks: list[Block] = [
        " ".join(answers.of_match(first, len(comparison.matches))),
        Plot(
            "match",
            "A bar that stays in the shaded band matches. One to the right is too high.",
            partial(plots.gaps, signed),
        ),
        matches.gaps_table(first),
        *first.warnings,
    ]
    blocks += [matches.ranking_table(best[:_RANKS_SHOWN])] if len(best) > 1 else []
    return Section("Match", blocks + _loaded(loaded, first.reference))


def loaded_points(inputs: Sequence[Input]) -> list[Fingerprint]:
    return [point for point in workloads_of(inputs) if model_of(point).role == "loaded_latency"]


def _loaded(points: list[Fingerprint], reference: Fingerprint | None) -> list[Block]:
    curves: dict[str, list[tuple[float, float]]] = defaultdict(list)
    points = [each for each in points if each.features.keys() >= {"dram_gbps", "latency_ns"}]
    for each in points:
        position = (each.features["dram_gbps"].value, each.features["latency_ns"].value)
        curves[f"{float(each.params['write_share']):.0%} writes"].append(position)
    if not curves:
        return [f"For the headroom in bandwidth, add a run of: {call('run_sweep', 'loaded')}."]
    curves = {name: sorted(pairs) for name, pairs in curves.items()}
    wanted, marks, cores = reference.comparable if reference else {}, {}, points[0].cores or 1
    if reference and "dram_gbps_per_core" in wanted:
        marks[f"{reference.name} at {cores:g} CPUs"] = wanted["dram_gbps_per_core"].value * cores
    elif reference and "dram_gbps" in wanted:
        marks[reference.name] = wanted["dram_gbps"].value
    mark = next(iter(marks.values()), None)
    rows = [
        [
            name,
            *map(format_number, (pairs[0][1], pairs[-1][1], pairs[-1][0])),
            _headroom(mark, pairs[-1][0]),
        ]
        for name, pairs in curves.items()
    ]
    source = points[0].features["dram_gbps"].source
    columns = ["Streams", ">Lightest, ns", ">Heaviest, ns", ">Most GB/s", ">Headroom"]
    note = " ".join(f"{name} draws {format_number(gbps)} GB/s." for name, gbps in marks.items())
    if reference and not marks:
        note = f"{reference.name} has no DRAM rate, so its headroom is unknown."
    caption = f"Latency climbs as other threads use up the bandwidth, which is {source}."
    return [
        Plot("loaded", caption, partial(plots.loaded_latency, curves, marks)),
        Table(columns, rows, note),
    ]


def _headroom(wanted: float | None, most: float) -> str:
    return ABSENT if not wanted else "none" if wanted >= most else f"{1 - wanted / most:.0%}"


def features(context: Context) -> Section | None:
    if not context.is_one_workload:
        return None
    workload, per, specs = context.focus, context.per, catalog.features()
    rows = [
        [name, value(each), specs[name].unit, each.flag or each.source, each.definition]
        for name, each in workload.features.items()
    ]
    blocks: list[Block] = (
        [Table(["Feature", ">Value", "Unit", "Source", "Definition"], rows)] if rows else []
    )
    counts = workload.counts
    divisor = {
        "second": workload.duration_s,
        "cycle": counts.get("cycles") or counts.get("cpu-cycles"),
        "ki": (counts.get("instructions") or counts.get("sim.instructions") or 0) / 1000,
    }[per]
    if counts and divisor and len(counts) <= 60:
        scaled = [
            [name, format_number(count), format_number(count / divisor)]
            for name, count in counts.items()
        ]
        blocks.append(
            Table(["Event", ">Count", f">Per {PER[per]}"], scaled, "Clocks are in nanoseconds.")
        )
    elif counts and not divisor:
        blocks.append(
            f"Counts per {PER[per]} need a figure that this recording lacks. "
            f"Choose another {argument('per')}."
        )
    return Section("Features", blocks or ["It has no features and no counts."])


def timeline(context: Context) -> Section | None:
    if not context.is_one_workload:
        return None
    trace, whole = context.subject.trace, context.focus
    if trace is None or not trace.notes.has_timeline or len(trace) < 2 or not trace.seconds:
        why = "It needs a recording with intervals, as perf stat -I or perfprint record makes."
        return Section("Timeline", [why])
    trace = summary.by_residency(summary.without_detail(trace))
    lines, ends = reduce(trace).timelines, np.cumsum(trace.duration)
    shown = {
        f"{n}, {catalog.features()[n].unit} ({whole.features[n].source})": lines[n]
        for n in _TIMELINES
        if n in whole.features and n in lines
    }
    if not np.isnan(busy := trace.total("busy_time")).all():
        shown["Busy CPUs (timed)"] = busy / np.where(trace.duration > 0, trace.duration, np.nan)
    if not shown:
        return Section("Timeline", ["The recording has no IPC, DRAM, LLC or CPU time to draw."])
    firsts = np.arange(0, len(ends), math.ceil(len(ends) / _MOST_SAMPLES))
    series = {}
    for label, values in shown.items():
        with np.errstate(invalid="ignore"):
            means = np.add.reduceat(np.nan_to_num(values), firsts) / np.add.reduceat(
                np.isfinite(values), firsts
            )
        series[label] = list(zip(ends[firsts].tolist(), means.tolist(), strict=True))
    starts = np.cumsum([0, *(each.duration_s or 0 for each in whole.phases)])[:-1].tolist()
    plot = Plot(
        "timeline",
        "Each interval of the recording. A dashed line is where its behaviour changes."
        + (" The seconds are the simulation's." if trace.notes.time_is_slowed else ""),
        partial(plots.timeline, series, starts),
    )
    names = [name for name in _TIMELINES if name in whole.features and name in lines]
    rows = [
        [
            each.name,
            format_number(start),
            f"{each.time_share or 0:.0%}",
            *(value(each.features.get(n)) for n in names),
        ]
        for each, start in zip(whole.phases, starts, strict=True)
    ]
    table = Table(["Phase", ">From, s", ">Of the time", *(f">{name}" for name in names)], rows)
    return Section("Timeline", [plot, table if rows else "No change of phase was found."])


def search(fit: Fit) -> Section:
    stages, least = defaultdict(list), 0.01 if fit.target else 0  # a log scale has no zero
    for each in read_log(fit.path) if fit.path else ():
        if each.loss is not None:
            stages[str(each.stage)].append((each.number, max(abs(each.loss), least)))
    label = "Distance, in tolerances" if fit.target else next(iter(fit.features))
    aim = "Lower is nearer the target." if fit.target else "Higher is better."
    draw = partial(plots.convergence, stages, label, bool(fit.target))
    blocks: list[Block] = (
        [Plot("convergence", f"Every evaluation ({fit.source}). {aim}", draw)] if stages else []
    )
    blocks += [
        fits.features_table(fit),
        *(f"Limit: {each}." for each in fit.limits),
        *filter(None, [fits.curves_table(fit)]),
        *(f"Assumed: {each}" for each in fit.assumptions),
        f"Knobs: {fits.knobs_text(fit)}",
        *filter(None, [fits.regions_table(fit)]),
    ]
    return Section("Search", [*blocks, *fits.sensitivity_tables(fit)])
