"""Where a family of processes is running, as a timer finds it. It needs no PMU."""

import mmap
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from extractors.sources.perf_events import syscall

_PERIOD_NS = 2_000_000  # costs about 1% in a VM
_RING_BYTES = 8 * mmap.PAGESIZE  # over two seconds of one CPU's samples
_HEAD, _TAIL = 1024, 1032  # places in perf_event_mmap_page
_WORD, _HEADER, _BODY = struct.Struct("=Q"), struct.Struct("=IHH"), struct.Struct("=QI")
_RECORD_SAMPLE = 9


class Sample(NamedTuple):
    address: int
    pid: int


class UserSamples:
    """Samples the user code of `pid`'s children, from their exec on. Raises OSError."""

    def __init__(self, pid: int) -> None:
        self._rings: list[mmap.mmap] = []
        for cpu in os.sched_getaffinity(pid):
            descriptor = syscall.open_timer(pid, cpu, _PERIOD_NS)
            try:
                self._rings.append(mmap.mmap(descriptor, mmap.PAGESIZE + _RING_BYTES))
            finally:
                os.close(descriptor)

    def take(self) -> list[Sample]:
        """The samples since the last call."""
        return [sample for ring in self._rings for sample in _drain(ring)]

    def close(self) -> None:
        for ring in self._rings:
            ring.close()


def _drain(ring: mmap.mmap) -> Iterator[Sample]:
    (head,), (tail,) = _WORD.unpack_from(ring, _HEAD), _WORD.unpack_from(ring, _TAIL)
    if head == tail:
        return
    unwrapped = 2 * ring[mmap.PAGESIZE :]
    while tail < head:
        kind, _, size = _HEADER.unpack_from(unwrapped, tail % _RING_BYTES)
        if kind == _RECORD_SAMPLE:
            yield Sample(*_BODY.unpack_from(unwrapped, tail % _RING_BYTES + _HEADER.size))
        tail += size
    _WORD.pack_into(ring, _TAIL, head)
