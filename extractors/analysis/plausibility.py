"""The one check between any tool's trace and its features.

What cannot be true is taken out of the trace, with a warning, so that no feature uses it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import median_low

import numpy as np

from extractors.analysis import summary
from extractors.analysis.reduce import Impossible, Reduction, reduce
from extractors.base.errors import abridged, plural
from extractors.model import catalog
from extractors.model.catalog import SECONDS
from extractors.model.trace import Floats, Indices, Mask, Trace

_WRAPPED = 2.0**62  # a 64-bit counter that went below zero
_WRAPPED_NARROW, _TIMES_USUAL = 2.0**47, 1000  # most hardware counters have 48 bits
_TOO_LONG = 1.9  # times the usual interval. One lost line makes it twice as long
_SLACK_SECONDS = 0.09  # by which a busy host can delay perf
_MOST_GAPS = 1000  # that are examined in one run, which bounds the time on a ragged file
_SURELY_FIRST = 2.0  # seconds: a stamp below it is taken to end a run's first interval
_OUT_OF_LINE = 3  # times an event's median: far enough to blame that event alone
_BUSY = 1e8  # instructions or cycles, in which every cache and predictor misses at least once
_MANY_ACCESSES = 1e7  # to a cache, of which one at least would miss
_ALWAYS_SOME = ("l1i_mpki", "dtlb_mpki", "topdown_backend", "topdown_retiring")
_NEVER_ZERO = ("ipc", "l1d_mpki", "l2_mpki", "llc_mpki", "branch_mpki", *_ALWAYS_SOME)
# Features whose events count what reaches a cache, the nearest first.
_REACHED_BY = {"llc_mpki": ("llc_miss_ratio", "l2_mpki", "l1d_mpki"), "l2_mpki": ("l1d_mpki",)}
_DRAM_IS_NEVER_IDLE = ("dram_read_gbps", "dram_gbps", "dram_bytes_per_ki")
_EQUAL = 1e-4  # two counters of one event differ only by when they were read
_MOST_TOPDOWN = 1.25  # multiplexed shares do not add up exactly
_SLOTS_AGREE = 1.25  # nor do multiplexed counts. Some guests give each kind the same count
_SLOT_KINDS = ("topdown_retiring", "topdown_bad_spec", "topdown_fe_bound", "topdown_be_bound")
_ROUNDS = 4  # leaving an event out changes the recipes, which may show another fault


def screened(trace: Trace) -> Trace:
    """Without the counts and intervals that are wrong on their face."""
    trace = without_false_topdown(_without_dead_events(_without_wrapped_counts(trace)))
    is_from_zero = trace.notes.tool in ("perf stat", "toplev") and trace.notes.has_timeline
    return _without_overlong_intervals(trace) if is_from_zero else trace


def reduced(trace: Trace) -> tuple[Trace, Reduction]:
    """Without the events that give impossible features, and the features of what is left."""
    for _ in range(_ROUNDS):
        reduction = reduce(summary.for_formulas(trace))
        checked = _without_impossible(trace, reduction)
        if checked is trace:
            checked = _with_equal_pair_marked(_without_stuck_events(trace, reduction), reduction)
        if checked is trace:
            break
        trace = checked
    reduction.warnings += _about_coverage(reduction)
    return trace, reduction


def _without_wrapped_counts(trace: Trace) -> Trace:
    values = trace.values
    peaks = np.fmax.reduce(values, axis=0, initial=0)
    for column in np.flatnonzero(peaks >= _WRAPPED_NARROW).tolist():
        counts, series = values[:, column], trace.series[column]
        usual = float(np.median(counts[counts > 0])) if trace.notes.has_timeline else math.inf
        least = min(_WRAPPED, max(_WRAPPED_NARROW, _TIMES_USUAL * usual))
        if (is_wrapped := counts >= least).any() and series.key not in trace.notes.meanings:
            why = f"the counter seems to have wrapped around, and reads {peaks[column]:.4g}"
            trace = _voided(trace, [series.key], why, is_wrapped)
    return trace


def _without_dead_events(trace: Trace) -> Trace:
    """Leaves out events that a hypervisor accepted but filtered, and that read zero."""
    if not trace.notes.never_zero:
        return trace
    counts = {key: trace.total(key) for key in trace.notes.never_zero}
    zero = sorted(key for key, n in counts.items() if (n == 0).any() and not (n > 0).any())
    if not zero or not np.nansum(trace.total("task_clock")) + np.nansum(trace.total("cycles")):
        return trace
    why = "the count is zero throughout, so the counter is taken not to work"
    return _voided(trace, zero, why)


def without_false_topdown(trace: Trace) -> Trace:
    """Leaves out Intel's four kinds of slot if they do not add up to `slots`."""
    scopes = {trace.series[column].scope for column in trace.by_key.get("slots", ())}
    if not scopes or not trace.by_key.keys() >= {*_SLOT_KINDS}:
        return trace
    slotted = trace.columns([n for n, series in enumerate(trace.series) if series.scope in scopes])
    slots, kinds = slotted.total("slots"), sum(slotted.total(key) for key in _SLOT_KINDS)
    both = (slots > 0) & ~np.isnan(kinds)
    ratio = np.median((kinds / slots)[both]) if both.any() else 1
    if 1 / _SLOTS_AGREE < ratio < _SLOTS_AGREE:
        return trace
    why = f"they add up to {ratio:.2g} times all slots, so they do not work on that host"
    return _voided(trace, _SLOT_KINDS, why)


