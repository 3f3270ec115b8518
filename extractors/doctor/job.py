"""A diagnosis of this host, with its counters held to known answers if that is asked for."""

from pathlib import Path

from extractors.base import files
from extractors.base.arguments import refuse_unused
from extractors.base.caller import Progress, argument, silent
from extractors.doctor import diagnosis, evidence, validation
from extractors.doctor.diagnosis import Diagnosis
from extractors.model import counting, host
from extractors.model.job import Job
from extractors.model.settings import Settings


class DoctorJob(Job[Diagnosis], Settings):
    kind = "doctor"

    validates: bool = False
    overwrite: bool = False

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Diagnosis:
        """`output` is a file for the evidence."""
        if not self.validates:
            given = self.changed("counters", "llc_size", "simulator")
            refuse_unused(f"without {argument('validate', True)}", **given)
        counting.settle(self)
        if output:
            files.check_new(Path(output), self.overwrite)
        checked = validation.validate(self, progress) if self.validates else None
        found = diagnosis.diagnose(host.detect())  # afterwards, so that it knows the verdict
        found.validation = checked.findings if checked else None
        if output:
            text = evidence.as_json(found, checked or validation.Validation())
            files.create(Path(output), text, self.overwrite)
        return found
