"""A recording of a command, a process, a cgroup or the whole host."""

import math
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from extractors.analysis import inputs
from extractors.base.arguments import refuse_unused
from extractors.base.caller import Progress, argument, silent
from extractors.base.documents import Seconds
from extractors.base.errors import InputError, PartialResultError, quoted
from extractors.base.reasons import Reason
from extractors.model import counting
from extractors.model.fingerprint import Fingerprint
from extractors.model.job import Job
from extractors.model.settings import Settings
from extractors.record import run as recorder
from extractors.sources.gpu.vendor_tools import LaunchFilter
from extractors.sources.source import Schedule
from extractors.sources.targets.running import Cgroup, Process, WholeHost
from extractors.sources.targets.steady_state import SteadyState, client, service
from extractors.sources.targets.target import Command, Target
from extractors.sources.targets.working_set import WatchedProcess
from extractors.store import folder

SHORTEST_INTERVAL = 0.01
_STDERR = 2
_OPERATORS = ("&&", "||", "|", ";", "&", ">", ">>", "<")


def _split(given: object) -> object:
    """As a shell would split it, with nothing expanded."""
    if not isinstance(given, str):
        return given
    try:
        words = shlex.split(given)
    except ValueError as error:
        raise ValueError(f"{str(error).lower()}. Check its quotes") from None
    if operators := sorted({*_OPERATORS} & {*words} & {*given.split()}):
        raise ValueError(f"no shell is used, so {operators[0]} would be a plain word. Use sh -c")
    return words


Words = Annotated[list[str], BeforeValidator(_split), Field(min_length=1)]


class RecordJob(Job[Fingerprint], Settings):
    """Given no command, process or cgroup, it records the whole host."""

    kind = "record"

    command: list[str] | None = None
    pid: int | None = None
    cgroup: str | None = None
    children: bool = True  # those that the process already has
    working_set: bool = False
    prepare: Words | None = None
    load: Words | None = None
    skip: Seconds = 0
    requests: Annotated[float, Field(gt=0, le=1e18)] | None = None
    timeout: Seconds = 1800  # for each of prepare and load
    interval: Seconds = 1.0
    duration: Seconds | None = None
    kernel: str = ""  # on a GPU, a regular expression for the kernels to count
    launch_skip: Annotated[int, Field(ge=0)] = 0  # of those kernels' launches
    launch_count: Annotated[int, Field(ge=1)] | None = None
    keeps_stdout_clear: bool = Field(False, exclude=True)  # the command's own goes to stderr

    @classmethod
    def of(cls, command: Sequence[str] | None = None, **settings: Any) -> "RecordJob":
        job = cls.checked(command=command, **settings)
        refuse_unused("on a recording", **job.changed("gpu", "seed"))
        if not (job.prepare or job.load):
            clients = f"without {argument('prepare')} or {argument('load')}"
            refuse_unused(clients, **job.changed("timeout"))
        if job.device == "cpu":
            counting.settle(job)
        else:
            job._settle_for_gpu()
        if job.simulator == "callgrind":
            refuse_unused("with callgrind, which gives only totals", **job.changed("interval"))
        return job

    def _settle_for_gpu(self) -> None:
        refuse_unused(
            "on a GPU application, whose launches the vendor's profiler counts",
            counters=self.counters not in ("auto", "pmu"),
            **self.changed("llc_size", "simulator", "interval"),
        )
        if other := next((each for each in self.extra_passes if each != "l2"), None):
            raise InputError(
                f"A GPU application has no {other} pass. Its only extra pass is "
                f"{argument('extra_passes', 'l2')}."
            )
        if self.device == "cuda" and self.duration:
            refuse_unused(
                f"with {argument('duration')}, since ncu needs every run to be the same",
                extra_passes=self.extra_passes,
            )
        self.counters = "pmu"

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
        if sum(each is not None for each in (self.command, self.pid, self.cgroup)) > 1:
            raise ValueError(
                f"Give one thing to record: a command, {argument('pid')} or {argument('cgroup')}"
            )
        is_of_gpu = self.device != "cpu" or self.kernel or self.launch_skip or self.launch_count
        if is_of_gpu and not (self.command and self.device in ("cuda", "hip")):
            raise ValueError(
                f"A GPU application needs a command, and {argument('device', 'cuda')} or hip"
            )
        return self

    @model_validator(mode="after")
    def _window_makes_sense(self) -> "RecordJob":
        skip, load = argument("skip"), argument("load")
        if self.pid is None and (self.working_set or not self.children):
            given = (
                argument("working_set", True) if self.working_set else argument("children", False)
            )
            raise ValueError(f"{given} goes with {argument('pid')}")
        if self.device != "cpu" and (self._has_window or self.requests):
            raise ValueError(
                f"A GPU application is counted whole. Choose launches with {argument('kernel')}, "
                f"{argument('launch_skip')} and {argument('launch_count')}"
            )
        if self.skip and "time" in self.extra_passes:
            raise ValueError(
                f"{skip} would leave out different work in the simulated and the native run. "
                f"Use {argument('prepare')} and {load}"
            )
        if self.skip and self.load and self.requests:
            raise ValueError(
                f"{skip} leaves out an unknown share of the load's requests. "
                f"Warm the service with {argument('prepare')} instead"
            )
        return self

    @property
    def _has_window(self) -> bool:
        return bool(self.prepare or self.load or self.skip)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.interval, self.duration or math.inf)

    def _subject(self) -> Target:
        stdout = _STDERR if self.keeps_stdout_clear else None
        if self.command is not None and self._has_window:
            return service(self.command, stdout)
        if self.command is not None:
            return Command(self.command, bool(self.duration), stdout=stdout)
        if self.pid is not None:
            return (WatchedProcess if self.working_set else Process)(self.pid, self.children)
        return WholeHost() if self.cgroup is None else Cgroup(self.cgroup)

    def _target(self) -> Target:
        if not self._has_window:
            return self._subject()
        prepare, load = (client(words) if words else None for words in (self.prepare, self.load))
        return SteadyState(self._subject(), prepare, load, self.skip, self.timeout, self.duration)

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Fingerprint:
        """Raises PartialResultError, which holds the counts so far, if the command fails."""
        target = self._target()
        launches = LaunchFilter(self.kernel, self.launch_skip, self.launch_count)
        request = recorder.request_for(self, target, launches)
        with folder.place_for(target.name, output) as path:
            recording = recorder.record(target, request, self.schedule, path, self.requests)
        fingerprint = inputs.load(path).whole
        fingerprint.path = str(path)
        folder.save_features(path, fingerprint.to_dict())
        if recording.failure:
            what = f"{target.name} failed: {recording.failure}"
            if self.load:
                what = f"The recording was cut short: {recording.failure}"
            raise PartialResultError(
                Reason("failed", what, f"Its counts are kept in {path}"), fingerprint
            )
        return fingerprint
