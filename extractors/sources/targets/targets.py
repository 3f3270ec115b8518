"""What can be recorded: a command, a process, a cgroup, or the whole host."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from extractors.base import cgroups, processes, redaction
from extractors.base.caller import argument
from extractors.base.errors import InputError
from extractors.base.files import system_text
from extractors.model import host
from extractors.model.trace import Row, Series
from extractors.sources.perf_events.live import Attachment
from extractors.sources.perf_events.syscall import Attr
from extractors.sources.targets.supervised import SupervisedCommand
from extractors.store.manifest import Ending

LEFT_ORPHANS = "The command left processes in the background, and they were stopped when it ended."


class Target:
    name = "all"
    description = "every CPU"
    paranoid_level = 0  # the highest perf_event_paranoid that lets anyone count it
    is_whole_host = False
    needs_counters = True  # or a recording of it would hold nothing
    is_driven = False  # by work that ends, which a time limit can only cut short
    is_whole_job = False  # all of that work is counted
    exit_status: int | None = None
    working_set: Sequence[tuple[float, float]] = ()  # seconds, and the bytes touched until then

    @property
    def is_counted_on_cpus(self) -> bool:
        """And not on threads, which is what takes the most rights."""
        return self.paranoid_level == 0

    @property
    def command(self) -> "Command | None":
        """What perfprint itself starts, and so can simulate."""
        return None

    @property
    def load(self) -> "Command | None":
        """The client that drives it while it is counted."""
        return None

    def get_ready(self) -> None:
        """Whatever comes before the counting. Raises HostError."""

    def places(self) -> list[Attachment]:
        return [Attachment(cpu=cpu) for cpu in host.online_cpus()]

    def start(self) -> None:
        pass

    def ended_within(self, seconds: float) -> bool:
        time.sleep(seconds)
        return False

    def wait(self, seconds: float, look: Callable[[], float] = lambda: 60) -> Ending:
        """`look` is called meanwhile, and returns the seconds until its next call."""
        deadline = time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0:
                if self.ended_within(min(left, look())):
                    return "ended"
        except KeyboardInterrupt:
            return "interrupted"
        return "time"

    def failure(self) -> str:
        """How what perfprint started went wrong, if it did."""
        return ""

    def remark(self, ending: Ending) -> str:
        """What a reader should know of how the recording ended."""
        return (
            f"The recording stopped because {self.description} ended." if ending == "ended" else ""
        )

    def own_rows(self, counted: list[Row]) -> list[Row]:
        """How long CPUs were busy with it, from this interval's counts."""
        clocks = (row for row in counted if row.series.key == "task_clock")
        return [Row(row.series._replace(event="busy_time"), row.value) for row in clocks]

    def close(self) -> None:
        """May be called more than once."""


class WholeHost(Target):
    is_whole_host = True

    def start(self) -> None:
        self._sockets = {cpu: f"S{host.socket_of(cpu)}" for cpu in host.online_cpus()}
        self._busy = self._busy_seconds()

    def _busy_seconds(self) -> dict[str, float]:
        busy = dict.fromkeys(self._sockets.values(), 0.0)
        for cpu, text in re.findall(r"^cpu(\d+) (.*)", system_text(Path("/proc/stat")), re.M):
            user, nice, system, _, _, hard, soft = map(int, text.split()[:7])
            if int(cpu) in self._sockets:
                ticks = user + nice + system + hard + soft
                busy[self._sockets[int(cpu)]] += ticks / os.sysconf("SC_CLK_TCK")
        return busy

    def own_rows(self, counted: list[Row]) -> list[Row]:
        """A CPU's clock runs while it idles, so the scheduler's accounts are asked instead."""
        before, self._busy = self._busy, self._busy_seconds()
        return [
            Row(Series("busy_time", (("socket", socket),), "s"), max(0, seconds - before[socket]))
            for socket, seconds in self._busy.items()
        ]


class Cgroup(Target):
    def __init__(self, name: str) -> None:
        self.name, self.description = Path(name).name or "root", f"cgroup {name}"
        self._folder = cgroups.find(name)
        try:
            self._descriptor = os.open(self._folder, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"{self._folder}: {error.strerror}. Run as root.") from None
        self._is_root = self._folder in cgroups.perf_mounts()

    def places(self) -> list[Attachment]:
        return [Attachment(self._descriptor, cpu, cgroup=True) for cpu in host.online_cpus()]

    def ended_within(self, seconds: float) -> bool:
        time.sleep(seconds)
        return not self._folder.is_dir()

    def own_rows(self, counted: list[Row]) -> list[Row]:
        return [] if self._is_root else super().own_rows(counted)  # the idle tasks are in the root

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1


