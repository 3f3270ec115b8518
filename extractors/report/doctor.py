"""The doctor's findings as tables."""

from extractors.doctor.diagnosis import Diagnosis
from extractors.doctor.validation import Finding
from extractors.report.terminal import answer, heading, table


def _of_host(diagnosis: Diagnosis) -> str:
    has = {name: check.ok for name, check in diagnosis.checks.items()}
    if has["pmu"] and has["uncore"]:
        return "This host has hardware counters, for its cores and for DRAM traffic."
    if has["pmu"]:
        return "This host has hardware counters for its cores, but none for DRAM traffic."
    if not has["compiler"]:
        return "This host has no hardware counters and no C compiler, so it can only read traces."
    if has["valgrind"]:
        return "This host has no hardware counters, but it can time kernels and simulate caches."
    return "This host has no hardware counters, so it can only time. Install Valgrind to simulate."


def _of_validation(findings: list[Finding] | None) -> list[str]:
    if not findings:
        return []
    if failed := sum(each.failed for each in findings):
        return [f"Validation failed, in {failed} of {len(findings)} checks."]
    passed = sum(each.passed for each in findings)
    return [f"Validation passed {passed} of {len(findings)} checks, and failed none."]


def show_diagnosis(diagnosis: Diagnosis) -> None:
    host = diagnosis.host
    answer([*_of_validation(diagnosis.validation), _of_host(diagnosis)])
    heading(f"{host.processor.name}, {len(host.cpus)} CPUs{', virtual' if host.virtual else ''}")
    table(
        ["Check", "State", "Detail"],
        (
            [
                name,
                "ok" if check.ok else "no",
                ". ".join(filter(None, [check.detail, check.remedy])),
            ]
            for name, check in diagnosis.checks.items()
        ),
    )
    alike: dict[tuple[str | None, str, str], list[str]] = {}
    for name, (source, why) in diagnosis.features.items():
        alike.setdefault((source, why.what, why.remedy), []).append(name)
    heading("Features")
    table(
        ["Features", "Best source", "Why not counted, and the remedy"],
        (
            [", ".join(names), source or "missing", ". ".join(filter(None, [why, remedy]))]
            for (source, why, remedy), names in alike.items()
        ),
    )


def show_findings(findings: list[Finding]) -> None:
    heading("Counters against known answers")
    table(
        ["Counter", "Kernel", ">Error", "Verdict"],
        ([each.counter, each.kernel, f"{each.error:+.2%}", _verdict(each)] for each in findings),
    )


def _verdict(finding: Finding) -> str:
    return "passes" if finding.passed else "fails" if finding.failed else "inconclusive"
