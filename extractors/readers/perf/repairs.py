"""What only the whole of a perf recording shows."""

from dataclasses import replace

import numpy as np

from extractors.base.caller import argument
from extractors.base.errors import abridged
from extractors.model.trace import DETAIL, Series, Trace
from extractors.readers.perf import miss_rates, stated

_CPU_SCOPES = {"socket", "die", "core", "cluster", "cache", "node", "cpu"}
_WHOLE_CPUS = 0.005


def repair(trace: Trace) -> Trace:
    trace = miss_rates.without_coarse_rates(_with_parts_as_detail(trace))
    if "busy" in trace.notes.stated:
        trace.notes.covers = "system"
        return stated.with_busy_time(trace)
    return _with_busy_time(trace)


def _with_parts_as_detail(trace: Trace) -> Trace:
    """A child cgroup is already inside its parent, and a mesh's node inside the mesh."""
    if not any(kind in ("cgroup", "mesh_node") for each in trace.series for kind, _ in each.scope):
        return trace

    def where(series: Series) -> tuple[Series, tuple[str, ...]]:
        scope = dict(series.scope)
        path = [*scope.pop("cgroup", "").split("/"), scope.pop("mesh_node", "")]
        return series._replace(scope=tuple(scope.items())), tuple(filter(None, path))

    counted = np.ravel(~np.isnan(trace.values).all(axis=0))
    known = {where(each) for each, is_live in zip(trace.series, counted, strict=True) if is_live}
    series, inside = [], []
    for each in trace.series:
        rest, path = where(each)
        is_part = any((rest, path[:depth]) in known for depth in range(len(path)))
        series.append(each._replace(group=DETAIL) if is_part else each)
        inside += [dict(each.scope).get("cgroup", "")] * is_part
    if cgroups := abridged(dict.fromkeys(filter(None, inside)), 3):
        trace.notes.warn(
            f"A cgroup that lies inside another is not added to it: {cgroups}. "
            f"To see each, pass {argument('by', 'cgroup')}."
        )
    return replace(trace, series=series)


def _with_busy_time(trace: Trace) -> Trace:
    """A task's clock runs while it is on a CPU. A CPU's clock also runs while that is idle."""
    notes = trace.notes
    clocks = [n for n, series in enumerate(trace.series) if series.key == "task_clock"]
    scopes = [dict(trace.series[n].scope) for n in clocks]
    of_tasks = any("thread" in scope or scope.get("cgroup", "/") != "/" for scope in scopes)
    if not of_tasks and (notes.covers == "system" or any(_CPU_SCOPES & {*each} for each in scopes)):
        return trace
    if not clocks:
        clocks = [n for n, each in enumerate(trace.series) if each.key == "user_and_system_time"]
    if not clocks:
        return trace
    if not of_tasks and not notes.covers:
        with np.errstate(all="ignore"):
            cpus = np.nansum(trace.total("task_clock")) / trace.duration.sum()
        if cpus > 1.5 and abs(cpus / np.round(cpus) - 1) < _WHOLE_CPUS:
            notes.assumptions["busy_time"] = (
                f"task-clock shows {cpus:.0f} whole CPUs, which in a system-wide recording "
                f"includes idle ones. Pass {argument('cores')} with the number that were busy"
            )
    notes.meanings["busy_time"] = trace.series[clocks[0]].event
    added = {
        trace.series[n]._replace(event="busy_time", mode=""): trace.values[:, n] for n in clocks
    }
    return trace.with_series(added)
