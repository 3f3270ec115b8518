"""A search from its problem to a finished folder."""

import math
from contextlib import closing, suppress
from pathlib import Path

from extractors import catalog
from extractors.caller import Progress, argument, call, note
from extractors.errors import HostError, InputError, choices, quoted
from extractors.fingerprint import Fingerprint
from extractors.harness import build
from extractors.jobs.sweep import open_host
from extractors.kernels import config
from extractors.kernels.expansion import expand
from extractors.kernels.points import host_names
from extractors.kernels.registry import with_role
from extractors.kernels.space import Space
from extractors.kernels.values import Domain
from extractors.match import distance, pair
from extractors.sources import choose, valgrind
from extractors.sources.source import CounterSource, Request
from extractors.store import folder
from extractors.store.fits import Evaluation, Fit, Outcome, load_fit
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Problem
from extractors.store.settings import Settings
from extractors.tune import kernel_space, proxy, search, subjects
from extractors.tune.blend import Blend
from extractors.tune.goal import Goal
from extractors.tune.replica import choice, conflicts, profile
from extractors.tune.replica.cloning import SPEED_FEATURES, Cloning
from extractors.tune.search import Budget, Search
from extractors.tune.space import SearchSpace
from extractors.tune.surrogate import Surrogate

_GPU_KNOBS = {
    "size": {"type": "integer", "log": True, "low": "L2 / 8", "high": "DRAM", "default": "DRAM"},
    "stride": {"values": [16 << n for n in range(7)], "default": 16},
    "work": {"low": 0, "high": 4096, "default": 0},
    "blocks": {"type": "log", "low": 1, "high": 32, "default": 8},
    "block": [256],
}
_SHARES = {
    name: {"low": 0, "high": 1, "type": "real"}
    for name in ("dram_share", "write_share", "nontemporal_share")
}


