"""Counts a service in its steady state: after its start-up and fill, and while a load runs."""

import math
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing

from extractors.base import processes
from extractors.base.caller import argument, note
from extractors.base.errors import HostError
from extractors.model.trace import Row
from extractors.sources.perf_events.live import Attachment
from extractors.sources.targets.target import Command, Target
from extractors.store.manifest import Ending

_STDERR = 2
_POLL_SECONDS = 0.05
# A service with no socket is taken to be ready once it has been idle, or busy, for so long.
_IDLE_SECONDS, _BUSY_SECONDS = 2, 15
_SECONDS_BETWEEN_NOTES = 10


def service(words: Sequence[str], stdout: int | None) -> Command:
    # In a session of its own, Ctrl-C reaches perfprint alone, which then ends it in order.
    return Command(words, waits_for_orphans=True, start_new_session=True, stdout=stdout)


def client(words: Sequence[str]) -> Command:
    return Command(words, start_new_session=True, stdin=subprocess.DEVNULL, stdout=_STDERR)


class SteadyState(Target):
    """Counts `subject`. `timeout` bounds the clients, unless `duration` ends the load."""

    def __init__(
        self,
        subject: Target,
        prepare: Command | None,
        load: Command | None,
        skip: float,
        timeout: float,
        duration: float | None,
    ) -> None:
        self._subject, self._prepare, self.load = subject, prepare, load
        self._skip, self._timeout, self._duration = skip, timeout, duration
        self.name, self.description = subject.name, subject.description
        self.paranoid_level, self.is_whole_host = subject.paranoid_level, subject.is_whole_host
        self.working_set, self.is_driven = subject.working_set, bool(load)
        self.needs_counters, self.is_whole_job = subject.needs_counters, bool(load and not skip)
        self.command = subject.command
        self._failure, self._load_deadline = "", math.inf

    def get_ready(self) -> None:
        self._failure = ""
        if self.command:
            self.command.start()
            if self._prepare or self.load:
                self._await_service(self.command)
        else:
            self._subject.get_ready()
        if self._prepare:
            self._run_prepare(self._prepare)
        if self._skip:
            self._start_load()
            if self.ended_within(self._skip):
                how = self._failure or f"{(self.load or self).name} ended"
                skip = argument("skip")
                raise HostError(f"Nothing was counted: before {skip} had passed, {how}.")

    def _await_service(self, service: Command) -> None:
        started = last_busy = time.monotonic()
        used = service.usage().cpu_seconds
        while not processes.is_listening(service.family()):
            self._require_service("as it started")
            now = time.monotonic()
            if used != (used := service.usage().cpu_seconds):
                last_busy = now
            if now - last_busy > _IDLE_SECONDS or now - started > _BUSY_SECONDS:
                return
            time.sleep(_POLL_SECONDS)

    def _require_service(self, when: str) -> None:
        if self._subject.ended_within(0):
            how = _how_it_ended(self._subject)
            raise HostError(
                f"Nothing was counted: {self.name} {how} {when}. Run it by itself to see why."
            )

    def _run_prepare(self, prepare: Command) -> None:
        note(f"Preparing with {prepare.name}. This is not counted.")
        with closing(prepare):
            prepare.start()
            started = last_note = time.monotonic()
            while not prepare.ended_within(_POLL_SECONDS):
                self._require_service("while it was being prepared")
                if (now := time.monotonic()) - started > self._timeout:
                    raise HostError(f"Nothing was counted: {self._overran('prepare', prepare)}.")
                if now - last_note > _SECONDS_BETWEEN_NOTES:
                    note(f"Still preparing, after {now - started:.0f} s.")
                    last_note = now
        self._require_service("while it was being prepared")
        if prepare.exit_status:
            raise HostError(f"Nothing was counted: {_failed('prepare', prepare)}.")

    def _overran(self, role: str, command: Command) -> str:
        return (
            f"the {role} command, {command.name}, was still running after {self._timeout:g} s. "
            f"Make it end by itself, or raise {argument('timeout')}"
        )

    def _start_load(self) -> None:
        if self.load:
            note(f"Loading with {self.load.name}.")
            self.load.start()
            self._load_deadline = math.inf if self._duration else time.monotonic() + self._timeout

    def places(self) -> list[Attachment]:
        return self._subject.places()

    def start(self) -> None:
        if not self.command:
            self._subject.start()
        if not self._skip:
            self._start_load()

    def ended_within(self, seconds: float) -> bool:
        if not self.load:
            has_ended = self._subject.ended_within(seconds)
            self.exit_status, self._failure = self._subject.exit_status, self._subject.failure()
            return has_ended
        deadline = time.monotonic() + seconds
        while not self._load_is_over(self.load, min(_POLL_SECONDS, seconds)):
            if (seconds := deadline - time.monotonic()) <= 0:
                return False
        return True

    def _load_is_over(self, load: Command, seconds: float) -> bool:
        load_ended = load.ended_within(seconds)
        # A client may learn that the service has died a moment before its supervisor does.
        if self._subject.ended_within(4 * _POLL_SECONDS if load.exit_status else 0):
            self.exit_status = self._subject.exit_status
            # The load may have told the service to stop, as its last act.
            if self.exit_status or not load.ended_within(_IDLE_SECONDS) or load.exit_status:
                what = f"the service {_how_it_ended(self._subject)} before the load had ended"
                self._failure = f"{what}. Look at its own output"
            return True
        if load.exit_status:
            self._failure = _failed("load", load)
        elif not load_ended and time.monotonic() > self._load_deadline:
            self._failure = self._overran("load", load)
        return load_ended or bool(self._failure)

    def failure(self) -> str:
        return self._failure

    def remark(self, ending: Ending) -> str:
        if not self.load:
            return self._subject.remark(ending)
        stopped = f"The load was stopped when {argument('duration')} had passed."
        return stopped if ending == "time" else ""

    def busy_time_rows(self, counted: list[Row]) -> list[Row]:
        return self._subject.busy_time_rows(counted)

    def close(self) -> None:
        for target in filter(None, (self.load, self._prepare, self._subject)):
            target.close()


def _how_it_ended(target: Target) -> str:
    return "ended" if target.exit_status is None else processes.fate(target.exit_status)


def _failed(role: str, command: Command) -> str:
    how = _how_it_ended(command)
    return f"the {role} command, {command.name}, {how}. Run it by hand against the service"
