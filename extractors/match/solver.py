"""The non-negative weights at which a blend of workloads meets its targets.

Counts add up over workloads, and ratios do not. So each feature is taken apart into a count and a
divisor. A target, count = value * divisor, is then linear in the weights, and non-negative least
squares meets all of the targets at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from extractors.base import formulas
from extractors.model import catalog
from extractors.model.trace import Floats

_ROUNDS = 12  # a judgement: each round only rescales the rows, so they soon settle
_ROUNDS_BEFORE_GIVING_UP = 3  # the first blends are too rough to show what is out of reach
_WEIGHT_OF_THE_SUM = 1e3  # far above any target's, so that the weights do add up to one
_SLACK = {"exactly": 0, "at least": -1, "at most": 1}


class Target(NamedTuple):
    feature: str
    value: float
    allowance: float  # the error that counts as one
    weight: float = 1
    bound: Literal["exactly", "at least", "at most"] = "exactly"


def divisors_of(feature: str, workloads: Sequence[Mapping[str, float]]) -> Floats:
    """What the feature is divided by in each workload, or NaN where that is unknown.

    A workload gives its features, and the amounts that `divisor` names in features.yaml.
    """
    divisors = np.full(len(workloads), np.nan)
    for formula in map(formulas.parse, catalog.features()[feature].divisor):
        columns = {
            name: np.array([workload.get(name, np.nan) for workload in workloads], float)
            for name in formula.names
        }
        with np.errstate(all="ignore"):
            computed = formula.evaluate(columns)
        divisors = np.where(np.isfinite(computed) & ~(divisors > 0), computed, divisors)
    return divisors


def solve(
    amounts: Mapping[str, Floats],
    targets: Sequence[Target],
    is_share: Floats,
    tie_breaks: Callable[[Floats], list[Floats]] = lambda weights: [],
    gives_up: bool = False,
) -> Floats:
    """Returns a weight for each workload. Those that `is_share` marks add up to one.

    `amounts` has two rows for each feature: the workloads' counts, and their divisors. `tie_breaks`
    is given the latest weights, and returns more rows to bring near zero. With `gives_up`, a target
    that is out of reach does not pull the others off theirs.
    """
    from scipy.optimize import nnls  # slow to import, and a plain match does without it

    # A bound gets a column of its own, which takes up any error on the side that it allows.
    slack = np.diag([_SLACK[target.bound] for target in targets])
    slack = slack[:, slack.any(axis=0)]
    weights = np.ones(len(is_share)) / is_share.sum()
    for turn in range(_ROUNDS):
        rows = []
        for target in targets:
            counts, divisors = amounts[target.feature]
            # The blend's own divisor turns a row into allowances. The last round's stands in.
            divisor = max(divisors @ weights, 1e-6 * divisors.mean(), 1e-12)
            errors = (counts - target.value * divisors) / (target.allowance * divisor)
            gap = abs(errors @ weights) if gives_up and turn >= _ROUNDS_BEFORE_GIVING_UP else 0
            rows.append(errors * (target.weight / max(1, gap)) ** 0.5)
        rows += [*tie_breaks(weights), _WEIGHT_OF_THE_SUM * is_share]
        matrix = np.hstack([np.array(rows), np.eye(len(rows), len(targets)) @ slack])
        wanted = np.append(np.zeros(len(rows) - 1), _WEIGHT_OF_THE_SUM)
        norms = np.linalg.norm(matrix, axis=0) + 1e-12
        solved = nnls(matrix / norms, wanted, maxiter=2000 + 30 * len(norms))[0] / norms
        weights = solved[: len(weights)] / (solved[: len(weights)] @ is_share)
    return np.asarray(weights)
