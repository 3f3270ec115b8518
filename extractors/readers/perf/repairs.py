"""What only the whole of a perf recording shows."""

import numpy as np

from extractors.caller import argument
from extractors.trace import Series, Trace

_CPU_SCOPES = {"socket", "die", "core", "cluster", "cache", "node", "cpu"}
_WHOLE_CPUS = 0.005


def repair(trace: Trace) -> Trace:
    return _with_busy_time(_without_headless_interval(trace))


def _without_headless_interval(trace: Trace) -> Trace:
    """In a file cut at the top, the first stamp is far from zero, and its length is unknown."""
    keep = np.ones(len(trace), bool)
    each = trace.duration / trace.intervals
    stated = trace.total("duration_time")
    for first in np.flatnonzero(np.diff(trace.point, prepend=-1)):
        following = each[first + 1 : first + 4][
            trace.point[first + 1 : first + 4] == trace.point[first]
        ]
        if len(following) < 2 or stated[first] > 0.9 * trace.duration[first]:
            continue
        if each[first] > 1.9 * following.max() and each[first] - following.max() > 0.09:
            keep[first] = False
            trace.notes.warn(
                f"The first time stamp is at {trace.duration[first]:.4g} s, but intervals last "
                f"{following.max():.3g} s. The start seems cut off, so that interval is left out."
            )
    return trace if keep.all() else trace.windows(keep)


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
            notes.doubts["busy_time"] = (
                f"task-clock shows {cpus:.0f} whole CPUs, which in a system-wide recording "
                f"includes idle ones. Pass {argument('cores')} with the number that were busy"
            )
    notes.meanings["busy_time"] = trace.series[clocks[0]].event
    added = {
        Series("busy_time", trace.series[n].scope, trace.series[n].unit): trace.values[:, n]
        for n in clocks
    }
    return trace.with_series(added)
