"""Columns of a tool's own metrics, turned into amounts and weighted ratios by metrics.yaml."""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from extractors.base import documents, formulas
from extractors.base.formulas import Formula
from extractors.base.paths import CONFIGS
from extractors.model.trace import Floats, Notes, Scope, Series, event_key


class _Ratio(documents.Model):
    formulas: list[str]
    weights: list[str] = []


class _Metrics(documents.Model):
    events: dict[str, list[str]]
    ratios: dict[str, _Ratio]


class _Step(NamedTuple):
    name: str
    formula: Formula
    meaning: str
    is_ratio: bool
    weight: Formula | None = None
    is_from_a_rate: bool = False


@functools.cache
def _metrics() -> _Metrics:
    return documents.read(CONFIGS / "metrics.yaml").validate(_Metrics)


@functools.lru_cache(maxsize=8192)
def key(title: str) -> str:
    """A title's name in metrics.yaml. Some titles differ only in their punctuation.

    A bare % tells uProf's `L3 Miss %` from its `L3 Miss`. An underscore tells Arm's `dtlb_mpki`,
    which is of page walks, from DCPerf's `dTLB MPKI`, which is of first-level misses.
    """
    bare = re.sub(r"^CPU utilization %$", "CPU utilization", title.strip(), flags=re.I)
    bare = re.sub(r"^(?:metric_)?([di]tlb_mpki)$", r"arm_\1", bare, flags=re.I)
    return event_key(re.sub(r" %$", " pct", bare)).removeprefix("metric_")


@functools.cache
def _used() -> frozenset[str]:
    ratios = ([*ratio.formulas, *ratio.weights] for ratio in _metrics().ratios.values())
    texts = (text for listed in (*_metrics().events.values(), *ratios) for text in listed)
    return frozenset(name for text in texts for name in formulas.parse(text).names)


def is_used(title: str) -> bool:
    return key(title) in _used()


def _first(texts: Iterable[str], known: Mapping[str, Formula]) -> Formula | None:
    return next((f for f in map(formulas.parse, texts) if known.keys() >= set(f.names)), None)


@functools.lru_cache(maxsize=256)
def _steps(titles: tuple[str, ...]) -> list[_Step]:
    """The formulas of metrics.yaml that these titles allow, in the order to evaluate them."""
    known = {key(title): formulas.variable(f"[{title.strip()}]") for title in titles}
    known["seconds"] = formulas.variable("seconds")
    steps = []
    for name, texts in _metrics().events.items():
        if formula := _first(texts, known):
            known[name] = formula.substitute(known)
            is_from_a_rate = "seconds" in known[name].names
            steps.append(_Step(name, formula, str(known[name]), False, None, is_from_a_rate))
    for name, ratio in _metrics().ratios.items():
        if formula := _first(ratio.formulas, known):
            meaning = str(formula.substitute(known))
            steps.append(_Step(name, formula, meaning, True, _first(ratio.weights, known)))
    return steps


def series_of(
    columns: Mapping[str, Floats], seconds: Floats, notes: Notes, scope: Scope = (), group: int = 0
) -> dict[Series, Floats]:
    """`columns` are by title, with a value for each window, or NaN where it holds no number."""
    values = {key(title): column for title, column in columns.items()} | {"seconds": seconds}
    series = {}
    for step in _steps(tuple(columns)):
        value = _evaluate(step.formula, values)
        if not step.is_ratio:
            values[step.name] = series[Series(step.name, scope, group=group)] = value
            is_sum = len(step.formula.names) > 1 or not step.meaning.startswith("[")
            notes.meanings[step.name] = f"({step.meaning})" if is_sum else step.meaning
            if step.is_from_a_rate:
                notes.from_rates.add(step.name)
        elif not np.isnan(value).all():
            by_time = np.nan_to_num(seconds, nan=1)
            weight = _evaluate(step.weight, values) if step.weight else by_time
            if not step.weight and scope and not group:
                notes.warn("The trace gives no weights for its scopes, so they count equally.")
            notes.meanings[f"{step.name}_weighted"] = step.meaning
            series |= weighted(step.name, value, weight, scope, group)
    return series


def weighted(
    feature: str, values: Floats, weights: Floats, scope: Scope, group: int
) -> dict[Series, Floats]:
    """The two series whose sums give a feature's weighted mean."""
    products = values * weights
    return {
        Series(f"{feature}_weighted", scope, group=group): products,
        Series(f"{feature}_weight", scope, group=group): weights + 0 * products,  # with its gaps
    }


def _evaluate(formula: Formula, values: Mapping[str, Floats]) -> Floats:
    with np.errstate(all="ignore"):
        value = formula.evaluate(values)
    return np.where(np.isfinite(value), value, math.nan)
