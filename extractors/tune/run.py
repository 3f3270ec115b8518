"""A search from its problem to a finished folder."""

import math
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from extractors import catalog, documents
from extractors import host as hosts
from extractors.counters.plan import Plan, countable_features
from extractors.errors import InputError, choices, quoted
from extractors.fingerprint import Fingerprint
from extractors.harness import build
from extractors.kernels import config, points
from extractors.match import pair
from extractors.sources import choose
from extractors.sources import valgrind as callgrind
from extractors.sources import vendor_tools as profilers
from extractors.sources.choose import Request
from extractors.store import folder as store
from extractors.store.fits import Fit
from extractors.store.folder import Manifest, RunWriter
from extractors.sweep.run import Settings, counters_for, survey
from extractors.tune import kernel_space, proxy, search, subjects
from extractors.tune.blend import Blend
from extractors.tune.goal import TOLERANCE, Evaluation, Goal
from extractors.tune.search import Budget, Progress, Search
from extractors.tune.space import Knob, Space
from extractors.tune.surrogate import Surrogate

_TIMED = {"throughput_gbps", "ns_per_access"}
_OF_SOME_KERNELS = {"gflops", "latency_ns", "wasted_flop_fraction", "copy_ns", "copy_fraction"}
_ESTIMATED = {
    "dram_gbps",
    "dram_read_gbps",
    "dram_write_gbps",
    "dram_read_fraction",
    "dram_gbps_per_core",
}
_GPU_KNOBS = {
    "stride": {"values": [16 << n for n in range(7)], "default": 16},
    "work": {"low": 0, "high": 4096, "default": 0},
    "blocks": {"type": "log", "low": 1, "high": 32, "default": 8},
    "block": [256],
}
_SHARES = {
    name: {"low": 0, "high": 1, "type": "real"}
    for name in ("dram_share", "write_share", "nontemporal_share")
}


class Problem(BaseModel):
    """Everything that --resume needs."""

    target: Fingerprint | None = None
    maximize: str = ""
    only: list[str] = []
    tolerance: float = TOLERANCE
    space: Space | None = None
    command: list[str] = []
    counters: str = "auto"
    llc_size: int | None = None
    tlb: bool = False
    threads: int | None = None
    device: str = "cpu"
    gpu: int = 0
    seed: int = 0
    evaluations: int | None = None
    seconds: float | None = None
    hosts: int = 0  # of a cluster, where the search is spread over one


