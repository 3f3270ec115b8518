"""Evaluates every feature on a trace, or says why it cannot be had."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from extractors.analysis.groups import WindowGroups
from extractors.analysis.operands import Columns, UnusableError
from extractors.base.caller import argument
from extractors.base.reasons import Reason
from extractors.model import catalog
from extractors.model.catalog import SECONDS, FeatureSpec, Recipe
from extractors.model.counters.simulation import FEWEST_FOLLOWED, MISSES_A_BURST
from extractors.model.fingerprint import Feature
from extractors.model.trace import Floats, Mask, Trace

# Multiplexing can push one interval's share a little outside 0..1 without the sums being wrong.
_SHARE_NOISE = 5.0
_ROUNDING = 0.02  # a share this little below zero is a difference of counts, and means zero
_PEAK_MARGIN = 1.05  # over the DRAM's rated peak, for error in the length of an interval
_BARELY_COUNTED = 0.02  # of the time. Scaling up from less is mostly noise


class Impossible(NamedTuple):
    """Windows in which a feature is beyond what hardware can do."""

    feature: str
    worst: float
    windows: Mask
    operands: dict[str, Floats]


@dataclass
class Reduction:
    features: dict[str, Feature] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # For each feature, its value in every window; NaN where it has none.
    timelines: dict[str, Floats] = field(default_factory=dict)
    operands: dict[str, dict[str, Floats]] = field(default_factory=dict)  # by feature, then event
    impossible: list[Impossible] = field(default_factory=list)


def reduce(trace: Trace) -> Reduction:
    """The features of a whole trace, as ratios of sums."""
    return _reduce(trace, WindowGroups(np.zeros(len(trace), np.intp), 1), by_median=False)[0]


def reduce_repeats(trace: Trace, points: WindowGroups) -> list[Reduction]:
    """The features of many points that have the same events, as medians of their windows."""
    return _reduce(trace, points, by_median=True)


def _reduce(trace: Trace, groups: WindowGroups, by_median: bool) -> list[Reduction]:
    columns, notes = Columns(trace), trace.notes
    recipes = catalog.recipes({*columns.live, *_time_in(trace)}, notes.vendor, notes.quantities)
    failed = dict.fromkeys(columns.dead, "not counted" if notes.has_counts else "not in the trace")
    failed |= notes.unavailable
    if_counted = catalog.recipes(
        {*columns.live, *failed, *_time_in(trace)}, notes.vendor, notes.quantities
    )
    results = [Reduction() for _ in range(groups.count)]
    for name, spec in catalog.features().items():
        if spec.optional and name not in recipes:
            continue
        try:
            if name not in recipes:
                raise UnusableError(_why_no_recipe(spec, if_counted.get(name), failed, columns))
            with np.errstate(all="ignore"):
                _Evaluation(name, recipes[name], columns, groups).add_to(results, by_median)
        except UnusableError as error:
            for result in results:
                result.missing[name] = error.args[0]
    return results


def _time_in(trace: Trace) -> list[str]:
    return [] if trace.notes.time_is_slowed else [SECONDS]


class _Evaluation:
    """One feature, in every window."""

    def __init__(self, name: str, recipe: Recipe, columns: Columns, groups: WindowGroups) -> None:
        self._name, self._recipe, self._columns, self._groups = name, recipe, columns, groups
        self._spec, self._notes = catalog.features()[name], columns.trace.notes
        self._limit = self._spec.limit_for(recipe.source)
        if self._spec.is_dram_total and self._notes.peak_dram_gbps:
            self._limit = _PEAK_MARGIN * self._notes.peak_dram_gbps
        self._operands = columns.operands(recipe)
        values = self._by_window = np.asarray(recipe.formula.evaluate(self._operands.values), float)
        slack = _SHARE_NOISE if self._spec.kind == "share" else 0
        is_outside = (values < -slack) | (values > self._limit + slack)
        complete = self._operands.complete
        self._wrong = complete & np.isfinite(values) & is_outside
        # Where every window is wrong, the total is refused, with its value.
        self._wrong &= groups.any(complete & ~self._wrong)[groups.owners]
        # Energy and CPU time come in steps too coarse to judge an interval by.
        self._wrong &= not self._spec.of_host
        self._usable = complete & ~self._wrong

    def add_to(self, results: list[Reduction], by_median: bool) -> None:
        name, groups, usable, formula = self._name, self._groups, self._usable, self._recipe.formula
        samples = np.where(usable & np.isfinite(self._by_window), self._by_window, np.nan)
        spread = groups.percentiles(samples, (5, 50, 95))
        sums = {
            event: groups.sum(np.where(usable, counts, 0))
            for event, counts in self._operands.values.items()
        }
        values = spread[1] if by_median else formula.evaluate(sums)
        counts = (groups.sum(mask).tolist() for mask in (~np.isnan(samples), usable, self._wrong))
        template, followed = self._feature(), self._followed_misses()
        lowest, highest = (-_ROUNDING, 1.0) if self._spec.kind == "share" else (0, math.inf)
        rows = zip(results, values.tolist(), spread.T.tolist(), *counts, strict=True)
        for index, (result, value, (low, median, high), sampled, used, wrong) in enumerate(rows):
            if wrong:
                self._note_wrong_windows(result, index, used)
            if not math.isfinite(value):
                no_divisor = f"the divisor is zero in {template.definition}"
                result.missing[name] = (
                    no_divisor if used else "its events were never counted together"
                )
            elif not lowest <= value <= self._limit:
                why = f"{value:.4g} is impossible, being outside 0 to {self._limit:.4g}"
                result.missing[name] = why
                if not self._spec.of_host:  # whose events are sound for the other features
                    result.warnings.append(f"{name} is left out: {why}.")
                    result.impossible.append(Impossible(name, value, usable, self._operands.values))
            elif followed is not None and followed[index] < FEWEST_FOLLOWED:
                result.missing[name] = "too few loads miss the LLC to tell"
            elif self._spec.of_host and not value:
                result.missing[name] = "it reads zero, so this host does not measure it"
            else:
                feature = result.features[name] = template.__copy__()
                vars(feature)["value"] = min(max(value, 0.0), highest)
                if followed is not None:
                    vars(feature)["uncertainty"] = self._sampling_error(value, followed[index])
                if sampled > 1:
                    vars(feature).update(low=low, median=median, high=high)
        if not by_median and (whole := results[0].features.get(name)):
            whole.coverage = self._coverage()
            results[0].timelines[name], results[0].operands[name] = samples, self._operands.values
            if not self._notes.time_is_nominal:
                whole.divisor_total = float(np.sum(formula.divisor.evaluate(sums)))

    def _followed_misses(self) -> list[float] | None:
        """For a feature that the simulator takes from a sample of the misses, its size."""
        if self._spec.scale != "per_llc_miss":
            return None
        sample = np.max([*self._operands.values.values()], axis=0)
        return [*self._groups.sum(np.where(self._usable, sample, 0))]

    def _sampling_error(self, value: float, misses: float) -> float:
        bursts = misses / MISSES_A_BURST
        spread = value * (1 - value) + 1 / bursts if self._spec.kind == "share" else 1
        return round(1.96 * math.sqrt(spread / bursts), 3)

    def _note_wrong_windows(self, result: Reduction, group: int, used: float) -> None:
        wrong = self._wrong & (self._groups.owners == group)
        worst = float(max(self._by_window[wrong], key=abs))
        result.impossible.append(Impossible(self._name, worst, wrong, self._operands.values))
        result.warnings.append(
            f"{self._name}: left out {wrong.sum()} of {used + wrong.sum():.0f} intervals "
            f"with impossible values, such as {worst:.4g}."
        )

    def _feature(self) -> Feature:
        """The feature with all but its value filled in."""
        recipe, notes, counted = self._recipe, self._notes, self._operands.counted
        feature = Feature(
            value=0,
            source=recipe.source,
            definition=self._operands.definition,
            scope="socket" if recipe.socket_wide else "",
            counted=round(counted, 4) if counted < 0.9995 else None,
        )
        assumptions = (recipe.assumes, *map(notes.assumptions.get, recipe.events))
        if suspect := next(filter(None, map(notes.suspects.get, recipe.formula.names)), ""):
            feature.flag, feature.note = "suspect", suspect
        elif assumed := next(filter(None, assumptions), ""):
            feature.flag, feature.note = "assumed", assumed
        elif counted < _BARELY_COUNTED and not _is_hybrid(self._columns.trace):
            feature.flag = "suspect"
            feature.note = f"an event was counted only {counted:.1%} of the time"
        return feature

    def _coverage(self) -> float | None:
        """The share of the trace that a counted feature rests on, or None if it is all."""
        trace = self._columns.trace
        if self._recipe.source != "counted":
            return None
        weights = trace.duration if trace.seconds else trace.intervals
        if self._usable.all() and np.min(self._operands.places) == 1:
            return None
        whole = (weights * (self._columns.is_active | self._usable)).sum()
        share = float((weights * self._usable * self._operands.places).sum() / whole)
        return math.floor(1e4 * share + 1e-6) / 1e4 if share < 1 - 1e-9 else None


def _is_hybrid(trace: Trace) -> bool:
    """On a hybrid CPU, a seldom counted event only means that its kind of core seldom ran."""
    return any(kind == "core_type" for series in trace.series for kind, _ in series.scope)


def _why_no_recipe(
    spec: FeatureSpec, if_counted: Recipe | None, failed: dict[str, str], columns: Columns
) -> str:
    """`if_counted` is the recipe that it would have if the failed events had been counted."""
    if not if_counted:
        return Reason("no_events", f"needs {spec.needs.format(cores=argument('cores'))}")
    trace = columns.trace
    spelling = {key: trace.series[indices[-1]].event for key, indices in trace.by_key.items()}
    lacking = [event for event in if_counted.events if event not in columns.live]
    named = (re.sub("_weight(ed)?$", "", spelling.get(event, event)) for event in lacking)
    causes = (f"{spelt}: {failed[event]}" for spelt, event in zip(named, lacking, strict=True))
    return "; ".join(dict.fromkeys(causes))
