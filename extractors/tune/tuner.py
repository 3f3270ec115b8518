"""A search from its problem to a finished folder."""

import math
from contextlib import closing
from pathlib import Path

from extractors.base.caller import Progress, argument, call, note
from extractors.base.errors import HostError, InputError
from extractors.kernels import config
from extractors.kernels.expansion import expand
from extractors.kernels.points import host_names
from extractors.kernels.registry import with_role
from extractors.kernels.space import Space
from extractors.kernels.values import Domain
from extractors.match import miss_curves
from extractors.model import catalog
from extractors.model.conditions import Conditions
from extractors.model.fingerprint import Fingerprint
from extractors.sources.harness import build
from extractors.sources.simulator import valgrind
from extractors.store import folder, upgrades
from extractors.store.fits import Evaluation, Fit, Outcome, load_fit
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, TuneOptions
from extractors.sweep.job import open_host
from extractors.tune import kernel_space, proxy, search, subjects
from extractors.tune.blend import BlendFitter
from extractors.tune.replica import choice
from extractors.tune.replica.fitter import ReplicaFitter
from extractors.tune.search import Budget, Search
from extractors.tune.setup import SearchSetup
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

    def __init__(self, problem: TuneOptions) -> None:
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
        self._space = self._search_space()
        self._aim = SearchSetup(problem, self._host, fits_a_proxy=not self._space)
        self.plan, self.goal = self._aim.source.plan, self._aim.goal
        self._strategy, self.subject = self._parts()
        if not (problem.command or self._built):  # a compile error is no reason to try 40 points
            own = problem.space and problem.space.user_kernel
            self._built = build.build(None, [own.code({})] if own else [])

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
    def _kernel(self) -> str:
        if self._space:
            return self._space.written.kernel
        return with_role("replica" if self._aim.is_replica else "proxy").name

    def _parts(self) -> tuple[search.Strategy, subjects.Subject]:
        problem, space, host = self.problem, self._space, self._host
        settings = self._aim.source.request.settings.model_copy(update={"counters": self.plan.mode})
        settings.simulator = self.plan.simulation.name if self.plan.simulation else None
        if self._aim.is_replica:
            subject = subjects.KernelSubject(self._kernel, None, settings, bool(self._aim.speed))
            return self._cloning(), subject
        if not space:
            fixed = proxy.fixed_knobs(self.goal, self.plan, host, problem.threads)
            expand(config.load(None, self._kernel, fixed), host)
            blend = BlendFitter(self.goal, proxy.behaviours(self.goal, self.plan, host), fixed)
            return blend, subjects.KernelSubject(self._kernel, None, settings)
        written = space.written
        batch = max(problem.hosts, min(4, len(host.cpus)) if written.build else 1)
        strategy = Surrogate(space, self.goal, problem.seed, batch=batch)
        if problem.command:
            return strategy, subjects.UserCommand(
                problem.command, written, settings, self.goal.features
            )
        return strategy, subjects.KernelSubject(self._kernel, written.user_kernel, settings)

    def _cloning(self) -> ReplicaFitter:
        problem, target, simulation = self.problem, self._aim.target, self.plan.simulation
        assert target and simulation
        caches = simulation.geometry
        curves = miss_curves.of_targets([target, *problem.other_targets], self._aim.wanted, caches)
        choice.move_to(caches, self.goal.targets, target.conditions.caches, curves)
        return ReplicaFitter(self.goal, curves, target, caches, self._host)

    def run(self, output: str | Path | None, progress: Progress, resume: bool = False) -> Fit:
        name = self.goal.name or self.goal.maximize
        with folder.place_for(f"tune-{name}", output) as path:
            return self._search(name, path, progress, resume)

    def _search(self, name: str, path: Path, progress: Progress, resume: bool) -> Fit:
        problem = self.problem
        if not resume:
            folder.check_unused(path)
        if not self._aim.reports_itself:
            note(self.plan.announcement())
        manifest = Manifest(
            kind="tune",
            name=name,
            seed=problem.seed,
            host=self._host,
            build=self._built,
            counters=self.plan,
            config=TuneOptions(**{key: getattr(problem, key) for key in TuneOptions.model_fields}),
        )
        budget = Budget(
            problem.evaluations or (40 if self._space else 30), problem.max_time or math.inf
        )
        with closing(RunWriter(path, manifest, resume)) as writer:
            finder = Search(self.goal, self._strategy, self.subject, path, budget, progress)
            try:
                folder.save_features(path, self._fit(finder, finder.run()).to_dict())
            except (KeyboardInterrupt, OSError, HostError) as error:
                how = "Interrupted" if isinstance(error, KeyboardInterrupt) else "Stopped"
                note(f"{how}. Continue with: {call('tune_to', resume=True, output=str(path))}")
                raise
            writer.finish()
        return load_fit(path)

    def _outcome(self, finder: Search, final: Evaluation) -> tuple[Outcome, list[str]]:
        """With the limits that bind, if the goal was missed."""
        if self.goal.maximize or self.goal.is_met(final.values):
            return "maximized" if self.goal.maximize else "converged", []
        found = self._strategy.limits(final)
        known = {
            n: why
            for n, why in self._aim.limits.items()
            if not self.goal.is_within(n, final.values)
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
        found += self._aim.warnings
        if doubtful := [each for each in (final, *finder.history[:-1]) if each.warnings]:
            found.append(
                f"{len(doubtful)} of {len(finder.history)} evaluations had a warning, "
                f"such as number {doubtful[0].number}: {doubtful[0].warnings[0]}"
            )
        if failed := [each for each in finder.history if each.error]:
            said = f"{len(failed)} candidates failed and were skipped. The first: {failed[0].error}"
            found.append(upgrades.failure(said, self.problem.commands))
        if target and target.device != kind and not self.problem.command:
            found.append(
                f"The target is of a {target.device.upper()}, and this fit of a {kind.upper()}."
            )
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
        offered = problem.target.features if problem.target else {}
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
            unmeasured=self._aim.unmeasured
            | {n: final.missing.get(n, "not in the result") for n in absent},
            sensitivity={
                knob: goal.as_asked(moves)
                for knob, moves in finder.sensitivity(final.params).items()
            },
            not_asked_for=[name for name in offered if problem.only and name not in problem.only],
            kernel=self._kernel,
            command=problem.command,
            source=" and ".join(dict.fromkeys(sources)).replace("published", "self-reported"),
            hardware=host.processor.name,
            device=problem.device,
            geometry=simulation.geometry if simulation else own_caches,
            llc_bytes=llc_bytes,
            target=self._aim.target,
            fingerprint=Fingerprint(
                name=f"fit to {goal.name or goal.maximize}",
                features=known,
                curves=final.curves,
                missing=final.missing,
                conditions=simulation.conditions() if simulation else Conditions(),
            ),
            warnings=self._warnings(finder, final),
        )
        if isinstance(strategy := self._strategy, ReplicaFitter):
            fit.assumptions, fit.curve_errors = strategy.assumptions, strategy.curve_errors(final)
            fit.checked_llc_bytes = strategy.checked_llc_bytes(final)
        if goal.targets and not (self._space or fit.checked_llc_bytes):
            fit.checked_llc_bytes = (llc_bytes, llc_bytes)
        return fit
