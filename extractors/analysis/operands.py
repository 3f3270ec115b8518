"""Chooses the counts that a formula may combine, so that no ratio mixes unlike things."""

import functools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from extractors.analysis.groups import WindowGroups
from extractors.base import formulas
from extractors.model.catalog import CLOCKS, REQUESTS, SECONDS, Recipe
from extractors.model.trace import Floats, Mask, Scope, Trace

_ALWAYS = {*CLOCKS, "duration_time"}  # these have a value even while the program sleeps
_MOSTLY_BUSY = 0.5  # of a host's CPU time. Below it, the cycles of idle CPUs could dominate
_MAY_BE_IDLE = {"thread", "cgroup", "core_type"}  # and then are not counted


class UnusableError(Exception):
    """The events exist but cannot be combined. The message says why."""


@dataclass(frozen=True)
class Operands:
    values: dict[str, Floats]  # by event key, for each window, summed over scopes
    complete: Mask  # the windows in which all of them were counted
    definition: str
    counted: float
    places: Floats | float = 1  # in each window, the share of its CPUs or sockets that are in it


@functools.lru_cache(maxsize=1024)
def _spelt(formula: formulas.Formula, names: tuple[tuple[str, str], ...]) -> str:
    return str(formula.substitute({event: formulas.variable(name) for event, name in names}))