class Process(Target):
    """Only ever read. No signal is sent to it."""

    paranoid_level = 2

    def __init__(self, pid: int, with_children: bool = True) -> None:
        self._pid, self._with_children = pid, with_children
        if not self._is_alive():
            raise InputError(f"There is no process {pid}. Check the number with ps.")
        self.name = system_text(Path(f"/proc/{pid}/comm")) or str(pid)
        self.description = f"process {pid} ({self.name})"
        self._handle = _handle_of(pid)

    def family(self) -> list[int]:
        others = processes.descendants(self._pid) if self._with_children else []
        return [self._pid, *(pid for pid in others if pid != os.getpid())]

    def _is_alive(self) -> bool:
        is_zombie = processes.status_fields(self._pid)[:1] in ([], ["Z"], ["X"])
        return not is_zombie or len(processes.threads_of(self._pid)) > 1

    def places(self) -> list[Attachment]:
        return places_of(self.family())

    def ended_within(self, seconds: float) -> bool:
        if self._handle is not None:
            return processes.is_ready(self._handle, seconds)
        time.sleep(seconds)
        return not self._is_alive()

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
        self._handle = None


def places_of(pids: list[int]) -> list[Attachment]:
    """Threads and children that start later inherit the counters."""
    threads = (thread for pid in pids for thread in processes.threads_of(pid))
    return [Attachment(thread, attr=Attr.INHERIT) for thread in threads]


class Command(Target):
    """Runs under a keeper, so everything that it starts ends with it.

    With `waits_for_orphans` it lasts as long as anything that it left running, such as a daemon.
    """

    paranoid_level = 2
    needs_counters, is_driven, is_whole_job = False, True, True

    def __init__(self, words: Sequence[str], waits_for_orphans: bool = False, **popen: Any) -> None:
        processes.check_runnable(words)
        self.words, self._waits_for_orphans, self._popen = list(words), waits_for_orphans, popen
        self.name, self.description = Path(words[0]).name, redaction.described(words)
        self.wrapper: list[str] = []  # such as a simulator
        self.next_input: Callable[[], int | None] = lambda: None  # gives each run its stdin
        self.left_orphans = False
        self._kept: SupervisedCommand | None = None
        self._last_usage = processes.Usage()

    @property
    def command(self) -> "Command":
        return self

    def get_ready(self) -> None:
        self._kept = self._kept or SupervisedCommand(**{"stdin": self.next_input(), **self._popen})

    def places(self) -> list[Attachment]:
        assert self._kept
        if self._kept.has_started:
            return places_of(self.family())
        # On the keeper, off. The command inherits them, and its exec turns its own copies on.
        return [Attachment(self._kept.pid, attr=Attr.INHERIT | Attr.ENABLE_ON_EXEC)]

    def family(self) -> list[int]:
        return [self._kept.pid, *processes.descendants(self._kept.pid)] if self._kept else []

    def start(self) -> None:
        self.get_ready()
        assert self._kept
        self.exit_status = None
        self._kept.start([*self.wrapper, *self.words], self._waits_for_orphans)

    def ended_within(self, seconds: float) -> bool:
        assert self._kept
        if ended := self._kept.ended_within(seconds):
            self.exit_status, self.left_orphans = ended.status, ended.orphans
        return bool(ended)

    def run(self, wrapper: Sequence[str], seconds: float) -> Ending:
        """Nothing of it is left running afterwards."""
        self.wrapper = list(wrapper)
        with closing(self):
            self.start()
            return self.wait(seconds)

    def usage(self) -> processes.Usage:
        """Of the whole family so far, or in all of its last run."""
        return self._kept.usage() if self._kept else self._last_usage

    def failure(self) -> str:
        return f"it {processes.fate(self.exit_status)}" if self.exit_status else ""

    def remark(self, ending: Ending) -> str:
        duration = argument("duration")
        if ending == "time":
            return f"The command was stopped when {duration} had passed."
        if self.left_orphans and not self.exit_status:
            return f"{LEFT_ORPHANS} To count them too, give {duration}."
        return ""

    def close(self) -> None:
        if self._kept:
            self._last_usage = self._kept.usage()
            self._kept.close()
        self._kept = None


def _handle_of(pid: int) -> int | None:
    """A descriptor that is ready when the process ends, on Linux 5.3 and later."""
    with suppress(OSError, AttributeError):
        return os.pidfd_open(pid)
    return None
