"""Fits the mix kernel: measure each behaviour alone, solve for the blend, correct by measuring."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from extractors.base.errors import plural
from extractors.base.reasons import Reason
from extractors.match import solver
from extractors.model import catalog
from extractors.model.fingerprint import Params, Value
from extractors.model.trace import Floats
from extractors.store.fits import Evaluation
from extractors.tune.goal import Goal
from extractors.tune.search import Proposals, Strategy

# Kinds of access, whose shares add up to one; then what is done beside each access.
ACCESSES = ("l1", "l2", "llc", "page", "read", "dependent", "write", "streamed")
# Each with the amount at which it is measured alone.
EXTRAS = {"parallel": 16, "serial": 16, "branches": 2, "code": 2, "far_code": 2}
IDLE = "idle"

_INSTRUCTIONS, _TIME = "instructions_per_access", "ns_per_access"
_GOOD_ENOUGH = 0.35  # of a tolerance: room for the fresh measurement to differ
_STEPS_WITHOUT_GAIN = 3
# Ties are broken towards a program that looks like one. These count for far less than a target.
_TIE_BREAK, _RELUCTANCE = 0.03, 0.02
_UNUSUAL = ("write", "streamed", "dependent", "page")  # used only where a target needs them
_INSTRUCTIONS_AN_ACCESS = 10
_HEADROOM = 0.3  # of the time, asleep: it lets the pace absorb a host's bad moments


def knobs_of(blend: Mapping[str, float]) -> Params:
    """The mix kernel's knobs for these amounts of each behaviour. `blend_of` is its inverse."""

    def total(*names: str) -> float:
        return sum(blend.get(name, 0) for name in names)

    def share(part: float, whole: float) -> float:
        return part / whole if whole else 0.0

    accesses, dram = total(*ACCESSES), total("read", "dependent", "write", "streamed")
    knobs = {f"{name}_share": total(name) / accesses for name in ("l2", "llc", "page")} | {
        "dram_share": dram / accesses,
        "write_share": share(total("write", "streamed"), dram),
        "nontemporal_share": share(total("streamed"), total("write", "streamed")),
        "dependent_share": share(total("dependent"), total("read", "dependent")),
        "work": min(total("parallel", "serial") / accesses, 1e5),
        "depth": share(total("serial"), total("parallel", "serial")),
        **{name: min(total(name) / accesses, 1e4) for name in ("branches", "code", "far_code")},
    }
    return {name: round(value, 7) for name, value in knobs.items()}


def blend_of(params: Params) -> dict[str, float]:
    knobs = {name: float(value) for name, value in params.items() if not isinstance(value, str)}
    writes = knobs["dram_share"] * knobs["write_share"]
    reads = knobs["dram_share"] - writes
    caches = {name: knobs[f"{name}_share"] for name in ("l2", "llc", "page")}
    return caches | {
        "l1": 1 - knobs["dram_share"] - sum(caches.values()),
        "read": reads * (1 - knobs["dependent_share"]),
        "dependent": reads * knobs["dependent_share"],
        "write": writes * (1 - knobs["nontemporal_share"]),
        "streamed": writes * knobs["nontemporal_share"],
        "parallel": knobs["work"] * (1 - knobs["depth"]),
        "serial": knobs["work"] * knobs["depth"],
        **{name: knobs[name] for name in ("branches", "code", "far_code")},
    }


