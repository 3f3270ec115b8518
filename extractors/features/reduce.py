"""Evaluates every feature on a trace, or says why it cannot be had."""

from dataclasses import dataclass, field

import numpy as np

from extractors import catalog
from extractors.caller import argument
from extractors.catalog import SECONDS, FeatureSpec, Recipe
from extractors.features.operands import Columns, Operands, UnusableError
from extractors.fingerprint import Feature
from extractors.reasons import Reason
from extractors.trace import Floats, Mask, Trace

# Multiplexing can push one interval's share a little outside 0..1 without the sums being wrong.
_SHARE_NOISE = 5.0
_ROUNDING = 0.02
_PEAK_MARGIN = 1.05
_BARELY_COUNTED = 0.02


class ImpossibleError(UnusableError):
    pass


@dataclass
class Reduction:
    features: dict[str, Feature] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # For each feature, the total of what it is a ratio to, by which recordings pool.
    divisors: dict[str, float] = field(default_factory=dict)
    # For each feature, its value in every window; NaN where it has none.
    timelines: dict[str, Floats] = field(default_factory=dict)


def reduce(trace: Trace, median: bool = False) -> Reduction:
    """Features are ratios of sums; with `median`, the median window, which suits repeats."""
    columns = Columns(trace)
    notes = trace.notes
    recipes = catalog.recipes({*columns.live, *_time_in(trace)}, notes.vendor, notes.quantities)
    result = Reduction()
    impossible = set()
    for name, spec in catalog.features().items():
        if spec.optional and name not in recipes:
            continue
        try:
            if name not in recipes:
                raise UnusableError(_why_no_recipe(name, spec, columns))
            _evaluate(name, recipes[name], columns, median, result)
        except UnusableError as error:
            result.missing[name] = error.args[0]
            if isinstance(error, ImpossibleError):
                impossible.add(name)
                result.warnings.append(f"{name} is left out: {error}.")

    topdown = {name for name, spec in catalog.features().items() if spec.family == "topdown"}
    if impossible & topdown:
        for name in result.features.keys() & topdown:
            del result.features[name], result.timelines[name]
            result.missing[name] = "the other top-down shares of this recording are impossible"
    _mark_equal_misses_and_accesses(recipes, result)
    return result


def _time_in(trace: Trace) -> list[str]:
    return [] if trace.notes.time_is_slowed else [SECONDS]


def _evaluate(name: str, recipe: Recipe, columns: Columns, median: bool, into: Reduction) -> None:
    spec = catalog.features()[name]
    limit = spec.at_most
    if spec.is_dram_total and columns.trace.notes.peak_dram_gbps:
        limit = _PEAK_MARGIN * columns.trace.notes.peak_dram_gbps
    operands = columns.operands(recipe)
    with np.errstate(all="ignore"):
        each = np.asarray(recipe.formula.evaluate(operands.values), float)
    kept = _possible_windows(name, each, operands, limit, into)
    samples = each[kept & np.isfinite(each)]

    with np.errstate(all="ignore"):
        sums = {event: values[kept].sum() for event, values in operands.values.items()}
        value = np.median(samples) if median and len(samples) else recipe.formula.evaluate(sums)
    if not np.isfinite(value):
        raise UnusableError(f"the divisor is zero in {operands.definition}")
    if not (-_ROUNDING if spec.kind == "share" else 0) <= value <= limit:
        raise ImpossibleError(f"{value:.4g} is impossible, being outside 0 to {limit:.4g}")

    feature = Feature(
        value=float(np.clip(value, 0, 1 if spec.kind == "share" else None)),
        source=recipe.source,
        definition=operands.definition,
        scope="socket" if recipe.socket_wide else "",
        counted=round(operands.counted, 4) if operands.counted < 0.9995 else None,
    )
    if len(samples) > 1:
        feature.low, feature.median, feature.high = np.percentile(samples, [5, 50, 95]).tolist()
    doubts = map(columns.trace.notes.doubts.get, recipe.events)
    if assumed := recipe.assumes or next(filter(None, doubts), ""):
        feature.flag, feature.note = "assumed", assumed
    elif operands.counted < _BARELY_COUNTED and not _is_hybrid(columns.trace):
        feature.flag = "suspect"
        feature.note = f"an event was counted only {operands.counted:.1%} of the time"
    into.features[name] = feature
    if not columns.trace.notes.time_is_nominal:
        into.divisors[name] = float(recipe.formula.divisor.evaluate(sums))
    into.timelines[name] = np.where(kept & np.isfinite(each), each, np.nan)


def _is_hybrid(trace: Trace) -> bool:
    """There, a low share means that the program seldom ran on that kind of core."""
    return any(kind == "core_type" for series in trace.series for kind, _ in series.scope)


def _possible_windows(
    name: str, each: Floats, operands: Operands, limit: float, into: Reduction
) -> Mask:
    slack = _SHARE_NOISE if catalog.features()[name].kind == "share" else 0
    wrong = operands.complete & np.isfinite(each) & ((each < -slack) | (each > limit + slack))
    kept: Mask = operands.complete & ~wrong
    if not kept.any():
        return operands.complete  # the total is then refused, with its value
    if wrong.any():
        worst = each[wrong][np.abs(each[wrong]).argmax()]
        into.warnings.append(
            f"{name}: left out {wrong.sum()} of {operands.complete.sum()} intervals "
            f"with impossible values, such as {worst:.4g}."
        )
    return kept


def _why_no_recipe(name: str, spec: FeatureSpec, columns: Columns) -> str:
    trace, notes = columns.trace, columns.trace.notes
    failed = dict.fromkeys(columns.dead, "not counted") | notes.unavailable
    wished = catalog.recipes(
        {*columns.live, *failed, *_time_in(trace)}, notes.vendor, notes.quantities
    )
    if name not in wished:
        return Reason("no_events", f"needs {spec.needs.format(cores=argument('cores'))}")
    failed |= {key: "not in the trace" for key in columns.dead if not notes.has_counts}
    spelling = {series.key: series.event for series in trace.series}
    lacking = [event for event in wished[name].events if event not in columns.live]
    return "; ".join(f"{spelling.get(event, event)}: {failed[event]}" for event in lacking)


def _mark_equal_misses_and_accesses(recipes: dict[str, Recipe], result: Reduction) -> None:
    """Real counters never agree to the last count: both names then map to one event."""
    ratio = result.features.get("llc_miss_ratio")
    if not ratio or ratio.source != "counted" or ratio.value != 1:
        return
    timeline = result.timelines["llc_miss_ratio"]
    if not (timeline[~np.isnan(timeline)] == 1).all():
        return
    pair = set(recipes["llc_miss_ratio"].events)
    for name, feature in result.features.items():
        if pair.intersection(recipes[name].events):
            feature.flag = "suspect"
            feature.note = "misses equal references, which points to a faulty event on that host"
