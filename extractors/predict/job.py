"""One workload on many hosts, each against the first."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from extractors.analysis.inputs import Input
from extractors.base.caller import argument
from extractors.base.errors import InputError, abridged
from extractors.model.fingerprint import Curve, Feature
from extractors.model.host_figures import HostFigures
from extractors.predict import input_warnings, ipc, pricing, scaling, what_if
from extractors.predict.host_model import HostModel, model_of, on_one_scale
from extractors.predict.outcome import Outcome
from extractors.predict.ranges import Case, Limits, assumptions_of, range_of
from extractors.predict.result import Prediction, Predictions
from extractors.predict.workload import WorkloadModel, workload_of

MAX_COPIES = 4096
# The most of the time that may rest on guesses, and on figures that a sweep failed to give. A sweep
# can be repeated in a minute, so less is allowed for those.
_MOST_GUESSED, _MOST_UNMEASURED = 0.75, 0.25
_ONE_CORE_SPEED = "core_speed is not used, since this host and the baseline do not both give it."


def predict(
    given: Input, hosts: list[HostFigures], changes: Mapping[str, object], copies: int | None
) -> Predictions:
    wanted = what_if.normalised(changes)
    if not hosts:
        raise InputError(f"There is no host to predict for. Give one with {argument('hosts')}.")
    if copies is not None and not (isinstance(copies, int) and 1 <= copies <= MAX_COPIES):
        raise InputError(f"{argument('copies')}: give a whole number from 1 to {MAX_COPIES}.")
    if len(given.workloads) > 1:
        names = abridged((workload.name for workload in given.workloads), 4)
        raise InputError(
            f"{given.name} holds {len(given.workloads)} workloads ({names}). Give one of them."
        )
    workload = workload_of(given.workloads[0])
    baseline, *_ = models = [model_of(host) for host in hosts]
    pairs = [_Pair.of(workload, baseline, host) for host in models]
    predictions = [pair.predict(copies, {}) for pair in pairs]
    if wanted:
        change = what_if.changed(baseline, wanted)
        pair = _Pair.of(workload, baseline, change.host)
        pair = replace(pair, is_same_host=change.is_same_host, limits=change.limits)
        predictions.append(pair.predict(copies, wanted))
    recorded_on = given.host.arch if given.host else workload.fingerprint.conditions.arch
    warnings = [
        *input_warnings.about_workload(workload.fingerprint),
        *input_warnings.about_instruction_sets(hosts, recorded_on),
        *dict.fromkeys(text for pair in pairs for text in pair.baseline.workload.assumptions),
        *input_warnings.about_hosts(predictions),
    ]
    misses = zip(np.exp(workload.misses.log_sizes).round(), workload.misses.counts, strict=True)
    return Predictions(workload.fingerprint.name, predictions, warnings, Curve(points=[*misses]))


@dataclass(frozen=True)
class _Pair:
    """A host and the baseline. A prediction sees nothing else, so no third host can change it."""

    baseline: Case
    host: HostModel
    is_same_host: bool
    limits: Limits  # of the speed that one copy alone can possibly have

    @staticmethod
    def of(workload: WorkloadModel, baseline: HostModel, host: HostModel) -> "_Pair":
        is_same_host = host.figures == baseline.figures
        baseline, host = on_one_scale(baseline, host)
        alone = Case(ipc.corrected(workload, baseline, host), baseline)
        return _Pair(alone, host, is_same_host, (1, 1) if is_same_host else (0, math.inf))

    def predict(self, copies: int | None, changes: dict[str, str]) -> Prediction:
        case, figures = Case(self.baseline.workload, self.host, copies or 1), self.host.figures
        prediction = Prediction(figures.name, case.copies, changes, reason=self._why_not(case))
        is_shared = case.is_shared
        if not prediction.reason:
            self._add_speed(prediction, case)
            if not changes:  # a changed host would have another price
                pricing.add_costs(prediction, case, self.baseline, fills_host=copies is None)
            is_shared |= (prediction.priced_copies or 1) > 1 or "cores" in changes
        sentences = [assumed.sentence for assumed in assumptions_of(self.host, is_shared)]
        if prediction.cost_reason:
            sentences.append(f"it is not ranked by cost: {prediction.cost_reason}")
        if bool(figures.core_speed) != bool(self.baseline.host.figures.core_speed):
            sentences.append(_ONE_CORE_SPEED)
        prediction.assumptions = [*filter(None, sentences)]
        return prediction

    def _why_not(self, case: Case) -> str | None:
        for who, side in (("it", case), ("the baseline", self.baseline)):
            if side.unmeasured_share > _MOST_UNMEASURED:
                why = next(iter(side.host.figures.missing.values()))
                return f"much of the time rests on figures that {who} lacks, since {why}."
            if not self.is_same_host and side.guessed_share > _MOST_GUESSED:
                return (
                    f"most of the time rests on figures that {who} lacks. "
                    "Add its clock_ghz, cache sizes, latencies and bandwidth."
                )
        is_predictable = scaling.is_predictable(case.workload, case.host, case.copies)
        return None if is_predictable else scaling.NO_PEAK

    def _add_speed(self, prediction: Prediction, case: Case) -> None:
        workload, host, baseline = case.workload, case.host, self.baseline
        prediction.speed = case.speed / baseline.speed
        prediction.low, prediction.high = range_of(case, baseline, self.is_same_host, self.limits)
        prediction.time_shares, prediction.features = case.shares, _features(case.outcome)
        llc_bytes = float(case.outcome.llc_bytes[0])
        prediction.cache_bytes = {"l2": host.caches.bytes["l2"], "llc": llc_bytes}
        most = host.cores or case.copies
        if (host.cores or case.copies > 1) and scaling.is_predictable(workload, host, most):
            prediction.scaling = scaling.up_to(most, workload, host, baseline.speed)


def _features(outcome: Outcome) -> dict[str, Feature]:
    workload, host = outcome.workload, outcome.host
    gbps = outcome.dram_bytes[0] / outcome.total_ns[0]
    values = {
        "l2_mpki": workload.misses.at(host.caches.bytes["l2"]),
        "llc_mpki": workload.misses.at(outcome.llc_bytes[0]),
        "llc_demand_mpki": workload.demand_misses.at(outcome.llc_bytes[0]),
        "dram_bytes_per_ki": outcome.dram_bytes[0],
        "dram_gbps_per_core": gbps,
        "dram_gbps": gbps * outcome.running[0],
    }
    if peak := host.dram.peak_gbps:
        values["dram_utilization"] = values["dram_gbps"] / peak
    if host.figures.clock_ghz:
        values["ipc"] = 1000 * host.cycle_ns / outcome.total_ns[0]
    return {
        name: Feature(value=float(value), source="estimated", definition="predicted")
        for name, value in values.items()
    }
