"""Corrections to a stored run's raw counts, which are made before any formula uses them."""

import math
from dataclasses import replace

import numpy as np

from extractors.analysis.groups import WindowGroups
from extractors.model.trace import UNITS, Floats, Series, Trace, event_key

_IDLE_NOISE = 0.1  # of the background, by which it may have changed while a slice ran


def without_silent(trace: Trace, silent: dict[str, str]) -> Trace:
    """Voids the events that read zero throughout, as they did when they should not have."""
    values = trace.values.copy()
    for key, why in silent.items():
        columns = [n for n, series in enumerate(trace.series) if event_key(series.event) == key]
        if not np.nansum(values[:, columns]):
            values[:, columns] = math.nan
            trace.notes.unavailable |= {trace.series[column].key: why for column in columns}
    return replace(trace, values=values)


def _enabled_columns(trace: Trace) -> dict[int, int]:
    """For each socket-wide series, the one that says how long it was enabled."""
    index = {(series.event, series.scope): n for n, series in enumerate(trace.series)}
    wanted = ((f"{series.event}.enabled", series.scope) for series in trace.series)
    return {column: index[key] for column, key in enumerate(wanted) if key in index}


def without_idle_traffic(slices: Trace, idle: Trace, at_most: bool = False) -> Trace:
    """Subtracts other programs' traffic from the events that count for a whole socket.

    With `at_most`, it gives the most that the benchmark's own traffic may have been.
    """
    if not len(idle):
        return slices
    values = slices.values.copy()
    meanings = dict(slices.notes.meanings)
    for column, enabled in _enabled_columns(slices).items():
        rates = idle.values[:, column] / idle.values[:, enabled]
        if not np.isnan(rates).all():
            background = np.nanmedian(rates) * values[:, enabled]
            net = values[:, column] - background
            noise = _IDLE_NOISE * background
            values[:, column] = net.clip(0) + noise if at_most else np.where(net < noise, 0, net)
            meanings[slices.series[column].key] = f"[{slices.series[column].event} less idle]"
    return replace(slices, values=values, notes=replace(slices.notes, meanings=meanings))


def across_passes(slices: Trace, points: WindowGroups, apart: list[str]) -> Trace:
    """Fills in events that took turns on the counters, from their counts for each iteration."""
    iterations = slices.total("kernel_iterations")
    values = slices.values.copy()
    counted_apart = (column for key in apart for column in slices.by_key.get(key, ()))
    for column in (*_enabled_columns(slices), *counted_apart):
        (per_iteration,) = points.percentiles(values[:, column] / iterations, [50])
        absent = np.isnan(values[:, column])
        values[absent, column] = (per_iteration[points.owners] * iterations)[absent]
    return replace(slices, values=values)


def with_other_passes(slices: Trace, passes: Trace) -> Trace:
    """Scales the counts of a simulator or a GPU profiler to the work of each native slice."""
    accesses = slices.total("kernel_accesses")
    work: Floats = np.where(np.isnan(accesses), slices.total("kernel_iterations"), accesses)
    for_each_unit = np.full((len(slices.points), len(slices.series)), math.nan)
    rows, columns = np.nonzero(~np.isnan(passes.values))
    units = passes.total(Series(UNITS).key)
    for_each_unit[passes.point[rows], columns] = passes.values[rows, columns] / units[rows]
    scaled = for_each_unit[slices.point] * work[:, None]
    return replace(slices, values=np.where(np.isnan(scaled), slices.values, scaled))
