"""Where a prediction's premises may not hold, said once for all the hosts concerned."""

from collections import defaultdict

from extractors.base.errors import abridged
from extractors.base.reasons import ASIDE, has_code
from extractors.model.fingerprint import Fingerprint
from extractors.model.host_figures import HostFigures
from extractors.predict.result import Prediction

_MUCH = 0.2  # of the time
_SEVERAL_CPUS = 1.5
_NAMED = 3


def about_workload(workload: Fingerprint) -> list[str]:
    """All that the recording warned of, since the prediction rests on the same figures."""
    warned = (warning for warning in workload.warnings if not has_code(warning, ASIDE))
    found: list[str] = [*dict.fromkeys(filter(None, [workload.conditions.failure, *warned]))]
    if (share := workload.conditions.kernel_share or 0) >= _MUCH:
        found.append(
            f"The workload spends {share:.0%} of its CPU time in the kernel. "
            "The prediction covers only its own code."
        )
    if (busy := workload.cores or 1) <= 1 - _MUCH:
        found.append(
            f"The workload is waiting for {1 - busy:.0%} of the time or more. "
            "The prediction is for its CPU time, and a faster host does not shorten a wait."
        )
    elif busy >= _SEVERAL_CPUS:
        found.append(
            f"The workload keeps {busy:.3g} CPUs busy. A copy here is one of its threads, "
            "and locks between them are not modelled."
        )
    return found


def about_instruction_sets(hosts: list[HostFigures], recorded_on: str | None) -> list[str]:
    by_arch = defaultdict(list)
    for each in hosts:
        by_arch[each.arch].append(each.name)
    unknown = by_arch.pop(None, [])
    if recorded_on:
        by_arch[recorded_on].append("the workload's recording")
    same_code = "Each host is taken to run the same number of instructions"
    if len(by_arch) > 1:
        listed = "; ".join(f"{arch}: {abridged(names, _NAMED)}" for arch, names in by_arch.items())
        return [f"The instruction sets differ ({listed}). {same_code}, which can be 20% off."]
    if unknown and len(hosts) > 1:
        return [f"{_named(unknown)}: its instruction set is not known. {same_code}."]
    return []


def about_hosts(predictions: list[Prediction]) -> list[str]:
    by_sentence: dict[str, dict[str, None]] = defaultdict(dict)
    for each in predictions:
        if each.reason:
            by_sentence[f"there is no prediction: {each.reason}"][each.label] = None
    for each in predictions:
        for sentence in each.assumptions:
            by_sentence[sentence][each.host] = None
    return [f"{_named([*names])}: {sentence}" for sentence, names in by_sentence.items()]


def _named(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    return f"For each of {len(names)} hosts ({abridged(names, _NAMED)})"
