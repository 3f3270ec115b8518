"""The doctor's findings as tables."""

from extractors.doctor.diagnosis import Diagnosis
from extractors.doctor.validation import Finding
from extractors.report.terminal import heading, say, table


def show_diagnosis(diagnosis: Diagnosis) -> None:
    host = diagnosis.host
    say(
        f"{host.processor.name}, {len(host.cpus)} CPUs{', virtual' if host.virtual else ''}", "bold"
    )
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
