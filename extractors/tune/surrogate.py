"""A search for any space: model every feature from the points so far, and try the model's best.

Modelling each feature, rather than the one distance, is what makes a few dozen points enough:
features are smooth where their distance has a sharp, narrow valley.
"""

import copy
from collections.abc import Generator

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc

from extractors.base.reasons import Reason
from extractors.model.fingerprint import Params, Value
from extractors.model.trace import Floats
from extractors.store.fits import Evaluation
from extractors.tune.goal import Goal
from extractors.tune.space import SearchSpace

Proposals = Generator[list[Params], list[Evaluation], None]

_DRAWS = 150  # at each radius
_RADII = (0.015, 0.05, 0.15, 0.4)
_GOOD_ENOUGH = 0.6  # of a tolerance: room for the fresh measurement to differ
_STALLS_BEFORE_EXPLORING = 4
_LEFT_OUT = 16


class Surrogate:
    measures_finalists = True

    def __init__(self, space: SearchSpace, goal: Goal, seed: int, batch: int = 1) -> None:
        self._space, self._goal, self._batch = space, goal, batch
        self._rng = np.random.default_rng(seed)
        self._tried: set[tuple[object, ...]] = set()
        self._measured: list[Evaluation] = []

    def propose(self) -> Proposals:
        candidates, stalls = self._opening(), 0
        while candidates:
            self._tried.update(tuple(each.values()) for each in candidates)
            before = self._best() if self._measured else None
            results = yield candidates
            self._measured += (e for e in results if e.values.keys() >= {*self._goal.features})
            if self._measured and self._goal.is_met(self._best().values, _GOOD_ENOUGH):
                return
            stalls = 0 if not self._measured or self._best() is not before else stalls + 1
            candidates = self._next(stalls)

    def _opening(self) -> list[Params]:
        """The baseline, and points spread over the space."""
        baseline = self._space.baseline()
        assert baseline
        size = len(self._space.knobs)
        spread = qmc.Sobol(size, seed=self._rng).random(256)
        free = sum(not knob.is_fixed for knob in self._space.knobs.values())
        return self._fresh([baseline, *map(self._space.at, spread)])[: free + 3]

    def _fresh(self, candidates: list[Params]) -> list[Params]:
        distinct = {tuple(each.values()): each for each in candidates}
        return [
            each
            for key, each in distinct.items()
            if key not in self._tried and self._space.allows(each)
        ]

    def _best(self) -> Evaluation:
        return min(self._measured, key=lambda each: self._goal.rank(each.values))

    def _next(self, stalls: int) -> list[Params]:
        size = len(self._space.knobs)
        draws = [self._rng.uniform(-0.05, 1.05, (_DRAWS, size))]
        if len(self._measured) < 3:
            return self._fresh([*map(self._space.at, draws[0].clip(0, 1))])[: self._batch]
        centre = self._space.positions(self._best().params)
        if stalls % _STALLS_BEFORE_EXPLORING == 2 and (beside := self._fresh(self._neighbours())):
            # A model smooths over a cliff that one step of one knob would cross.
            scores = self._losses(self._model(self._encoded(beside)))
            return [beside[index] for index in np.argsort(scores)[: self._batch]]
        explores = stalls and stalls % _STALLS_BEFORE_EXPLORING == 0
        for _ in range(3):  # each round closes in on the last one's best
            moves = (r * self._rng.normal(size=(_DRAWS, size)) for r in _RADII)
            draws += (centre + move * (self._rng.random(move.shape) < 0.7) for move in moves)
            candidates = self._fresh([*map(self._space.at, np.vstack(draws).clip(0, 1))])
            if not candidates:
                return []
            points = self._encoded(candidates)
            scores = self._losses(self._model(points, local=stalls % 2 == 1))
            if explores:  # of the promising quarter, the farthest from anything tried
                known = self._encoded([each.params for each in self._measured])
                gaps = np.linalg.norm(points[:, None] - known, axis=2).min(1)
                scores = np.where(scores <= np.percentile(scores, 25), -gaps, np.inf)
            chosen = [candidates[index] for index in np.argsort(scores)[: self._batch]]
            centre = self._space.positions(chosen[0])
            draws = [np.array([self._space.positions(each) for each in chosen])]
            if explores:
                break
        return chosen

    def _encoded(self, candidates: list[Params]) -> Floats:
        """A choice with no order is a corner of its own."""
        columns: list[list[float]] = []
        for name, knob in self._space.knobs.items():
            if knob.is_ordered:
                columns.append([knob.position(each[name]) for each in candidates])
            else:
                columns += (
                    [0.5 * (each[name] == value) for each in candidates] for value in knob.values
                )
        return np.array(columns).T

    def _model(self, points: Floats, local: bool = False) -> Floats:
        """Scaled features: a plane that heeds the best point's neighbours, plus what it misses."""
        goal, known = self._goal, self._encoded([each.params for each in self._measured])
        scaled = np.array(
            [[goal.scaled(n, e.values[n]) for n in goal.features] for e in self._measured]
        )
        centre = self._encoded([self._best().params])
        apart = np.linalg.norm(known - centre, axis=1)
        reach = np.sort(apart)[min(known.shape[1] + 1, len(apart) - 1)] + 1e-9
        weights = (1 / (1 + (apart / reach) ** 2) ** 2)[:, None]
        weights[apart == 0] *= 10

        def terms(at: Floats) -> Floats:
            return np.column_stack([np.ones(len(at)), at - centre])

        plane = np.linalg.lstsq(terms(known) * weights, scaled * weights, rcond=1e-4)[0]
        if local:
            # A plane is best at the space's edge, where it is least to be trusted.
            far = np.linalg.norm(points - centre, axis=1, keepdims=True) > reach
            return np.where(far, np.nan, terms(points) @ plane)
        rest = RBFInterpolator(
            known,
            scaled - terms(known) @ plane,
            kernel="multiquadric",
            epsilon=2,
            degree=0,
            smoothing=1e-6,
        )
        return np.asarray(terms(points) @ plane + rest(points))

    def _losses(self, scaled: Floats) -> Floats:
        goal = self._goal
        if goal.maximize:
            return np.nan_to_num(-scaled[:, 0], nan=1e30)
        ends = np.array(
            [[goal.scaled(n, end) for end in f.target] for n, f in goal.targets.items()]
        )
        gaps = scaled - scaled.clip(ends[:, 0], ends[:, 1])
        return np.asarray(
            np.nan_to_num(gaps**2 @ [f.weight for f in goal.targets.values()], nan=1e30)
        )

    def predict(self, params: Params) -> dict[str, float]:
        if len(self._measured) < 3:
            return {}
        row = self._model(self._encoded([params]))[0].tolist()
        return {
            name: self._goal.unscaled(name, each)
            for name, each in zip(self._goal.features, row, strict=True)
        }

    def jackknife(self) -> list["Surrogate"]:
        """Those far from the best point hardly count, so only the nearest are left out."""
        if not self._measured:
            return []
        known = self._encoded([each.params for each in self._measured])
        apart = np.linalg.norm(known - self._encoded([self._best().params]), axis=1)
        found = []
        for index in np.argsort(apart)[:_LEFT_OUT]:
            found.append(other := copy.copy(self))
            other._measured = [each for n, each in enumerate(self._measured) if n != index]
        return found

    def _step(self, params: Params, name: str, signs: tuple[int, ...]) -> Value:
        knob = self._space.knobs[name]
        here = knob.position(params[name])
        steps = (sign * size for size in (0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1) for sign in signs)
        values = (knob.at(min(max(here + step, 0), 1)) for step in steps)
        return next((value for value in values if value != params[name]), params[name])

    def _neighbours(self) -> list[Params]:
        best = self._best().params
        return [best | {name: self._step(best, name, (sign,))} for name in best for sign in (1, -1)]

    def nudges(self, params: Params) -> dict[str, Value]:
        """For each knob, a neighbouring value."""
        return {name: self._step(params, name, (1, -1)) for name in params}

    def limits(self, final: Evaluation) -> dict[str, Reason]:
        found = {}
        for name, feature in self._goal.targets.items():
            seen = [each.values[name] for each in self._measured] or [0]
            is_beyond = max(seen) < feature.target[0] or min(seen) > feature.target[1]
            if is_beyond and not self._goal.is_within(name, final.values):
                span = f"from {min(seen):.3g} to {max(seen):.3g}"
                found[name] = Reason("never_reached", f"{name} only ever ran {span}")
        for name, knob in self._space.knobs.items():
            ends, value = {knob.at(0): "lowest", knob.at(1): "highest"}, final.params[name]
            if knob.is_ordered and len(ends) > 1 and value in ends:
                found[name] = Reason("at_an_end", f"{name} is at its {ends[value]} value, {value}")
        return found
