"""A diagnosis of this host, with its counters held to known answers if that is asked for."""

from pathlib import Path

from extractors import host
from extractors.caller import Progress, silent
from extractors.doctor import diagnosis, validation
from extractors.doctor.diagnosis import Diagnosis
from extractors.jobs.job import Job
from extractors.store.settings import Settings


class DoctorJob(Job[Diagnosis], Settings):
    kind = "doctor"

    validates: bool = False

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Diagnosis:
        findings = validation.validate(self, progress) if self.validates else None
        found = diagnosis.diagnose(host.detect())  # afterwards, so that it knows the verdict
        found.validation = findings
        return found
