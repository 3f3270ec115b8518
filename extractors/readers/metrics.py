"""Rows of a tool's own metrics, turned into amounts and weighted ratios by metrics.yaml."""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extractors import documents, formulas
from extractors.formulas import Formula
from extractors.paths import CONFIGS
from extractors.trace import Scope, Series, event_key
from extractors.trace_builder import TraceBuilder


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


@functools.cache
def _metrics() -> _Metrics:
    return documents.read(CONFIGS / "metrics.yaml").validate(_Metrics)


@functools.lru_cache(maxsize=8192)
def key(title: str) -> str:
    """A bare % at the end tells uProf's `L3 Miss %` from its `L3 Miss`."""
    bare = re.sub(r"^CPU utilization %$", "CPU utilization", title.strip(), flags=re.I)
    return event_key(re.sub(r" %$", " pct", bare)).removeprefix("metric_")


@functools.cache
def _used() -> frozenset[str]:
    ratios = ([*each.formulas, *each.weights] for each in _metrics().ratios.values())
    texts = (text for listed in (*_metrics().events.values(), *ratios) for text in listed)
    return frozenset(name for text in texts for name in formulas.parse(text).names)


def is_used(title: str) -> bool:
    return key(title) in _used()


def _first(texts: Iterable[str], known: Mapping[str, Formula]) -> Formula | None:
    return next((f for f in map(formulas.parse, texts) if known.keys() >= set(f.names)), None)


@functools.lru_cache(maxsize=256)
def _steps(titles: tuple[str, ...]) -> list[_Step]:
    known = {key(title): formulas.variable(f"[{title.strip()}]") for title in titles}
    known["seconds"] = formulas.variable("seconds")
    steps = []
    for name, texts in _metrics().events.items():
        if formula := _first(texts, known):
            known[name] = formula.substitute(known)
            steps.append(_Step(name, formula, str(known[name]), is_ratio=False))
    for name, ratio in _metrics().ratios.items():
        if formula := _first(ratio.formulas, known):
            meaning = str(formula.substitute(known))
            steps.append(_Step(name, formula, meaning, True, _first(ratio.weights, known)))
    return steps


def add(
    builder: TraceBuilder,
    row: Mapping[str, float],
    seconds: float,
    scope: Scope = (),
    group: int = 0,
) -> None:
    """`row` is by column title, with NaN for a cell that holds no number."""
    values = {key(title): value for title, value in row.items()} | {"seconds": seconds}
    for step in _steps(tuple(row)):
        value = _evaluate(step.formula, values)
        if not step.is_ratio:
            values[step.name] = value
            is_sum = len(step.formula.names) > 1 or not step.meaning.startswith("[")
            builder.notes.meanings[step.name] = f"({step.meaning})" if is_sum else step.meaning
            builder.add(Series(step.name, scope, group=group), value)
            continue
        weight = _evaluate(step.weight, values) if step.weight else seconds if seconds > 0 else 1.0
        if not step.weight and scope and not group:
            builder.notes.warn("The trace gives no weights for its scopes, so they count equally.")
        builder.add_ratio(step.name, value, weight, step.meaning, scope, group)


def _evaluate(formula: Formula, values: Mapping[str, float]) -> float:
    try:
        value = float(formula.evaluate(values))
    except ArithmeticError:
        return math.nan
    return value if math.isfinite(value) else math.nan
