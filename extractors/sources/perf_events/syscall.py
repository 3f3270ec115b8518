"""perf_event_open(2), from Python."""

import ctypes
import errno
import functools
import os
import platform
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import IntFlag
from typing import NamedTuple

from extractors.model.counters.events import TYPE_SOFTWARE, Event, Group

_NUMBER = {"x86_64": 298, "aarch64": 241}
_ATTR = struct.Struct("=IIQQQQQIIQQ")  # PERF_ATTR_SIZE_VER1
_TIMES_AND_GROUP = 1 | 2 | 8
_PID_CGROUP, _CLOEXEC = 4, 8
_ENABLE = 0x2400
_CPU_CLOCK, _ADDRESS_AND_PID = 0, 1 | 2


class Attr(IntFlag):
    NONE = 0
    DISABLED = 1 << 0
    INHERIT = 1 << 1
    USER_ONLY = 1 << 5 | 1 << 6
    ENABLE_ON_EXEC = 1 << 12


class Reading(NamedTuple):
    enabled: int
    running: int
    counts: tuple[int, ...]


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _open(event: Event, pid: int, cpu: int, leader: int, attr: Attr, cgroup: bool) -> int:
    fields = (event.config, 0, 0, _TIMES_AND_GROUP, attr, 0, 0, event.config1, event.config2)
    return _call(event.type, fields, pid, cpu, leader, cgroup)


def open_timer(pid: int, cpu: int, period_ns: int) -> int:
    """Samples the address and pid in the user code of `pid`'s children, from their exec on."""
    attr = Attr.DISABLED | Attr.INHERIT | Attr.USER_ONLY | Attr.ENABLE_ON_EXEC
    fields = (_CPU_CLOCK, period_ns, _ADDRESS_AND_PID, 0, attr, 0, 0, 0, 0)
    return _call(TYPE_SOFTWARE, fields, pid, cpu, leader=-1, cgroup=False)


def _call(kind: int, fields: tuple[int, ...], pid: int, cpu: int, leader: int, cgroup: bool) -> int:
    if platform.machine() not in _NUMBER:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    # The kernel writes the size back on a mismatch, so the buffer must be mutable.
    packed = ctypes.create_string_buffer(_ATTR.pack(kind, _ATTR.size, *fields))
    numbers = (pid, cpu, leader, _CLOEXEC | (_PID_CGROUP if cgroup else 0))
    number = ctypes.c_long(_NUMBER[platform.machine()])
    descriptor = _libc().syscall(number, packed, *map(ctypes.c_long, numbers))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(descriptor)


class OpenGroup:
    """Events that count together, on one thread, one CPU, or one cgroup on one CPU."""

    def __init__(
        self, events: Group, pid: int, cpu: int, attr: Attr = Attr.DISABLED, cgroup: bool = False
    ) -> None:
        attr = attr if events[0].has_modes else attr & ~Attr.USER_ONLY
        self._descriptors: list[int] = []
        self._layout = struct.Struct(f"={3 + len(events)}Q")
        try:
            for event in events:
                leader = self._descriptors[0] if self._descriptors else -1
                flags = attr if leader < 0 else attr & ~(Attr.DISABLED | Attr.ENABLE_ON_EXEC)
                self._descriptors.append(_open(event, pid, cpu, leader, flags, cgroup))
        except OSError:
            self.close()
            raise

    def enable(self) -> None:
        _libc().ioctl(self._descriptors[0], _ENABLE, 0)

    def read(self) -> Reading:
        """Totals since opening, unscaled."""
        fields = self._layout.unpack(os.read(self._descriptors[0], self._layout.size))
        return Reading(fields[1], fields[2], fields[3:])

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())


@contextmanager
def counting(events: Group, user_only: bool, cpu: int = -1) -> Iterator[list[OpenGroup]]:
    """Counts on the calling thread, or on `cpu`. Socket-wide events count on each of their CPUs.

    The leader is enabled from the start. Arm's driver overlooks a disabled one, and would then
    accept a group that is one too large ever to run.
    """
    attr = Attr.USER_ONLY if user_only else Attr.NONE
    with ExitStack() as cleanup:
        yield [
            cleanup.enter_context(closing(OpenGroup(events, 0 if place < 0 else -1, place, attr)))
            for place in (events[0].cpus if events[0].shared else [cpu])
        ]


def refusal(events: Group, user_only: bool = True) -> int:
    """The errno with which the kernel refuses this group, or 0."""
    try:
        with counting(events, user_only):
            return 0
    except OSError as error:
        return error.errno or errno.EINVAL
