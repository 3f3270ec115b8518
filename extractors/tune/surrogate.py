"""A search for any space: model every feature from the points so far, and try the model's best.

Modelling each feature, rather than the one distance, is what makes a few dozen points enough:
features are smooth where their distance has a sharp, narrow valley.
"""

import copy

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc

from extractors.base.reasons import Reason
from extractors.model.fingerprint import Params, Value
from extractors.model.trace import Floats
from extractors.store.fits import Evaluation
from extractors.tune.goal import Goal
from extractors.tune.search import Proposals, Strategy
from extractors.tune.space import SearchSpace

# Candidates are drawn around the best point, at these shares of each knob's range. They cost only
# a look at the model, so there are many.
_RADII, _DRAWS = (0.015, 0.05, 0.15, 0.4), 150
_GOOD_ENOUGH = 0.6  # of a tolerance: room for the fresh measurement to differ
_STALLS_BEFORE_EXPLORING = 4  # a judgement
_LEFT_OUT = 16  # in turn, by a jackknife. Points farther from the best hardly count


class Surrogate(Strategy):
    def __init__(self, space: SearchSpace, goal: Goal, seed: int, batch: int = 1) -> None:
        self._space, self._goal, self._batch = space, goal, batch
        self._rng = np.random.default_rng(seed)
        self._tried: set[tuple[object, ...]] = set()
        self._measured: list[Evaluation] = []

    def propose(self) -> Proposals:
        candidates, stalls = self._opening(), 0
        while candidates:
            self._tried.update(tuple(params.values()) for params in candidates)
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
        """Those that are allowed and not yet tried, each once."""
        distinct = {tuple(params.values()): params for params in candidates}
        untried = (params for key, params in distinct.items() if key not in self._tried)
        return [*filter(self._space.allows, untried)]

    def _best(self) -> Evaluation:
        return min(self._measured, key=self._goal.rank)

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
                gaps = np.linalg.norm(points[:, None] - self._known(), axis=2).min(1)
                scores = np.where(scores <= np.percentile(scores, 25), -gaps, np.inf)
            chosen = [candidates[index] for index in np.argsort(scores)[: self._batch]]
            centre = self._space.positions(chosen[0])
            draws = [np.array([self._space.positions(params) for params in chosen])]
            if explores:
                break
        return chosen

    def _encoded(self, candidates: list[Params]) -> Floats:
        """A row of coordinates for each. An unordered knob has an axis for every value."""
        columns: list[list[float]] = []
        for name, knob in self._space.knobs.items():
            values = [params[name] for params in candidates]
            if knob.is_ordered:
                columns.append([*map(knob.position, values)])
            else:
                columns += ([0.5 * (value == word) for value in values] for word in knob.values)
        return np.array(columns).T

    def _known(self) -> Floats:
        return self._encoded([result.params for result in self._measured])

    def _model(self, points: Floats, local: bool = False) -> Floats:
        """Predicts scaled features: a plane near the best point, plus radial basis functions."""
        goal, known = self._goal, self._known()
        readings = (result.values for result in self._measured)
        scaled = np.array([[goal.scaled(n, row[n]) for n in goal.features] for row in readings])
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
        residuals = scaled - terms(known) @ plane
        rest = RBFInterpolator(
            known, residuals, kernel="multiquadric", epsilon=2, degree=0, smoothing=1e-6
        )
        return np.asarray(terms(points) @ plane + rest(points))

    def _losses(self, scaled: Floats) -> Floats:
        goal, targets = self._goal, self._goal.targets
        if goal.maximize:
            losses = -scaled[:, 0]
        else:
            ends = [[goal.scaled(name, end) for end in targets[name].target] for name in targets]
            gaps = scaled - scaled.clip(*np.transpose(ends))
            losses = gaps**2 @ [target.weight for target in targets.values()]
        return np.nan_to_num(losses, nan=1e30)

    def predict(self, params: Params) -> dict[str, float]:
        if len(self._measured) < 3:
            return {}
        row = zip(self._goal.features, self._model(self._encoded([params]))[0], strict=True)
        return {name: self._goal.unscaled(name, float(position)) for name, position in row}

    def jackknife(self) -> list["Surrogate"]:
        if not self._measured:
            return []
        apart = np.linalg.norm(self._known() - self._encoded([self._best().params]), axis=1)
        copies = []
        for index in np.argsort(apart)[:_LEFT_OUT]:
            copies.append(other := copy.copy(self))
            other._measured = self._measured[:index] + self._measured[index + 1 :]
        return copies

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
        return {name: self._step(params, name, (1, -1)) for name in params}

    def limits(self, final: Evaluation) -> dict[str, Reason]:
        limits = {}
        for name, feature in self._goal.targets.items():
            seen = [result.values[name] for result in self._measured] or [0]
            is_beyond = max(seen) < feature.target[0] or min(seen) > feature.target[1]
            if is_beyond and not self._goal.is_within(name, final.values):
                span = f"from {min(seen):.3g} to {max(seen):.3g}"
                limits[name] = Reason("never_reached", f"{name} only ever ran {span}")
        for name, knob in self._space.knobs.items():
            ends, value = {knob.at(0): "lowest", knob.at(1): "highest"}, final.params[name]
            if knob.is_ordered and len(ends) > 1 and value in ends:
                limits[name] = Reason("at_an_end", f"{name} is at its {ends[value]} value, {value}")
        return limits
