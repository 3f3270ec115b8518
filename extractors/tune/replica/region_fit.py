"""Chooses regions whose modelled misses meet a set of figures.

With the characteristic times that the wanted curves imply, misses are linear in the regions' rates,
so non-negative least squares picks a few from many candidates. Their sizes and rates are then
polished on the full model.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares, nnls

from extractors.kernels.regions import CODE_BYTES, ORDERS, Region
from extractors.match.miss_curves import MissCurves
from extractors.model.counters.simulation import LINE, PAGE, Geometry
from extractors.model.trace import Floats
from extractors.tune.replica.locality import (
    UNEVENNESS,
    Figure,
    Probe,
    Workload,
    probe_of,
    times_of_curve,
)

MOST_REGIONS = 24
INSTRUCTIONS_AN_ACCESS, _INSTRUCTIONS_A_CODE_LINE = 11.5, 8
_INSTRUCTIONS_TO_SPEND = 880  # of each thousand; the rest run the steps themselves
_NEGLIGIBLE_GAIN = 0.3  # in squared tolerances
_LEAST_RATE, _LEAST_CODE = 2e-3, 0.04  # per thousand instructions
# What holds rates and sizes near their start. A measurement corrects the model only near itself.
_STIFFNESS, _STIFFNESS_ONCE_MEASURED = 0.5, 3.0
# No model can place a cliff exactly, so none should be within this of a cache that is fitted.
_CLEARANCE, _CLIFF_WEIGHT = 1.25, 0.5
_WASTE_ALLOWED = 25  # instructions in a thousand, on accesses that hit the L1
# Of two candidates that do as well, the smoother and the plainer is taken.
_RELUCTANCE = {"ring": 3.0, "stream": 1.5, "sparse": 2.0, "entries": 3.0, "local": 1.5}
# In allowances. Smaller errors are shared out evenly, and a larger one is let go.
_CURVE_KNEE, _FEATURE_KNEE = 3, 20
_RATIOS = ("dram_read_fraction", "llc_miss_ratio")


def _cost_of(region: Region) -> float:
    return _INSTRUCTIONS_A_CODE_LINE if region.order.is_code else INSTRUCTIONS_AN_ACCESS


def instructions_for(regions: list[Region]) -> float:
    return sum(each.rate * _cost_of(each) for each in regions)


@dataclass
class FitTarget:
    value: float
    allowance: float  # the error that counts as one


class RegionFit:
    def __init__(
        self, wishes: Mapping[Figure, FitTarget], caches: Geometry, most_bytes: float
    ) -> None:
        self.figures, self._most_bytes = list(wishes), most_bytes
        self._values = np.array([each.value for each in wishes.values()])
        self._allowances = np.array([each.allowance for each in wishes.values()])
        parts = [Figure(name) for name in ("llc_mpki", "l2_mpki", "dram_bytes_per_ki")]
        probes = {each: probe_of(each, caches) for each in (*self.figures, *parts)}
        self._probes: dict[Figure, Probe] = {each: probe for each, probe in probes.items() if probe}
        self._caches = caches
        self._knees = np.array([_CURVE_KNEE if each.size else _FEATURE_KNEE for each in wishes])
        self._first_levels = [
            Probe("data", caches.l1d.bytes / LINE, "all"),
            Probe("code", caches.l1i.bytes / LINE, "all"),
        ]
        exact = [n for n, each in enumerate(self.figures) if not each.size and each in self._probes]
        self._cliff_weights = _CLIFF_WEIGHT / self._allowances[exact, None]
        probed = [self._probes[self.figures[n]] for n in exact]
        self._smaller = [each._replace(capacity=each.capacity / _CLEARANCE) for each in probed]
        self._larger = [each._replace(capacity=each.capacity * _CLEARANCE) for each in probed]

    def predict(self, regions: list[Region]) -> dict[Figure, float]:
        return dict(zip(self.figures, self._predict(Workload(regions)).tolist(), strict=True))

    def _predict(self, workload: Workload) -> Floats:
        found = dict(zip(self._probes, workload.misses([*self._probes.values()]), strict=True))
        misses = found[Figure("llc_mpki")]
        found[Figure("dram_read_fraction")] = (
            LINE * misses / (found[Figure("dram_bytes_per_ki")] + 1e-9)
        )
        found[Figure("llc_miss_ratio")] = misses / (found[Figure("l2_mpki")] + 1e-9)
        return np.array([found[each] for each in self.figures])

    def choose(self, profile: MissCurves) -> list[Region]:
        rows = [n for n, each in enumerate(self.figures) if each.name not in _RATIOS]
        probes = [self._probes[self.figures[n]] for n in rows]
        candidates = self._candidates(profile)
        workload = Workload(candidates)
        matrix = (
            workload.misses_a_visit(probes, self._times(profile, probes))
            / self._allowances[rows, None]
        )
        around = (self._times(profile, each) for each in (self._smaller, self._larger))
        cliffs = self._cliff_weights * workload.cliffs(self._smaller, *around)
        norms = np.linalg.norm(matrix, axis=0) + 1e-9
        reluctance = [0.01 * _RELUCTANCE.get(each.order.name, 1) for each in candidates]
        wanted = np.append(self._values[rows] / self._allowances[rows], np.zeros(len(cliffs) + 2))
        waste = self._waste(workload, self._times(profile, self._first_levels))
        rates = (
            _fewest(np.vstack([matrix / norms, cliffs / norms, waste / norms, reluctance]), wanted)
            / norms
        )
        chosen = [
            each._replace(bytes=each.bytes * rate, rate=rate)
            for each, rate in zip(candidates, rates.tolist(), strict=True)
            if rate > _LEAST_RATE
        ]
        return self.polish(chosen or [Region(ORDERS["random"], PAGE, 1)], {})

    def _times(self, profile: MissCurves, probes: list[Probe]) -> Floats:
        found = [
            self._time(profile, each.level, each.capacity * n)
            for each in probes
            for n in UNEVENNESS
        ]
        return np.array(found).reshape(len(probes), len(UNEVENNESS))

    def _time(self, profile: MissCurves, level: str, capacity: float) -> float:
        """The characteristic time that the wanted curves imply."""
        curves, l1_lines = profile.curves, self._caches.l1d.bytes / LINE
        code = (
            [(size / LINE, value) for size, value in curves["l1i_mpki"].points]
            if "l1i_mpki" in curves
            else [(1, 0)]
        )
        both = [
            (l1_lines, profile.l1_misses),
            *((size / LINE, value) for size, value in curves["llc_mpki"].points),
        ]
        pages = (
            curves["dtlb_mpki"].points
            if "dtlb_mpki" in curves
            else [(size / 64, value) for size, value in both]
        )
        data = [(l1_lines, max(profile.l1_misses - code[0][1], 0))]
        sizes, values = np.array(
            {"code": code, "both": both, "pages": pages, "data": data}[level]
        ).T
        return float(times_of_curve(sizes, values, np.array([capacity]))[0])

    def _candidates(self, profile: MissCurves) -> list[Region]:
        """Each has a rate of one, so its size is the time between two visits to a line."""
        found = []
        fetches = profile.curves["l1i_mpki"].points[0][1] if "l1i_mpki" in profile.curves else 0
        for order in (
            each for each in ORDERS.values() if fetches > _LEAST_CODE or not each.is_code
        ):
            largest = min(
                order.most_bytes * (16 if order.lines_a_page == 1 else 1), self._most_bytes
            )
            # Cliffs go between the sizes of the curves, where they leave those sizes clear.
            sizes = 27_500 * 2.0 ** np.arange(0, 18, 1 if order.is_random else 0.5)
            for size in [*sizes[sizes < largest], largest]:
                periods = [self._time(profile, "both", size / LINE)]
                periods += (
                    [self._time(profile, "code", size / LINE)]
                    if order.is_code and size < 1 << 20
                    else []
                )
                for period in periods:
                    found.append(Region(order, LINE * period, 1))
                    found += [] if order.is_code else [Region(order, LINE * period, 1, True)]
        return found

    def _waste(self, workload: Workload, times: Floats) -> Floats:
        """For one unit of each region's rate."""
        hits = 1 - workload.misses_a_visit(self._first_levels, times).sum(axis=0)
        return np.asarray(hits * INSTRUCTIONS_AN_ACCESS / _WASTE_ALLOWED)

    def _flaws(self, workload: Workload) -> Floats:
        around = map(workload.times_for, (self._smaller, self._larger))
        cliffs = self._cliff_weights * workload.cliffs(self._smaller, *around)
        waste = self._waste(workload, workload.times_for(self._first_levels))
        return np.asarray(np.vstack([cliffs, waste]) @ workload.rates)

    def polish(self, regions: list[Region], surprises: Mapping[Figure, float]) -> list[Region]:
        """`surprises` is by how much a measurement of these regions exceeded the model.

        Measured regions keep their sizes, since a ring's use of the TLB jumps about with its size.
        """
        workload, count = Workload(regions), len(regions)
        wanted = self._values - [surprises.get(each, 0) for each in self.figures]
        costs = np.array([*map(_cost_of, regions)])
        is_code = np.array([each.order.name == "code" for each in regions])
        most = [min(each.order.most_bytes, self._most_bytes) / LINE for each in regions]
        low, high = np.log(
            [
                [1e-5] * count + [each.order.least_bytes / LINE for each in regions],
                [200] * count + most,
            ]
        )
        logs = np.log([*workload.rates, *workload.lines]).clip(low + 1e-6, high - 1e-6)
        free = slice(count if surprises else None)
        start, stiffness = logs[free].copy(), _STIFFNESS_ONCE_MEASURED if surprises else _STIFFNESS

        def errors(tried: Floats) -> Floats:
            logs[free] = tried
            workload.rates, workload.lines = np.exp(logs).reshape(2, count)
            overspent = max(0, costs @ workload.rates / _INSTRUCTIONS_TO_SPEND - 1)
            overbuilt = max(0, LINE * (is_code @ workload.lines) / (0.95 * CODE_BYTES) - 1)
            missed = (self._predict(workload) - wanted) / self._allowances
            # A figure out of reach should not pull the others off theirs.
            softened = missed / (1 + (missed / self._knees) ** 2) ** 0.25
            flaws = np.zeros(0) if surprises else self._flaws(workload)
            return np.concatenate(
                [softened, flaws, stiffness * (tried - start), [1e3 * overspent, 1e3 * overbuilt]]
            )

        bounds = (low[free], high[free])
        logs[free] = least_squares(
            errors, start, bounds=bounds, max_nfev=12, ftol=1e-3, diff_step=1e-4
        ).x
        rates, lines = np.exp(logs).reshape(2, count).tolist()
        return [
            each._replace(bytes=LINE * size, rate=rate)
            for each, rate, size in zip(regions, rates, lines, strict=True)
        ]


def _fewest(matrix: Floats, wanted: Floats) -> Floats:
    """Non-negative least squares, less the columns that it can nearly do without."""
    kept = np.arange(matrix.shape[1])
    while True:
        solved = nnls(matrix[:, kept], wanted, maxiter=50 * len(kept))[0]
        kept, solved = kept[solved > 0], solved[solved > 0]
        if len(kept) <= 1:
            break
        gram = matrix[:, kept].T @ matrix[:, kept]
        gains = solved**2 / np.diag(np.linalg.inv(gram + 1e-10 * np.eye(len(kept))))
        if len(kept) <= MOST_REGIONS and gains.min() > _NEGLIGIBLE_GAIN:
            break
        kept = np.delete(kept, gains.argmin())
    rates = np.zeros(matrix.shape[1])
    rates[kept] = solved
    return rates