class BlendFitter(Strategy):
    def __init__(self, goal: Goal, behaviours: Iterable[str], fixed: Params) -> None:
        self._goal, self._fixed = goal, fixed
        self._threads = int(fixed.get("threads", 1))
        self._behaviours = list(behaviours)
        self._features = [*dict.fromkeys([*goal.targets, _INSTRUCTIONS, _TIME])]
        self._is_access = np.array([name in ACCESSES for name in self._behaviours], float)
        # By feature, its count and its divisor: for one unit of each behaviour, and by how much
        # the last measured blend exceeded the sum of those.
        self._amounts = np.zeros((len(self._features), 2, len(self._behaviours)))
        self._bias = np.zeros((len(self._features), 2))

    def _params(self, blend: Mapping[str, float], pace_ns: float = 0) -> Params:
        return knobs_of(blend) | {"pace_ns": round(min(pace_ns, 1e5), 5)} | self._fixed

    def _amounts_of(self, evaluation: Evaluation) -> Floats:
        """By feature, its count and its divisor in one access."""
        values = evaluation.values
        access = values | {
            "accesses": 1,
            "instructions": values.get(_INSTRUCTIONS, 0),
            "ns": values.get(_TIME, 0) / self._threads,
            "cpus": self._threads,
        }
        divisors = np.nan_to_num([solver.divisors_of(name, [access]) for name in self._features])
        return np.asarray(divisors * [[values.get(name, 0), 1] for name in self._features])

    def propose(self) -> Proposals:
        measured = [name for name in self._behaviours if name != IDLE]
        base = measured[0]
        alone = yield [
            self._params({name: 1} if name in ACCESSES else {base: 1, name: EXTRAS[name]})
            for name in measured
        ]
        if any(evaluation.error for evaluation in alone):
            return
        self._learn(dict(zip(measured, map(self._amounts_of, alone), strict=True)), base)

        best, stalls, tried = np.inf, 0, []
        while stalls < _STEPS_WITHOUT_GAIN:
            shares = self._solve()
            blend = dict(zip(self._behaviours, shares.tolist(), strict=True))
            pace_ns = self._model(shares)[_TIME] if blend.get(IDLE, 0) > 1e-6 else 0
            if (params := self._params(blend, pace_ns)) in tried:
                return
            tried.append(params)
            (step,) = yield [params]
            if step.error or self._goal.is_met(step.values, _GOOD_ENOUGH):
                return
            loss = self._goal.loss(step.values)
            # After a step that made things worse, trust its measurement only by half.
            trust = 1.0 if loss < best else 0.5
            self._bias += trust * (self._amounts_of(step) - self._amounts @ shares - self._bias)
            stalls, best = 0 if loss < 0.95 * best else stalls + 1, min(best, loss)

    def _learn(self, measured: dict[str, Floats], base: str) -> None:
        for name, column in zip(self._behaviours, np.moveaxis(self._amounts, 2, 0), strict=True):
            if name in EXTRAS:
                column[:] = np.maximum(0, (measured[name] - measured[base]) / EXTRAS[name])
            elif name != IDLE:
                column[:] = measured[name]
            else:  # one thread asleep for a nanosecond
                is_rate = [catalog.features()[row].scale == "per_second" for row in self._features]
                column[:, 1] = np.array(is_rate) / self._threads
                column[self._features.index(_TIME), 0] = 1

    def _model(self, shares: Floats) -> dict[str, float]:
        totals = zip(self._features, self._amounts @ shares + self._bias, strict=True)
        return {name: float(count / divisor) for name, (count, divisor) in totals if divisor > 0}

    def _solve(self) -> Floats:
        goal, targets = self._goal, []
        for name, feature in goal.targets.items():
            middle = goal.middle(name)  # which leaves room on both sides for the measurement
            allowance = goal.allowance(name, middle) + goal.half_width(name)
            targets.append(solver.Target(name, middle, allowance, feature.weight))
        corrected = self._amounts + self._bias[..., None] * self._is_access
        amounts = dict(zip(self._features, corrected, strict=True))
        tie_breaks = partial(self._tie_breaks, amounts[_INSTRUCTIONS][0], amounts[_TIME][0])
        return solver.solve(amounts, targets, self._is_access, tie_breaks, gives_up=True)

    def _tie_breaks(self, instructions: Floats, time: Floats, shares: Floats) -> list[Floats]:
        rows = list(np.diag([_RELUCTANCE * (name in _UNUSUAL) for name in self._behaviours]))
        if "l1" in self._behaviours and instructions.any():
            rows.append(_TIE_BREAK * (instructions / _INSTRUCTIONS_AN_ACCESS - self._is_access))
        if IDLE in self._behaviours:
            asleep = np.array([name == IDLE for name in self._behaviours], float)
            if (share := asleep @ shares / (time @ shares)) <= _HEADROOM * 1.01 or share == 1:
                rows.append(10 * _TIE_BREAK * (asleep - _HEADROOM * time) / (time @ shares))
        return rows

    def predict(self, params: Params) -> dict[str, float]:
        if not self._amounts.any():
            return {}
        blend = blend_of(params)
        shares = np.array([blend.get(name, 0) for name in self._behaviours])
        if IDLE in self._behaviours:
            awake = self._model(shares).get(_TIME, 0)
            shares[self._behaviours.index(IDLE)] = max(0, float(params["pace_ns"]) - awake)
        return self._model(shares)

    def nudges(self, params: Params) -> dict[str, Value]:
        fixed = {*self._fixed, *(() if "l1" in self._behaviours else ["dram_share"])}
        return {name: 0.95 * float(v) for name, v in params.items() if v and name not in fixed}

    def limits(self, final: Evaluation) -> dict[str, Reason]:
        """A blend's ratio lies between the least and the greatest of its behaviours'."""
        limits = {}
        for name, (counts, divisors) in zip(self._goal.targets, self._amounts, strict=False):
            if self._goal.is_within(name, final.values) or not divisors.any():
                continue
            reachable = counts[divisors > 0] / divisors[divisors > 0]
            low, high = self._goal.targets[name].target
            if low > reachable.max():
                limits[name] = f"{name} reaches at most about {reachable.max():.3g}"
                if catalog.features()[name].scale in ("per_second", "per_busy_second"):
                    limits[name] += f" on {plural(self._threads, 'thread')} of this host"
            elif high < reachable.min():
                limits[name] = f"{name} goes no lower than about {reachable.min():.3g}"
            elif not self._goal.is_within(name, self._model(self._solve())):
                limits[name] = f"{name} cannot be met together with the other features"
        return {name: Reason("beyond_the_proxy", why) for name, why in limits.items()}
