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
from extractors.predict import input_warnings, model, scaling, what_if
from extractors.predict.host_model import HostModel, machine_of, on_one_scale
from extractors.predict.ranges import Case, range_of
from extractors.predict.result import Prediction, Predictions
from extractors.predict.workload import WorkloadModel, workload_of

MAX_COPIES = 4096
_MOSTLY_GUESSED = 0.75
# A failed measurement can be repeated in a minute, so far less of it is made up for by guesses.
_MUCH_UNMEASURED = 0.25
_NO_CORES = "it does not say how many cores its price or watts are for. Give cores."
_ONE_CORE_SPEED = "core_speed is not used, since only one of it and the baseline gives one."
_NO_PEAK = (
    "it gives no DRAM bandwidth for all its cores, which this many copies may need. Give dram_gbps."
)


def predict(
    given: Input, hosts: list[HostFigures], changes: Mapping[str, object], copies: int | None
) -> Predictions:
    wanted = what_if.normalised(changes)
    if not hosts:
        raise InputError(f"There is no host to predict for. Give one with {argument('hosts')}.")
    if copies is not None and not (isinstance(copies, int) and 1 <= copies <= MAX_COPIES):
        raise InputError(f"{argument('copies')}: give a whole number from 1 to {MAX_COPIES}.")
    if len(given.workloads) > 1:
        names = abridged((each.name for each in given.workloads), 4)
        raise InputError(
            f"{given.name} holds {len(given.workloads)} workloads ({names}). Give one of them."
        )
    workload = workload_of(given.workloads[0])
    machines = [machine_of(host) for host in hosts]
    pairs = [_Pair.of(workload, machines[0], machine) for machine in machines]
    found = [pair.answer(copies, {}) for pair in pairs]
    if wanted:
        pair = _Pair.of_change(workload, machines[0], what_if.changed(machines[0], wanted))
        found.append(pair.answer(copies, wanted))
    warnings = [
        *input_warnings.about_workload(workload.fingerprint),
        *input_warnings.about_instruction_sets(
            hosts, given.host.arch if given.host else workload.fingerprint.conditions.arch
        ),
        *dict.fromkeys(text for pair in pairs for text in pair.baseline.workload.assumptions),
        *input_warnings.about_hosts(found),
    ]
    misses = zip(np.exp(workload.misses.log_sizes).round(), workload.misses.counts, strict=True)
    return Predictions(workload.fingerprint.name, found, warnings, Curve(points=list(misses)))


def _with_its_own_ipc(
    workload: WorkloadModel, baseline: HostModel, other: HostModel
) -> WorkloadModel:
    """An IPC tells of the core only beside the stalls of the host on which it was measured."""
    own = workload.fingerprint
    if not (ipc := own.comparable.get("ipc")) or ipc.value <= 0:
        return workload
    machine = next((each for each in (baseline, other) if each.figures.cpu == own.hardware), None)
    if machine:
        where = f"on {machine.figures.name}, which has the CPU that it was recorded on"
        where += "" if machine is baseline else ", in the prediction for that host"
    elif own.is_simulated:  # its misses are not those of the host that timed it
        return workload
    else:
        sizes = {f"{level}_size": round(workload.counted_with[level]) for level in ("l2", "llc")}
        machine = machine_of(HostFigures().model_copy(update=sizes))
        where = "on a host with the usual latencies"
    sentence = f"The workload's IPC of {ipc.value:.3g} is taken to hold {where}."
    fitted = model.fitted_to_ipc(workload, machine, ipc.value)
    if fitted is workload:
        return workload
    return replace(fitted, assumptions=(*workload.assumptions, sentence))