class Tuner:
    """Making one refuses whatever can be refused before any run."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._host, self._built = open_host(problem.device, problem.gpu)
        if problem.command and self._host.device:
            device = argument("device")
            raise InputError(
                f"To tune your own GPU command, have it write a `result`, and leave out {device}."
            )
        if bool(problem.target) == bool(problem.maximize):
            raise InputError(f"Give one of {argument('target')} and {argument('maximize')}.")
        if bool(problem.command) != bool(problem.space and not problem.space.kernel):
            raise InputError(f"Your own benchmark needs both {argument('space')} and a command.")
        self._reports_itself = bool(problem.space and problem.space.result)
        self._space = self._search_space()
        self._target = problem.target
        self._source = self._choose_source()
        self.plan = self._source.plan
        self.unmeasured: dict[str, str] = {}
        self._limits: dict[str, str] = {}
        self._conflicts: list[str] = []
        self._is_replica = False
        if self._target and not self._space:
            self._consider_proxies(self._target)
        elif problem.other_targets:
            raise InputError(f"Only the built-in proxy takes {argument('target')} more than once.")
        self.goal = self._goal()
        self._strategy, self.subject = self._parts()
        if not (problem.command or self._built):  # a compile error is no reason to try 40 points
            own = problem.space and problem.space.user_kernel
            self._built = build.build(None, [own.code({})] if own else [])

    def _consider_proxies(self, target: Fingerprint) -> None:
        everything = [target, *self.problem.other_targets]
        self._conflicts = conflicts.check(everything, self._wanted, self._host)
        self._is_replica = choice.suits(target, self._wanted, self.plan)
        if self._is_replica and self.plan.simulation:
            self._target = choice.with_features_from_curves(target, self.plan.simulation.geometry)
        elif len(everything) > 1 or "llc_mpki" in target.curves:
            self._conflicts.append(
                "Only one cache size was fitted. A curve is fitted with "
                f"{argument('counters', 'simulate')} and the built-in simulator."
            )

    def _search_space(self) -> SearchSpace | None:
        problem, host = self.problem, self._host
        if not (written := problem.space or self._default_space()):
            return None
        if problem.threads and written.kernel and not host.device:
            written = written.model_copy(deep=True)
            written.knobs["threads"] = Domain(values=[problem.threads])
        if problem.space and written.kernel:
            return kernel_space.on_host(written, host, problem.device_kind)
        return SearchSpace(
            written, host_names(host, [host.cpus[0].id]) if written.kernel else {}
        ).checked()

    def _default_space(self) -> Space | None:
        if self._host.device:
            return Space.model_validate(
                {"kernel": with_role("stride_grid", "gpu").name, "knobs": _GPU_KNOBS}
            )
        knobs = _SHARES | {"threads": {"low": 1, "high": len(self._host.cpus)}}
        written = {"kernel": with_role("proxy").name, "knobs": knobs}
        return Space.model_validate(written) if self.problem.maximize else None

    @property
    def _wanted(self) -> list[str]:
        target = self._target
        return list(pair.targets(target, self.problem.only)) if target else [self.problem.maximize]

    def _choose_source(self) -> CounterSource:
        def source_with(**changes: object) -> CounterSource:
            settings = {name: getattr(self.problem, name) for name in Settings.model_fields}
            if self.problem.target and self.problem.target.simulated_by == "callgrind":
                settings["simulator"] = self.problem.simulator or "callgrind"  # like with like
            settings["llc_size"] = self.problem.llc_size or choice.llc_of(self._target)
            return choose.choose(Request(Settings(**settings | changes)), self._host)

        if self._reports_itself:
            return source_with(counters="none")
        if (name := self.problem.maximize) and name not in catalog.features():
            raise InputError(
                f"There is no feature {quoted(name)}. {choices(name, catalog.features())}"
            )
        target, problem = self._target, self.problem
        if target and not self._space and (problem.other_targets or "llc_mpki" in target.curves):
            with suppress(HostError):  # a PMU sees one cache, and only a simulation sees a curve
                return source_with(
                    counters="simulate" if problem.counters == "auto" else problem.counters
                )
        if not (source := source_with()).plan.simulation:
            return source
        scales = {catalog.features()[name].scale for name in self._wanted}
        if not (
            self.problem.command or scales & {"per_instruction", "per_llc_access", "per_llc_miss"}
        ):
            source = source_with(counters="none")  # a simulation could only slow the search
            source.plan.reason = "the goal has no feature that needs a simulation"
            return source
        fuller = source_with(extra_passes=[*self.problem.extra_passes, "l2"])
        return (
            fuller
            if any(fuller.counts(n) and not source.counts(n) for n in self._wanted)
            else source
        )

    def _why_unmeasurable(self, name: str) -> str:
        if self._reports_itself:
            return ""
        spec, is_kernel = catalog.features()[name], not self.problem.command
        if (
            self._is_replica
            and self._target
            and (speed := choice.speed_feature(self._target, self._wanted))
        ):
            if name == speed:
                return ""
            if spec.needs_native_time and spec.family == "dram":
                return f"it follows from {speed}, the host's clock and the number of threads"
        if self._is_replica and spec.family == "overlap":
            return "it is only where the proxy's overlap starts, and the speed may move that"
        if spec.scale == "per_request":
            return "a proxy serves no requests"
        if self.plan.simulation and spec.needs_native_time:
            return "a simulated fit says nothing of timing"
        if self.plan.simulation and name == "ipc":
            return "cycles need a PMU, and are never simulated"
        if spec.family == "overlap" and not self._space:
            return "the proxy is not fitted to it"
        source, why = self._source.provides(name)
        if source == "timed" and is_kernel and (self.problem.space or name in proxy.TIMED):
            return ""
        if source == "timed" or (spec.derived_from and not self._host.device):
            return "the proxy does not give it"
        if source == "estimated":  # the other estimates are only ever 0 or 1
            return "" if is_kernel and self.plan.mode == "none" and spec.family == "dram" else why
        return "" if source else why

    def _goal(self) -> Goal:
        problem, target = self.problem, self._target
        self.unmeasured = {
            name: why for name in self._wanted if (why := self._why_unmeasurable(name))
        }
        kept = [name for name in self._wanted if name not in self.unmeasured]
        if target:
            asked = (name for name in target.features if name in problem.only or not problem.only)
            self.unmeasured |= {
                n: pair.why_missing(target, n) for n in asked if n not in target.comparable
            }
            if (target.cores or math.inf) > len(self._host.cpus) and not problem.only:
                why = "it is a larger host's total; per-core traffic stands in"
                self.unmeasured |= dict.fromkeys(pair.stood_in_for(kept, kept), why)
            kept = [name for name in kept if name not in self.unmeasured]
        if not kept:
            name, why = next(iter(self.unmeasured.items()), ("it", "has none of those features"))
            raise InputError(f"No feature of the goal can be measured here ({name}: {why}).")
        if not target:
            return Goal(maximize=problem.maximize, tolerance=problem.tolerance)
        targets = {name: target.features[name].model_copy() for name in kept}
        goal = Goal(name=target.name, targets=targets, tolerance=problem.tolerance)
        if (
            "llc_mpki" in kept
            and pair.counts_demand_misses(target)
            and self._source.counts("llc_demand_mpki")
        ):
            goal.measure_as("llc_mpki", "llc_demand_mpki")
        if self._is_replica:
            for name in (
                goal.targets.keys() & SPEED_FEATURES
            ):  # a host's speed is not steady to less
                goal.targets[name].tolerance = distance.tolerance_of(name, goal.targets[name])
            return goal
        if (
            self.plan.simulation
            and not goal.stand_ins
            and (conflict := proxy.settle_conflict(goal, target))
        ):
            self._limits["dram_bytes_per_ki"] = conflict
        self._limits |= {} if self._space else proxy.known_limits(goal, self.plan, self._host)
        return goal

    @property
    def _kernel(self) -> str:
        if self._space:
            return self._space.written.kernel
        return with_role("replica" if self._is_replica else "proxy").name

    def _parts(self) -> tuple[search.Strategy, subjects.Subject]:
        problem, space, host = self.problem, self._space, self._host
        settings = self._source.request.settings.model_copy(update={"counters": self.plan.mode})
        settings.simulator = self.plan.simulation.name if self.plan.simulation else None
        if self._is_replica and self._target and self.plan.simulation:
            caches = self.plan.simulation.geometry
            curves = profile.of_targets(
                [self._target, *problem.other_targets], self._wanted, caches
            )
            choice.move_to(caches, self.goal.targets, profile.caches_of(self._target), curves)
            cloning = Cloning(self.goal, curves, self._target, caches, host, problem.threads or 1)
            needs_speed = bool(self.goal.targets.keys() & SPEED_FEATURES)
            return cloning, subjects.KernelSubject(self._kernel, None, settings, needs_speed)
        if not space:
            fixed = proxy.fixed_knobs(self.goal, self.plan, host, problem.threads)
            expand(config.load(None, self._kernel, fixed), host)
            blend = Blend(self.goal, proxy.behaviours(self.goal, self.plan, host), fixed)
            return blend, subjects.KernelSubject(self._kernel, None, settings)
        written = space.written
        batch = max(problem.hosts, min(4, len(host.cpus)) if written.build else 1)
        strategy = Surrogate(space, self.goal, problem.seed, batch=batch)
        if problem.command:
            return strategy, subjects.UserCommand(
                problem.command, written, settings, self.goal.features
            )
        return strategy, subjects.KernelSubject(self._kernel, written.user_kernel, settings)

    def run(self, output: str | Path | None, progress: Progress, resume: bool = False) -> Fit:
        problem, name = self.problem, self.goal.name or self.goal.maximize
        path = Path(output or folder.default_path(f"tune-{name}"))
        if not resume:
            folder.check_unused(path)
        if not self._reports_itself:
            note(self.plan.announcement())
        manifest = Manifest(
            kind="tune",
            name=name,
            seed=problem.seed,
            host=self._host,
            build=self._built,
            counters=self.plan,
            config=Problem(**{key: getattr(problem, key) for key in Problem.model_fields}),
        )
        budget = Budget(
            problem.evaluations or (40 if self._space else 30), problem.max_time or math.inf
        )
        with closing(RunWriter(path, manifest, resume)) as writer:
            finder = Search(self.goal, self._strategy, self.subject, path, budget, progress)
            try:
                folder.save_features(path, self._fit(finder, finder.run()).to_dict())
            except KeyboardInterrupt:
                note(
                    f"Interrupted. Continue with: {call('tune_to', resume=True, output=str(path))}"
                )
                raise
            manifest.complete = True
            writer.save_manifest()
        return load_fit(path)

    def _outcome(self, finder: Search, final: Evaluation) -> tuple[Outcome, list[str]]:
        """With the limits that bind, if the goal was missed."""
        if self.goal.maximize or self.goal.is_met(final.values):
            return "maximized" if self.goal.maximize else "converged", []
        found = self._strategy.limits(final)
        known = {
            n: why for n, why in self._limits.items() if not self.goal.is_within(n, final.values)
        }
        limits = [*known.values(), *(why for name, why in found.items() if name not in known)]
        if self._space:
            is_unreachable = any(why.code == "never_reached" for why in found.values())
        else:
            is_unreachable = bool(limits) and not finder.out_of_budget
        missed: Outcome = "out of budget" if finder.out_of_budget else "not converged"
        return "unreachable" if is_unreachable else missed, limits

    def _warnings(self, finder: Search, final: Evaluation) -> list[str]:
        found, target, kind = list(finder.warnings), self.problem.target, self.problem.device_kind
        found += self._conflicts
        if doubtful := [each for each in (final, *finder.history[:-1]) if each.warnings]:
            found.append(
                f"{len(doubtful)} of {len(finder.history)} evaluations had a warning, "
                f"such as number {doubtful[0].number}: {doubtful[0].warnings[0]}"
            )
        if failed := [each for each in finder.history if each.error]:
            found.append(
                f"{len(failed)} candidates failed and were skipped. The first: {failed[0].error}"
            )
        if target and target.device != kind and not self.problem.command:
            found.append(
                f"The target is of a {target.device.upper()}, and this fit of a {kind.upper()}."
            )
        if self.goal.stand_ins:
            found.append(pair.DEMAND_MISSES)
        if held := [
            n for n in self.goal.targets if self.goal.asked_of(n) > self.goal.tolerance_of(n)
        ]:
            found.append(
                f"{argument('tolerance')} is looser than a match allows, so "
                f"{', '.join(held)} had to meet a match's. To allow more, give the feature its "
                "own `tolerance` in the target."
            )
        return found

    def _fit(self, finder: Search, final: Evaluation) -> Fit:
        goal, problem, host, simulation = self.goal, self.problem, self._host, self.plan.simulation
        outcome, limits = self._outcome(finder, final)
        sources = [final.features[name].source for name in goal.features if name in final.features]
        known = {name: each for name, each in final.features.items() if name in catalog.features()}
        absent = (name for name in goal.features if name not in final.values)
        own_caches = None if host.device else valgrind.geometry_of(host)
        llc_bytes = (
            simulation.geometry.llc.bytes if simulation else max(c.bytes for c in host.caches)
        )
        fit = Fit(
            params=final.params,
            converged=outcome == "converged",
            evaluations=sum(each.stage != "duplicate" for each in finder.history),
            features=goal.as_asked(goal.verdicts(final.values)),
            outcome=outcome,
            baseline=finder.baseline,
            limits=limits,
            unmeasured=self.unmeasured
            | {n: final.missing.get(n, "not in the result") for n in absent},
            sensitivity={
                knob: goal.as_asked(moves)
                for knob, moves in finder.sensitivity(final.params).items()
            },
            kernel=self._kernel,
            command=problem.command,
            source=" and ".join(dict.fromkeys(sources)).replace("published", "self-reported"),
            hardware=host.processor.name,
            device=problem.device,
            geometry=simulation.geometry if simulation else own_caches,
            llc_bytes=llc_bytes,
            target=self._target,
            fingerprint=Fingerprint(
                name=f"fit to {goal.name or goal.maximize}",
                features=known,
                curves=final.curves,
                missing=final.missing,
                simulator=simulation.simulator if simulation else None,
            ),
            warnings=self._warnings(finder, final),
        )
        if isinstance(strategy := self._strategy, Cloning):
            fit.assumptions, fit.curve_errors = strategy.assumptions, strategy.curve_errors(final)
            fit.checked_llc_bytes = strategy.checked_llc_bytes(final)
        if goal.targets and not (self._space or fit.checked_llc_bytes):
            fit.checked_llc_bytes = (llc_bytes, llc_bytes)
        return fit