class Columns:
    """A trace's series, indexed by event key."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.live: dict[str, list[int]] = defaultdict(list)
        self.dead: dict[str, list[int]] = defaultdict(list)
        self._has_value = ~np.isnan(trace.values)
        # A series is expected throughout a run once it has a value anywhere in that run.
        self._in_point = WindowGroups(trace.point, len(trace.points)).any(self._has_value)
        is_live = np.ravel(self._in_point.any(axis=0)).tolist()
        for key, columns in trace.by_key.items():
            live = [column for column in columns if is_live[column]]
            if live:
                self.live[key] = live
            if len(live) < len(columns):
                self.dead[key] = [column for column in columns if not is_live[column]]

    @functools.cached_property
    def is_active(self) -> Mask:
        """The windows in which the program ran. In the others nothing was counted."""
        counters = [n for key, columns in self.live.items() if key not in _ALWAYS for n in columns]
        return np.asarray(self._has_value.T[counters].any(axis=0))

    def operands(self, recipe: Recipe) -> Operands:
        chosen = {event: self.live[event] for event in recipe.events}
        of_no_core = {*recipe.socket_wide, *CLOCKS, REQUESTS}
        on_core = [event for event in chosen if event not in of_no_core]
        chosen |= self._in_one_group(self._in_one_mode({event: chosen[event] for event in on_core}))
        self._require_every_socket(recipe)
        self._require_one_time_base(recipe)
        if "busy_time" in chosen and on_core:
            self._require_all_of_the_busy_time([n for event in on_core for n in chosen[event]])

        # A ratio of a core's own events holds for any subset of cores. A rate needs them all.
        is_ratio = SECONDS not in recipe.formula.names and len(on_core) == len(chosen)
        is_ratio = is_ratio and recipe.source != "estimated"
        places: Floats | float = 1
        if is_ratio:
            values, used, places = self._where_all_counted(chosen)
        else:
            values, used = {event: self._sum(chosen[event]) for event in chosen}, chosen
        if SECONDS in recipe.formula.names:
            values[SECONDS] = self.trace.duration
        complete = np.asarray(~np.isnan(sum(values.values())))
        if not complete.any():
            raise UnusableError(self._why_incomplete(recipe))
        counted = min(float(self.trace.counted[columns].min()) for columns in used.values())
        return Operands(values, complete, self._definition(recipe, used), counted, places)

    def _in_one_mode(self, chosen: dict[str, list[int]]) -> dict[str, list[int]]:
        """All privilege levels if every event has them, else user mode, else kernel mode."""
        series = self.trace.series
        options = {}
        for event, columns in chosen.items():
            by_mode = {m: [n for n in columns if series[n].mode == m] for m in ("", "u", "k")}
            if not by_mode[""] and by_mode["u"] and by_mode["k"]:
                by_mode[""] = by_mode["u"] + by_mode["k"]
            options[event] = by_mode
        for mode in ("", "u", "k"):
            if all(by_mode[mode] for by_mode in options.values()):
                return {event: by_mode[mode] for event, by_mode in options.items()}
        if any(event.startswith(("kernel_", "model_")) for event in chosen):
            return chosen  # a microbenchmark's own work is all in user mode
        raise UnusableError("its events were counted in different modes (:u, :k or both)")

    def _in_one_group(self, chosen: dict[str, list[int]]) -> dict[str, list[int]]:
        """Prefers events of one group, which were on the counters at the same instants."""
        series = self.trace.series
        groups = {event: {series[n].group for n in columns} for event, columns in chosen.items()}
        common = set.intersection(*groups.values()) if groups else set()
        return {
            event: [n for n in columns if series[n].group == min(common or groups[event])]
            for event, columns in chosen.items()
        }

    def _require_every_socket(self, recipe: Recipe) -> None:
        series = self.trace.series
        places = {frozenset(series[n].scope for n in self.live[e]) for e in recipe.socket_wide}
        if len({len(scopes) for scopes in places}) > 1:
            raise UnusableError("its events do not cover the same sockets and channels")
        for event in recipe.socket_wide:
            for column in self.dead.get(event, ()):
                scope = series[column].scope
                if scope and dict(scope).keys() <= {"socket", "unit"}:
                    where = " ".join(name for _, name in scope)
                    raise UnusableError(f"{series[column].event} was not counted on {where}")

    def _require_one_time_base(self, recipe: Recipe) -> None:
        """With no elapsed time, a whole run's count cannot be set against one second's."""
        notes = self.trace.notes
        kinds = {name in notes.from_rates or name == SECONDS for name in recipe.formula.names}
        if notes.time_is_nominal and len(kinds) > 1:
            raise UnusableError("the trace does not give its elapsed time")

    def _require_all_of_the_busy_time(self, columns: list[int]) -> None:
        """A core's events may be set against CPU time only where they cover the same work."""
        trace = self.trace
        is_benchmark = "kernel_iterations" in self.live  # whose work is all in user mode
        if {trace.series[n].mode for n in columns} in ({"u"}, {"k"}) and not is_benchmark:
            raise UnusableError("CPU time is of user and kernel mode, and only one was counted")
        busy, every = (np.nansum(trace.total(key)) for key in ("busy_time", "task_clock"))
        if trace.notes.covers == "system" and not busy > _MOSTLY_BUSY * every > 0:
            raise UnusableError("the host was not mostly busy, and idle CPUs can count cycles too")

    def _scaled(self, columns: list[int]) -> Floats:
        """These columns in base units. They are stored by column, which sums many times faster."""
        values = self.trace.values.T[columns].T
        if any(self.trace.series[column].unit for column in columns):
            values *= [self.trace.series[column].scale for column in columns]
        return values

    def _sum(self, columns: list[int]) -> Floats:
        if (in_point := self._in_point[:, columns]).all():
            return np.asarray(self._scaled(columns).sum(axis=1))
        expected = in_point[self.trace.point]
        total = np.where(expected, self._scaled(columns), 0).sum(axis=1)
        return np.where(expected.any(axis=1), total, math.nan)

    def _where_all_counted(
        self, chosen: dict[str, list[int]]
    ) -> tuple[dict[str, Floats], dict[str, list[int]], Floats | float]:
        places: dict[Scope, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for event, columns in chosen.items():
            for column in columns:
                places[self.trace.series[column].scope][event].append(column)
        if not (whole := [place for place in places.values() if len(place) == len(chosen)]):
            raise UnusableError("its events were never counted together")
        used = {event: [n for place in whole for n in place[event]] for event in chosen}
        by_place = {}
        for event, columns in used.items():
            by_place[event] = self._scaled(columns)
            if len(columns) > len(whole):  # in user mode and in kernel mode
                firsts = np.cumsum([0, *(len(place[event]) for place in whole[:-1])])
                by_place[event] = np.add.reduceat(by_place[event], firsts, axis=1)
        lacking = [np.isnan(counts) for counts in by_place.values()]
        if not any(mask.any() for mask in lacking) and len(whole) == len(places):
            return {event: counts.sum(axis=1) for event, counts in by_place.items()}, used, 1
        is_counted = ~np.logical_or.reduce(lacking)
        counted = is_counted.sum(axis=1)
        values = {
            event: np.where(counted, np.where(is_counted, counts, 0).sum(axis=1), math.nan)
            for event, counts in by_place.items()
        }
        kinds = {kind for scope in places for kind, _ in scope}
        if kinds & _MAY_BE_IDLE:
            expected = (~np.logical_and.reduce(lacking)).sum(axis=1)
        else:
            ones = [next(iter(place.values()))[0] for place in places.values()]
            expected = self._in_point[:, ones].sum(axis=1)[self.trace.point]
        return values, used, counted / np.maximum(expected, counted).clip(1)

    def _why_incomplete(self, recipe: Recipe) -> str:
        if SECONDS in recipe.formula.names and np.isnan(self.trace.duration).all():
            return "the trace does not give its elapsed time. Record with -I or -e duration_time"
        return "its events were never counted together"

    def _definition(self, recipe: Recipe, used: dict[str, list[int]]) -> str:
        series, meanings = self.trace.series, self.trace.notes.meanings
        if (first := recipe.events[0]).endswith("_weighted"):
            text = meanings[first]
        else:
            names = {}
            for event, columns in used.items():
                modes = {series[n].mode for n in columns}
                suffix = f":{modes.pop()}" if modes in ({"u"}, {"k"}) else ""
                name = meanings.get(event, series[columns[0]].event + suffix)
                names[event] = name
            text = _spelt(recipe.formula, tuple(names.items()))
        types = self._core_types(used)
        if types and types < self._core_types(self.live):
            return f"{text}, on {' and '.join(sorted(types))} only"
        return text

    def _core_types(self, by_event: dict[str, list[int]]) -> set[str]:
        scopes = (self.trace.series[n].scope for columns in by_event.values() for n in columns)
        return {name for scope in scopes for kind, name in scope if kind == "core_type"}