@dataclass(frozen=True)
class _Pair:
    """A host and the baseline. A prediction sees nothing else, so no third host can change it."""

    baseline: Case
    machine: HostModel
    is_same_host: bool
    limits: tuple[float, float]  # of the speed that one copy alone can possibly have

    @staticmethod
    def of(workload: WorkloadModel, baseline: HostModel, machine: HostModel) -> "_Pair":
        is_same_host = machine.figures == baseline.figures
        baseline, machine = on_one_scale(baseline, machine)
        alone = Case(_with_its_own_ipc(workload, baseline, machine), baseline)
        return _Pair(alone, machine, is_same_host, (1, 1) if is_same_host else (0, math.inf))

    @staticmethod
    def of_change(workload: WorkloadModel, baseline: HostModel, change: what_if.Changed) -> "_Pair":
        pair = _Pair.of(workload, baseline, change.machine)
        return replace(pair, is_same_host=change.is_same_host, limits=change.limits)

    def answer(self, asked_copies: int | None, changes: dict[str, str]) -> Prediction:
        copies, workload, machine = asked_copies or 1, self.baseline.workload, self.machine
        case = Case(workload, machine, copies)
        found = Prediction(machine.figures.name, copies, changes, reason=self._why_not(case))
        doubts = case.doubts
        if not found.reason:
            self._add_speed(found, case)
            if not changes:  # a changed host would have another price
                self._add_costs(found, asked_copies or machine.cores)
            if (found.priced_copies or 1) > 1 or "cores" in changes:
                doubts = machine.doubts(True)
        found.assumptions = [each.sentence for each in doubts if each.sentence]
        if found.cost_reason:
            found.assumptions.append(f"it is not ranked by cost: {found.cost_reason}")
        if bool(machine.figures.core_speed) != bool(self.baseline.machine.figures.core_speed):
            found.assumptions.append(_ONE_CORE_SPEED)
        return found

    def _why_not(self, case: Case) -> str | None:
        for whose, each in (("it", case), ("the baseline", self.baseline)):
            if each.unmeasured_share > _MUCH_UNMEASURED:
                why = next(iter(each.machine.figures.missing.values()))
                return f"much of the time rests on figures that {whose} lacks, since {why}."
            if not self.is_same_host and each.guessed_share > _MOSTLY_GUESSED:
                return (
                    f"most of the time rests on figures that {whose} lacks. "
                    "Add its clock_ghz, cache sizes, latencies and bandwidth."
                )
        return None if scaling.can_be_told(case.workload, case.machine, case.copies) else _NO_PEAK

    def _add_speed(self, found: Prediction, case: Case) -> None:
        workload, machine, copies = case.workload, case.machine, case.copies
        found.speed = case.speed / self.baseline.speed
        found.low, found.high = range_of(case, self.baseline, self.is_same_host, self.limits)
        found.time_shares, found.features = case.shares, _features(workload, case)
        llc_bytes = float(case.outcome.llc_bytes[0])
        found.cache_bytes = {"l2": machine.caches.bytes["l2"], "llc": llc_bytes}
        most = machine.cores or copies
        if scaling.can_be_told(workload, machine, most) and (machine.cores or copies > 1):
            found.scaling = scaling.of(workload, machine, copies, self.baseline.speed)

    def _add_costs(self, found: Prediction, copies: int | None) -> None:
        """A price is for the whole host, so where no count of copies is given, it is filled."""
        workload, machine = self.baseline.workload, self.machine
        price, watts = machine.figures.price_per_hour, machine.figures.watts
        if not (price or watts):
            return
        if not copies:
            found.cost_reason = _NO_CORES
        elif not scaling.can_be_told(workload, machine, copies):
            found.cost_reason = _NO_PEAK
        else:
            throughput = copies * Case(workload, machine, copies).speed / self.baseline.speed
            found.priced_copies = copies
            found.work_per_dollar = throughput / price if price else None
            found.work_per_joule = throughput / watts if watts else None


def _features(workload: WorkloadModel, case: Case) -> dict[str, Feature]:
    machine, outcome = case.machine, case.outcome
    gbps = outcome.traffic[0] / outcome.total_ns[0]
    values = {
        "l2_mpki": workload.misses.at(machine.caches.bytes["l2"]),
        "llc_mpki": workload.misses.at(outcome.llc_bytes[0]),
        "llc_demand_mpki": workload.demand_misses.at(outcome.llc_bytes[0]),
        "dram_bytes_per_ki": outcome.traffic[0],
        "dram_gbps_per_core": gbps,
        "dram_gbps": gbps * outcome.running[0],
    }
    if machine.dram.has_peak:
        values["dram_utilization"] = values["dram_gbps"] / machine.dram.gbps[-1]
    if machine.figures.clock_ghz:
        values["ipc"] = 1000 * machine.cycle_ns / outcome.total_ns[0]
    return {
        name: Feature(value=float(value), source="estimated", definition="predicted")
        for name, value in values.items()
    }
