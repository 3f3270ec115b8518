"""A recording of a command, a process, a cgroup or the whole host."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from extractors import inputs
from extractors.caller import Progress, argument, silent
from extractors.documents import Seconds
from extractors.errors import PartialResultError, quoted
from extractors.fingerprint import Fingerprint
from extractors.jobs.job import Job
from extractors.reasons import Reason
from extractors.record import run as recorder
from extractors.sources import targets
from extractors.sources.source import Schedule
from extractors.store import folder
from extractors.store.settings import Settings

SHORTEST_INTERVAL = 0.01
_STDERR = 2


class RecordJob(Job[Fingerprint], Settings):
    """Given no command, process or cgroup, it records the whole host."""

    kind = "record"

    command: list[str] | None = None
    pid: int | None = None
    cgroup: str | None = None
    interval: Seconds = 1.0
    duration: Seconds | None = None
    kernel: str = ""  # on a GPU, a regular expression for the kernels to count
    keeps_stdout_clear: bool = Field(False, exclude=True)  # the command's own goes to stderr

    @classmethod
    def of(cls, command: Sequence[str] | None = None, **settings: Any) -> "RecordJob":
        return cls.checked(command=command, **settings)

    @field_validator("duration", mode="before")
    @classmethod
    def _without_end(cls, given: object) -> object:
        return None if given == math.inf else given

    @field_validator("kernel")
    @classmethod
    def _is_a_pattern(cls, given: str) -> str:
        try:
            return re.compile(given).pattern
        except re.error as error:
            raise ValueError(f"{quoted(given)} is no regular expression: {error}") from None

    @model_validator(mode="after")
    def _can_be_done(self) -> "RecordJob":
        if self.interval < SHORTEST_INTERVAL or self.duration == 0:
            interval, duration = argument("interval"), argument("duration")
            raise ValueError(f"{interval} must be 10ms or more, and {duration} above zero")
        if self.device == "cpu" and not self.kernel:
            if self.extra_passes and self.counters != "simulate":
                raise ValueError(
                    f"{argument('extra_passes')} goes with {argument('counters', 'simulate')}"
                )
        elif self.command and self.device in ("cuda", "hip"):
            self.counters = "pmu"
        else:
            raise ValueError(
                f"A GPU application needs a command, and {argument('device', 'cuda')} or hip"
            )
        return self

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.interval, self.duration or math.inf)

    def _target(self) -> targets.Target:
        if self.command is not None:
            return targets.Command(
                self.command, stdout=_STDERR if self.keeps_stdout_clear else None
            )
        if self.pid is not None:
            return targets.Process(self.pid)
        return targets.WholeHost() if self.cgroup is None else targets.Cgroup(self.cgroup)

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Fingerprint:
        """Raises PartialResultError, which holds the counts so far, if the command fails."""
        target = self._target()
        path = Path(output or folder.default_path(target.name))
        request = recorder.request_for(self, target.is_whole_host, self.kernel)
        recording = recorder.record(target, request, self.schedule, path)
        fingerprint = inputs.load(path).whole
        fingerprint.path = str(path)
        folder.save_features(path, fingerprint.to_dict())
        if recording.failure:
            what = f"{target.name} failed: {recording.failure}"
            raise PartialResultError(
                Reason("failed", what, f"Its counts are kept in {path}"), fingerprint
            )
        return fingerprint