def _without_overlong_intervals(trace: Trace) -> Trace:
    """Leaves out intervals whose time stamps span lines that were cut from the file."""
    firsts = np.flatnonzero(np.diff(trace.point, prepend=-1))
    lengths, cut, gaps = trace.duration / trace.intervals, [], []
    for run in np.split(np.arange(len(trace)), firsts[1:]):
        if trace.points[trace.point[run[0]]] not in trace.notes.whole_from_start:
            cut += [run[0]] * _starts_cut_off(trace, run, lengths)
        usual = np.sort(lengths[run[:-1]])[(len(run) - 2) // 4] if len(run) > 1 else math.inf
        later = run[1:][_is_too_long(lengths[run[1:]], usual)][:_MOST_GAPS]
        gaps += [n for n in later if _lacks_counts(trace, n, run, lengths[n], usual)]
    if gaps:
        where = plural(len(gaps), "interval")
        trace.notes.warn(f"Lines seem to be missing before {where}, so each is left out.")
    return trace.windows(np.delete(np.arange(len(trace)), cut + gaps)) if cut + gaps else trace


def _is_too_long(seconds: Floats, usual: float) -> Mask:
    return seconds > max(_TOO_LONG * usual, usual + _SLACK_SECONDS)


def _starts_cut_off(trace: Trace, run: Indices, lengths: Floats) -> bool:
    """Whether a run is an excerpt, whose first stamp is not its first interval's length."""
    first = float(lengths[run[0]])
    if len(run) == 1:
        if trace.intervals[run[0]] == 1 and first > _SURELY_FIRST:
            trace.notes.suspects[SECONDS] = (
                f"its one time stamp, {first:.4g} s, may be of an excerpt, and then is not the "
                "interval's length. Give at least two intervals"
            )
        return False
    following = median_low(lengths[run[1 : max(2, min(4, len(run) - 1))]].tolist())
    if not _is_too_long(lengths[run[:1]], following)[0]:
        return False
    # A run's last interval is often short. With only that one to compare with, ask for more proof.
    if len(run) == 2 and (
        first < _SURELY_FIRST or not _lacks_counts(trace, run[0], run, first, following)
    ):
        return False
    trace.notes.warn(
        f"The first time stamp is at {trace.duration[run[0]]:.4g} s, but intervals last "
        f"{following:.3g} s. The start seems cut off, so that interval is left out."
    )
    return True


def _lacks_counts(trace: Trace, window: int, run: Indices, seconds: float, usual: float) -> bool:
    """Whether it holds about one usual interval's counts, rather than its own length's."""
    beside = [other for other in (window - 1, window + 1) if run[0] <= other <= run[-1]]
    per_interval = trace.values[[window, *beside]] / trace.intervals[[window, *beside], None]
    with np.errstate(all="ignore"):
        ratios = per_interval[0] / np.fmin.reduce(per_interval[1:], axis=0)
    ratios = ratios[np.isfinite(ratios)]
    # A little past halfway between the two, on a scale of ratios.
    return bool(len(ratios) and np.median(ratios) * usual**0.6 < seconds**0.6)


def _without_impossible(trace: Trace, reduction: Reduction) -> Trace:
    """Leaves out the events behind impossible values.

    The feature with the fewest events goes first, since it shows best which one is at fault.
    """
    topdown = [name for name, spec in catalog.features().items() if spec.family == "topdown"]
    faults = list(reduction.impossible)
    shares = [reduction.features[name].value for name in topdown if name in reduction.features]
    if sum(shares) > _MOST_TOPDOWN:
        everywhere = np.ones(len(trace), bool)
        faults.append(Impossible("the sum of the top-down shares", sum(shares), everywhere, {}))
    blamed: set[str] = set()
    for fault in sorted(faults, key=lambda fault: len(fault.operands.keys() - {SECONDS})):
        if blamed.isdisjoint(fault.operands):
            events = _at_fault(fault)
            if fault.feature in topdown or not fault.operands:
                events = _only_for(topdown, reduction) or events
            why = f"{fault.feature} would be {fault.worst:.4g}, which is impossible"
            trace = _voided(trace, events, why, fault.windows)
            blamed.update(events)
    return trace


def _at_fault(fault: Impossible) -> list[str]:
    """The event that is far from its usual value in those windows, or else all of them."""
    events = {event: values for event, values in fault.operands.items() if event != SECONDS}
    distances = {event: _distance(values, fault.windows) for event, values in events.items()}
    furthest = max(distances, key=distances.__getitem__, default="")
    if distances.get(furthest, 0) > math.log(_OUT_OF_LINE):
        return [furthest]
    return [event for event in events if not event.endswith("_weight")]


def _distance(values: Floats, windows: Mask) -> float:
    others = values[~windows & (values > 0)]
    suspect = np.abs(values[windows]).clip(1e-300)
    return float(np.median(np.abs(np.log(suspect / np.median(others))))) if len(others) else 0


def _only_for(features: list[str], reduction: Reduction) -> list[str]:
    """The events that these features use, and no others do."""
    refused = {fault.feature: fault.operands for fault in reduction.impossible}
    operands = reduction.operands | refused
    used = {event for name in features for event in operands.get(name, ())}
    others = {event for name in operands.keys() - {*features} for event in operands[name]}
    cycles = catalog.Resolver(used, "", {}).quantity("cycles")
    return sorted(used - others - {*(cycles.events if cycles else ())})


def _without_stuck_events(trace: Trace, reduction: Reduction) -> Trace:
    """Leaves out events that read zero on a busy host, as they do where unsupported."""
    counted = {name: f.value for name, f in reduction.features.items() if f.source == "counted"}
    candidates = (*_NEVER_ZERO, *_DRAM_IS_NEVER_IDLE, "dram_write_gbps")
    zero = [name for name in candidates if counted.get(name) == 0]
    if not zero or trace.notes.device != "cpu":
        return trace
    resolver = catalog.Resolver(set(trace.by_key), trace.notes.vendor, {})
    recipes = filter(None, map(resolver.quantity, ("instructions", "cycles")))
    is_busy = any(np.nansum(trace.total(recipe.events[0])) >= _BUSY for recipe in recipes)
    stuck = []
    for name in zero:
        events = [event for event, n in reduction.operands[name].items() if not np.nansum(n)]
        is_rounded = any(event in trace.notes.meanings for event in events)
        if name == "dram_write_gbps":
            stuck += events * (is_busy and not is_rounded)
        elif name in _REACHED_BY and _is_seldom_reached(name, reduction):
            continue
        elif is_busy or (name in _DRAM_IS_NEVER_IDLE and not is_rounded):
            stuck += events
    if not stuck:
        return trace
    why = "the count is zero throughout on a busy host, so the counter is not working"
    return _voided(trace, stuck, why)


def _is_seldom_reached(name: str, reduction: Reduction) -> bool:
    """Whether so few accesses reach this cache that it may truly never miss."""
    for cause in (feature for feature in _REACHED_BY[name] if feature in reduction.operands):
        accessing = reduction.operands[cause].keys() - reduction.operands[name].keys()
        if accesses := sum(np.nansum(reduction.operands[cause][event]) for event in accessing):
            return bool(accesses < _MANY_ACCESSES)
    return False


def _with_equal_pair_marked(trace: Trace, reduction: Reduction) -> Trace:
    """Marks LLC misses and references as suspect if they are equal: they are then one event."""
    ratio = reduction.features.get("llc_miss_ratio")
    ratios = reduction.timelines.get("llc_miss_ratio")
    if not ratio or ratios is None or ratio.source != "counted" or ratio.flag == "suspect":
        return trace
    pair = reduction.operands["llc_miss_ratio"]
    if np.nanmedian(abs(ratios - 1)) > _EQUAL or any(key.endswith("_weighted") for key in pair):
        return trace
    why = "misses equal references, which points to a faulty event on that host"
    trace.notes.suspects |= dict.fromkeys(pair, why)
    trace.notes.warn(f"Features from {_names(trace, pair)} are marked suspect: {why}.")
    return replace(trace)


def _voided(trace: Trace, keys: Iterable[str], why: str, windows: Mask | None = None) -> Trace:
    """Blanks these events, by default in every window, and warns of it."""
    wanted, windows = {*keys}, np.ones(len(trace), bool) if windows is None else windows
    columns = [column for key in wanted for column in trace.by_key.get(key, [])]
    values = trace.values.copy(order="F")
    values[np.ix_(windows, np.array(columns, np.intp))] = math.nan
    if np.isnan(values[:, columns]).all():
        trace.notes.unavailable |= dict.fromkeys(wanted, why)
        where = ""
    else:
        where = f" in {windows.sum():,} of {len(trace):,} intervals"
    trace.notes.warn(f"Left out {_names(trace, wanted)}{where}: {why}.")
    return replace(trace, values=values)


def _names(trace: Trace, keys: Iterable[str]) -> str:
    wanted = {*keys}
    events = (series.event for series in trace.series if series.key in wanted)
    shown = (event.removesuffix("_weighted") for event in events if not event.endswith("_weight"))
    return abridged(dict.fromkeys(shown), 4)


def _about_coverage(reduction: Reduction) -> list[str]:
    by_share = defaultdict(list)
    for name, feature in reduction.features.items():
        if feature.coverage is not None:
            by_share[math.floor(1000 * feature.coverage) / 10].append(name)
    return [
        f"{abridged(names, 4)}: only {percent:g}% of the trace has all the counts for this."
        for percent, names in by_share.items()
    ]
