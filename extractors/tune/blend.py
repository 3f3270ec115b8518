"""Fits the mix kernel: measure each behaviour alone, solve for the blend, correct by measuring.

Counts for each access add up over behaviours, and every feature is a ratio of two such counts. So
a target is linear in the blend once it is multiplied out, and NNLS meets all of them at once.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.optimize import nnls

from extractors.base.errors import plural
from extractors.base.reasons import Reason
from extractors.model import catalog
from extractors.model.fingerprint import Params, Value
from extractors.model.trace import Floats
from extractors.store.fits import Evaluation
from extractors.tune.goal import Goal, Values
from extractors.tune.search import Strategy
from extractors.tune.surrogate import Proposals

# Kinds of access, whose shares add up to one; then what is done beside each access.
ACCESSES = ("l1", "l2", "llc", "page", "read", "dependent", "write", "streamed")
# Each with the amount at which it is measured alone.
EXTRAS = {"parallel": 16, "serial": 16, "branches": 2, "code": 2, "far_code": 2}
IDLE = "idle"

_GOOD_ENOUGH = 0.35  # of a tolerance: room for the fresh measurement to differ
_STEPS_WITHOUT_GAIN = 3
# Ties are broken towards a program that looks like one. These count for far less than a target.
_INSTRUCTIONS_AN_ACCESS = 10
_HEADROOM = 0.3
_TIE_BREAK = 0.03
_PREFERENCE = {"write": 0.02, "streamed": 0.02, "dependent": 0.02, "page": 0.02}


def knobs_of(blend: Mapping[str, float]) -> Params:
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
    k = {name: float(value) for name, value in params.items() if not isinstance(value, str)}
    writes = k["dram_share"] * k["write_share"]
    reads = k["dram_share"] - writes
    caches = {name: k[f"{name}_share"] for name in ("l2", "llc", "page")}
    return caches | {
        "l1": 1 - k["dram_share"] - sum(caches.values()),
        "read": reads * (1 - k["dependent_share"]),
        "dependent": reads * k["dependent_share"],
        "write": writes * (1 - k["nontemporal_share"]),
        "streamed": writes * k["nontemporal_share"],
        "parallel": k["work"] * (1 - k["depth"]),
        "serial": k["work"] * k["depth"],
        **{name: k[name] for name in ("branches", "code", "far_code")},
    }


def _divisor(name: str, values: Values) -> float:
    """What a feature is a ratio to, for each access."""
    instructions, ns = values.get("instructions_per_access", 0), values.get("ns_per_access", 0)
    match catalog.features()[name].scale:
        case "per_instruction":
            return instructions
        case "per_cycle":
            return instructions / values["ipc"] if values.get("ipc") else 0
        case "per_dram_byte":
            return values.get("dram_gbps", 0) * ns
        case "per_llc_access":
            return values.get("l2_mpki", 0) * instructions if instructions else 1
        case "per_busy_second" if values.get(name):
            return ns * values["dram_gbps"] / values[name] / values["threads"]
        case "per_second" | "per_busy_second":
            return ns
    return 1


class Blend(Strategy):
    def __init__(self, goal: Goal, behaviours: Iterable[str], fixed: Params) -> None:
        self._goal, self._fixed = goal, fixed
        self._names = list(behaviours)
        self._rows = [*dict.fromkeys([*goal.targets, "instructions_per_access", "ns_per_access"])]
        self._is_access = np.array([name in ACCESSES for name in self._names], float)
        # Numerators above divisors, for one unit of each behaviour; and the last step's surprise.
        self._columns = np.zeros((2, len(self._rows), len(self._names)))
        self._bias = np.zeros((2, len(self._rows)))
        self._alone: list[Evaluation] = []

    def _params(self, blend: Mapping[str, float], pace_ns: float = 0) -> Params:
        return knobs_of(blend) | {"pace_ns": round(min(pace_ns, 1e5), 5)} | self._fixed

    def _amounts(self, evaluation: Evaluation) -> Floats:
        values = evaluation.values | {"threads": float(self._fixed.get("threads", 1))}
        divisors = np.array([_divisor(name, values) for name in self._rows])
        return np.array([divisors * [values.get(name, 0) for name in self._rows], divisors])

    def propose(self) -> Proposals:
        measured = [name for name in self._names if name != IDLE]
        base = measured[0]
        self._alone = yield [
            self._params({name: 1} if name in ACCESSES else {base: 1, name: EXTRAS[name]})
            for name in measured
        ]
        if any(each.error for each in self._alone):
            return
        self._learn(dict(zip(measured, map(self._amounts, self._alone), strict=True)), base)

        best, stalls, tried = np.inf, 0, []
        while stalls < _STEPS_WITHOUT_GAIN:
            shares = self._solve()
            blend = dict(zip(self._names, shares.tolist(), strict=True))
            pace_ns = self._model(shares)["ns_per_access"] if blend.get(IDLE, 0) > 1e-6 else 0
            if (params := self._params(blend, pace_ns)) in tried:
                return
            tried.append(params)
            (step,) = yield [params]
            if step.error or self._goal.is_met(step.values, _GOOD_ENOUGH):
                return
            loss = self._goal.loss(step.values)
            # After a step that made things worse, trust its surprise only by half.
            trust = 1.0 if loss < best else 0.5
            self._bias += trust * (self._amounts(step) - self._columns @ shares - self._bias)
            stalls, best = 0 if loss < 0.95 * best else stalls + 1, min(best, loss)

    def _learn(self, amounts: dict[str, Floats], base: str) -> None:
        for column, name in enumerate(self._names):
            if name in EXTRAS:
                self._columns[..., column] = ((amounts[name] - amounts[base]) / EXTRAS[name]).clip(
                    0
                )
            elif name != IDLE:
                self._columns[..., column] = amounts[name]
            else:  # a nanosecond asleep
                self._columns[0, self._rows.index("ns_per_access"), column] = 1
                is_rate = [catalog.features()[row].scale == "per_second" for row in self._rows]
                self._columns[1, :, column] = is_rate

    def _model(self, shares: Floats) -> dict[str, float]:
        above, below = self._columns @ shares + self._bias
        return {
            row: float(a / b) for row, a, b in zip(self._rows, above, below, strict=True) if b > 0
        }

    def _solve(self) -> Floats:
        """Each row is scaled to tolerances by its divisor, which the last solution gives."""
        goal = self._goal
        above, below = self._columns + self._bias[..., None] * self._is_access
        shares = np.ones(len(self._names)) / self._is_access.sum()
        for turn in range(12):
            rows, predicted = [], self._model(shares)
            for row, (name, feature) in enumerate(goal.targets.items()):
                low, high = feature.target
                target = (low + high) / 2
                allowed = goal.allowance(name, target) + (high - low) / 2
                # A target out of reach should not pull the others off theirs.
                gap = abs(predicted.get(name, target) - target) / allowed if turn > 2 else 0
                scale = allowed * max(below[row] @ shares, 1e-9) * max(1, gap) ** 0.5
                rows.append(feature.weight**0.5 * (above[row] - target * below[row]) / scale)
            matrix = np.array([*rows, *self._tie_breaks(above, shares), 1e3 * self._is_access])
            norms = np.linalg.norm(matrix, axis=0) + 1e-12
            solved = (
                nnls(matrix / norms, np.append(np.zeros(len(matrix) - 1), 1e3), maxiter=2000)[0]
                / norms
            )
            shares = solved / (solved @ self._is_access)
        return np.asarray(shares)

    def _tie_breaks(self, above: Floats, shares: Floats) -> list[Floats]:
        instructions, time = (
            above[self._rows.index(n)] for n in ("instructions_per_access", "ns_per_access")
        )
        rows = list(np.diag([_PREFERENCE.get(name, 0.0) for name in self._names]))
        if "l1" in self._names and instructions.any():
            rows.append(_TIE_BREAK * (instructions / _INSTRUCTIONS_AN_ACCESS - self._is_access))
        if IDLE in self._names:  # time in hand lets the pace absorb a host's bad moments
            asleep = np.array([name == IDLE for name in self._names], float)
            if (share := asleep @ shares / (time @ shares)) <= _HEADROOM * 1.01 or share == 1:
                rows.append(10 * _TIE_BREAK * (asleep - _HEADROOM * time) / (time @ shares))
        return rows

    def predict(self, params: Params) -> dict[str, float]:
        if not self._columns.any():
            return {}
        blend = blend_of(params)
        shares = np.array([blend.get(name, 0) for name in self._names])
        if IDLE in self._names:
            awake = self._model(shares).get("ns_per_access", 0)
            shares[self._names.index(IDLE)] = max(0, float(params["pace_ns"]) - awake)
        return self._model(shares)

    def nudges(self, params: Params) -> dict[str, Value]:
        turned = (name for name in params if name not in self._fixed and params[name])
        turned = (name for name in turned if name != "dram_share" or "l1" in self._names)
        return {name: 0.95 * float(params[name]) for name in turned}

    def limits(self, final: Evaluation) -> dict[str, Reason]:
        """A blend's ratio lies between those of its behaviours, and of their limits."""
        found = {}
        with np.errstate(all="ignore"):
            ratios = self._columns[0] / self._columns[1]
        for row, name in enumerate(self._goal.targets):
            if self._goal.is_within(name, final.values) or not np.isfinite(ratios[row]).any():
                continue
            reachable = ratios[row][np.isfinite(ratios[row])]
            low, high = self._goal.targets[name].target
            if low > reachable.max():
                found[name] = f"{name} reaches at most about {reachable.max():.3g}"
                if catalog.features()[name].scale in ("per_second", "per_busy_second"):
                    found[name] += (
                        f" on {plural(int(self._fixed.get('threads', 1)), 'thread')} of this host"
                    )
            elif high < reachable.min():
                found[name] = f"{name} goes no lower than about {reachable.min():.3g}"
            elif not self._goal.is_within(name, self._model(self._solve())):
                found[name] = f"{name} cannot be met together with the other features"
        return {name: Reason("beyond_the_proxy", why) for name, why in found.items()}
