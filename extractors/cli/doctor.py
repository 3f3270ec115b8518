"""perfprint doctor"""

import typer

from extractors.cli.common import Flags
from extractors.doctor.options import DoctorOptions


class DoctorFlags(DoctorOptions, Flags):
    pass


def main(options: DoctorFlags) -> None:
    from extractors.doctor import job
    from extractors.report import doctor, terminal

    with terminal.progress_bar() as progress:
        diagnosis = job.run(options, progress)
    options.show(diagnosis.to_dict, lambda: doctor.sections(diagnosis))
    if options.output:
        terminal.note(f"Wrote {options.output}. It names no host, user or path.")
    options.suggest(doctor.next_step(diagnosis))
    if (findings := diagnosis.validation) is not None:
        for text in doctor.validation_notes(findings):
            terminal.note(text)
        if not findings or any(finding.failed for finding in findings):
            raise typer.Exit(1)
