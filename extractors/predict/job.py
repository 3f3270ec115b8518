"""One workload on many hosts, each against the first."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from extractors.caller import argument
from extractors.errors import InputError, abridged
from extractors.fingerprint import Curve, Feature
from extractors.host_figures import HostFigures
from extractors.inputs import Input
from extractors.predict import cautions, model, ranges, scaling, what_if
from extractors.predict.machine import Machine, machines_of
from extractors.predict.ranges import Case
from extractors.predict.result import Prediction, Predictions
from extractors.predict.workload import Demands, workload_of

MAX_COPIES = 4096
_MOSTLY_GUESSED = 0.75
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
    machines = machines_of(hosts)
    workload = _with_its_own_ipc(workload_of(given.workloads[0]), machines)
    baseline = Case(machines[0], model.run(workload, machines[0], 1))
    priced = [each for each in machines if each.figures.price_per_hour or each.figures.watts]
    question = _Question(workload, baseline, copies, all(each.cores for each in priced))

    found = [question.answer(each, {}) for each in machines]
    if wanted:
        found.append(question.answer(what_if.changed(machines[0], wanted), wanted))
    warnings = [
        *cautions.about_workload(workload.fingerprint),
        *cautions.about_instruction_sets(
            hosts, given.host.arch if given.host else workload.fingerprint.conditions.arch
        ),
        *workload.assumptions,
        *cautions.about_hosts(found),
    ]
    misses = zip(np.exp(workload.misses.log_sizes).round(), workload.misses.counts, strict=True)
    return Predictions(workload.fingerprint.name, found, warnings, Curve(points=list(misses)))


def _with_its_own_ipc(workload: Demands, machines: list[Machine]) -> Demands:
    """An IPC tells of the core only beside the stalls of the host on which it was measured."""
    own = workload.fingerprint
    if not (ipc := own.comparable.get("ipc")) or ipc.value <= 0:
        return workload
    machine = next((each for each in machines if each.figures.cpu == own.hardware), None)
    if machine:
        where = f"on {machine.figures.name}, which has the CPU that it was recorded on"
    elif own.is_simulated:  # its misses are not those of the host that timed it
        return workload
    else:
        sizes = {f"{level}_size": round(workload.counted_with[level]) for level in ("l2", "llc")}
        (machine,) = machines_of([HostFigures().model_copy(update=sizes)])
        where = "on a host with the usual latencies"
    sentence = f"The workload's IPC of {ipc.value:.3g} is taken to hold {where}."
    fitted = model.fitted_to_ipc(workload, machine, ipc.value)
    if fitted is workload:
        return workload
    return replace(fitted, assumptions=(*workload.assumptions, sentence))


@dataclass(frozen=True)
class _Question:
    workload: Demands
    baseline: Case
    copies: int | None
    prices_full_hosts: bool

    @property
    def _baseline_speed(self) -> float:
        return float(self.baseline.outcome.speed[0])

    def answer(self, machine: Machine, changes: dict[str, str]) -> Prediction:
        copies, workload = self.copies or 1, self.workload
        case = self._case(machine, copies)
        is_same_host = machine.figures == self.baseline.machine.figures
        found = Prediction(machine.figures.name, copies, changes)
        found.reason = self._why_not(case, is_same_host)
        found.assumptions = [each.sentence for each in case.doubts if each.sentence]
        if found.reason:
            return found

        found.speed = speed = float(case.outcome.speed[0]) / self._baseline_speed
        error = ranges.error_of(case, self.baseline, workload, is_same_host)
        width = math.exp(ranges.EIGHTY_PERCENT * error)
        found.low, found.high = speed / width, speed * width
        found.time_shares, found.features = case.shares, _features(workload, case)
        llc_bytes = float(case.outcome.llc_bytes[0])
        found.cache_bytes = {"l2": machine.caches.bytes["l2"], "llc": llc_bytes}
        most = machine.cores or copies
        if scaling.can_be_told(workload, machine, most) and (machine.cores or copies > 1):
            found.scaling = scaling.of(workload, machine, copies, self._baseline_speed)
        if not changes:  # a changed host would have another price
            self._add_costs(found, machine)
        if (found.priced_copies or 1) > 1 or "cores" in changes:
            found.assumptions = [each.sentence for each in machine.doubts(True) if each.sentence]
        return found

    def _case(self, machine: Machine, copies: int) -> Case:
        outcome = model.run(self.workload, machine, copies)
        if copies == 1 and not machine.has_neighbour:
            return Case(machine, outcome)
        alone = model.run(self.workload, replace(machine, has_neighbour=False), 1)
        return Case(machine, outcome, math.log(outcome.total_ns[0] / alone.total_ns[0]))

    def _why_not(self, case: Case, is_same_host: bool) -> str | None:
        if not scaling.can_be_told(self.workload, case.machine, self.copies or 1):
            return _NO_PEAK
        for whose, each in (("it", case), ("the baseline", self.baseline)):
            if not is_same_host and each.guessed_share > _MOSTLY_GUESSED:
                return (
                    f"most of the time rests on figures that {whose} lacks. "
                    "Add its clock_ghz, latencies and bandwidth."
                )
        return None

    def _add_costs(self, found: Prediction, machine: Machine) -> None:
        """A price is for the whole host, so where no count of copies is given, it is filled."""
        price, watts = machine.figures.price_per_hour, machine.figures.watts
        copies = self.copies or (machine.cores if self.prices_full_hosts else None) or 1
        if (price or watts) and scaling.can_be_told(self.workload, machine, copies):
            speed = float(model.run(self.workload, machine, copies).speed[0])
            throughput = copies * speed / self._baseline_speed
            found.priced_copies = copies
            found.work_per_dollar = throughput / price if price else None
            found.work_per_joule = throughput / watts if watts else None


def _features(workload: Demands, case: Case) -> dict[str, Feature]:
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