class Tuner:
    """Making one refuses whatever can be refused before any run."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._settings = Settings(seed=problem.seed, device=problem.device, gpu=problem.gpu)
        self._host, self._built = survey(self._settings)
        if problem.command and self._host.device:
            raise InputError(
                "To tune your own GPU command, have it write a `result`, and leave out --device."
            )
        if bool(problem.target) == bool(problem.maximize):
            raise InputError("Give one of --target REF and --maximize FEATURE.")
        if bool(problem.command) != bool(problem.space and not problem.space.kernel):
            raise InputError("Your own benchmark needs both: --space knobs.yaml -- COMMAND.")
        self._space = problem.space or self._default_space()
        if problem.threads and self._space and self._space.kernel and not self._host.device:
            self._space = self._space.model_copy(deep=True)
            self._space.knobs["threads"] = Knob(type="categorical", values=[problem.threads])
        if self._space and problem.space and problem.space.kernel:
            self._space = kernel_space.on_host(self._space, self._host, self._settings.kind)
        self._request, self.plan = self._choose_counters()
        self.unmeasured: dict[str, str] = {}
        self._limits: dict[str, str] = {}
        self.goal = self._goal()
        self._strategy, self.subject = self._parts()
        self._built = None if problem.command else self._built or build.build()

    def _default_space(self) -> Space | None:
        if self._host.device:
            names = points.host_names(self._host, [self._host.cpus[0].id])
            knobs = {
                "size": {
                    "type": "log",
                    "low": names["L2"] // 8,
                    "high": names["DRAM"],
                    "default": names["DRAM"],
                }
            }
            return Space.model_validate({"kernel": "stride", "knobs": knobs | _GPU_KNOBS})
        threads = {"threads": {"low": 1, "high": len(self._host.cpus)}}
        return (
            Space.model_validate({"kernel": "mix", "knobs": _SHARES | threads})
            if self.problem.maximize
            else None
        )

    @property
    def _wanted(self) -> list[str]:
        target = self.problem.target
        return list(pair.targets(target, self.problem.only)) if target else [self.problem.maximize]

    def _choose_counters(self) -> tuple[Request, Plan]:
        problem, wanted = self.problem, set(self._wanted)
        extra = {"l2": bool(wanted & {*callgrind.FEATURES["l2"]}), "tlb": problem.tlb}
        passes = tuple(each for each in callgrind.FEATURES if extra.get(each, True))
        request = Request(problem.counters, problem.llc_size, passes)
        if self._space and self._space.result:
            request = replace(request, mode="none")
        plan = counters_for(request, self._host)
        # With nothing for each instruction to fit, a simulation could only slow the search.
        needs_it = any(name.endswith("ki") or name == "llc_miss_ratio" for name in wanted)
        if plan.simulation and not (problem.command or needs_it):
            plan = choose.choose(replace(request, mode="none"), self._host)
            plan.reason = "the goal has no feature that needs a simulation"
        return replace(request, mode=plan.mode), plan

    def _why_unmeasurable(self, name: str) -> str:
        plan, is_kernel = self.plan, not self.problem.command
        if self._space and self._space.result:
            return ""
        if self._host.device:
            is_measured = (
                name in _TIMED or name == "gflops" or (plan.profiler and name in profilers.FEATURES)
            )
            return "" if is_measured else plan.gaps.get(name, "the stride kernel does not give it")
        if plan.simulation and (name in _TIMED or "gbps" in name):
            return "a simulated fit says nothing of timing"
        if plan.simulation and any(
            name in callgrind.FEATURES[each] for each in plan.simulation.passes
        ):
            return ""
        if is_kernel and (name in _TIMED or (plan.mode == "none" and name in _ESTIMATED)):
            return ""
        if is_kernel and self._space and name in _OF_SOME_KERNELS:
            return ""
        return (
            plan.gaps.get(name, "")
            if name in countable_features()
            else "the proxy does not give it"
        )

    def _goal(self) -> Goal:
        problem, target = self.problem, self.problem.target
        if (
            problem.maximize
            and problem.maximize not in catalog.features()
            and not (self._space and self._space.result)
        ):
            raise InputError(
                f"There is no feature {quoted(problem.maximize)}. "
                f"{choices(problem.maximize, catalog.features())}"
            )
        self.unmeasured = {
            name: why for name in self._wanted if (why := self._why_unmeasurable(name))
        }
        kept = [name for name in self._wanted if name not in self.unmeasured]
        if target:
            marked = (
                n
                for n, each in target.features.items()
                if each.flag and (n in problem.only or not problem.only)
            )
            self.unmeasured |= {name: pair.why_missing(target, name) for name in marked}
            if (
                pair.SIZE_FREE & {*kept}
                and (target.cores or math.inf) > len(self._host.cpus)
                and not problem.only
            ):
                for name in (
                    each for each in kept if each.startswith("dram_") and each.endswith("gbps")
                ):
                    self.unmeasured[name] = (
                        "it is a larger host's total; per-core traffic stands in"
                    )
            kept = [name for name in kept if name not in self.unmeasured]
        if not kept:
            name, why = next(iter(self.unmeasured.items()), ("it", "has none of those features"))
            raise InputError(f"No feature of the goal can be measured here ({name}: {why}).")
        if not target:
            return Goal(maximize=problem.maximize, tolerance=problem.tolerance)
        targets = {name: target.features[name].model_copy() for name in kept}
        goal = Goal(name=target.name, targets=targets, tolerance=problem.tolerance)
        if self.plan.simulation and (conflict := proxy.settle_conflict(goal, target)):
            self._limits["dram_bytes_per_ki"] = conflict
        self._limits |= {} if self._space else proxy.known_limits(goal, self.plan, self._host)
        return goal

    def _parts(self) -> tuple[search.Strategy, subjects.Subject]:
        problem, space, host = self.problem, self._space, self._host
        settings = replace(self._settings, counters=self._request)
        if not space:
            fixed = proxy.fixed_knobs(self.goal, self.plan, host, problem.threads)
            points.expand(config.load(None, "mix", fixed), host)
            return Blend(
                self.goal, proxy.behaviours(self.goal, self.plan, host), fixed
            ), subjects.Kernel("mix", settings)
        batch = max(problem.hosts, min(4, len(host.cpus)) if space.build else 1)
        strategy = Surrogate(space, self.goal, problem.seed, batch=batch)
        if problem.command:
            return strategy, subjects.UserCommand(
                problem.command, space, self._request, self.goal.features
            )
        return strategy, subjects.Kernel(space.kernel, settings)

    def run(self, path: Path, progress: Progress, resume: bool = False) -> Fit:
        problem = self.problem
        if not resume:
            store.check_unused(path)
        manifest = Manifest(
            kind="tune",
            name=self.goal.name or self.goal.maximize,
            command=sys.argv,
            seed=problem.seed,
            host=self._host,
            build=self._built,
            counters=self.plan,
            config=problem.model_dump(mode="json"),
        )
        budget = Budget(
            problem.evaluations or (40 if self._space else 30), problem.seconds or math.inf
        )
        with closing(RunWriter(path, manifest, resume)) as writer:
            finder = Search(self.goal, self._strategy, self.subject, path, budget, progress)
            fit = self._fit(finder, finder.run())
            store.save_features(path, fit.to_dict())
            manifest.complete = True
            writer.save_manifest()
        return fit

    def _unlike_devices(self) -> list[str]:
        target, kind = self.problem.target, self._settings.kind
        if not target or target.device == kind or self.problem.command:
            return []
        return [f"The target is of a {target.device.upper()}, and this fit of a {kind.upper()}."]

    def _fit(self, finder: Search, final: Evaluation) -> Fit:
        goal, problem = self.goal, self.problem
        converged = goal.is_met(final.values)
        missed = {name for name in goal.targets if not goal.is_within(name, final.values)}
        explained = {name: why for name, why in self._limits.items() if name in missed}
        others = self._strategy.limits(final) if missed else []
        limits = [
            *explained.values(),
            *(each for each in others if each.split()[0] not in explained),
        ]
        outcome = "out of budget" if finder.out_of_budget else "not converged"
        if limits and (not finder.out_of_budget or self._space):
            outcome = (
                "unreachable"
                if not self._space or any("only ever" in each for each in limits)
                else outcome
            )
        sources = [final.features[name].source for name in goal.features if name in final.features]
        simulation = self.plan.simulation
        known = {name: each for name, each in final.features.items() if name in catalog.features()}
        failed = [each for each in finder.history if each.error]
        skipped = (
            [f"{len(failed)} candidates failed and were skipped. The first: {failed[0].error}"]
            if failed
            else []
        )
        return Fit(
            params=final.params,
            converged=converged,
            evaluations=sum(each.stage != "duplicate" for each in finder.history),
            features=goal.verdicts(final.values),
            outcome="converged" if converged else "maximized" if goal.maximize else outcome,
            baseline=finder.baseline,
            limits=limits,
            unmeasured=self.unmeasured
            | {
                n: final.missing.get(n, "not in the result")
                for n in goal.features
                if n not in final.values
            },
            sensitivity=finder.sensitivity(final.params),
            kernel="" if problem.command else self._space.kernel if self._space else "mix",
            command=problem.command,
            source=" and ".join(dict.fromkeys(sources)).replace("published", "self-reported"),
            hardware=self._host.processor.name,
            device=problem.device,
            geometry=simulation.geometry
            if simulation
            else None
            if self._host.device
            else callgrind.geometry_of(self._host),
            llc_bytes=simulation.geometry.llc.bytes
            if simulation
            else max(cache.bytes for cache in self._host.caches),
            target=problem.target,
            fingerprint=Fingerprint(
                name=f"fit to {goal.name or goal.maximize}", features=known, missing=final.missing
            ),
            warnings=finder.warnings + skipped + self._unlike_devices(),
        )


def stored_problem(path: Path, here: bool = True) -> Problem:
    manifest = store.read_manifest(path)
    if manifest.kind != "tune":
        raise InputError(f"{path} holds a {manifest.kind} run, which tune cannot continue.")
    if here and not manifest.host.device and manifest.host.processor != hosts.detect().processor:
        raise InputError(f"{path} was begun on {manifest.host.processor.name}. Resume it there.")
    return documents.Document(str(path / store.MANIFEST), manifest.config).validate(Problem)


def one_target(found: Sequence[Fingerprint], name: str) -> Fingerprint:
    if len(found) != 1:
        raise InputError(
            f"{name} holds {len(found)} fingerprints, and tune fits one. Name a single one."
        )
    return found[0].model_copy(update={"parts": {}, "phases": [], "counts": {}})
