"""Gives every run of a command the standard input that the first one had."""

import os
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from extractors.base import processes
from extractors.sources.targets.target import Command

_STDIN = 0
_CHUNK_BYTES, _POLL_SECONDS = 1 << 16, 0.05


@contextmanager
def repeated_input(command: Command) -> Iterator[None]:
    """A file is read again from the same place. A pipe is copied while the first run reads it."""
    try:
        mode = os.fstat(_STDIN).st_mode
    except OSError:  # it is closed
        mode = 0
    if stat.S_ISREG(mode):
        start = os.lseek(_STDIN, 0, os.SEEK_CUR)
        command.next_input = lambda: _rewound(_STDIN, start)
        yield
    elif stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
        with tempfile.TemporaryFile() as copy:
            relay = _Relay(copy)
            command.next_input = relay.next_input
            try:
                yield
            finally:
                command.close()
                relay.stop()
    else:
        yield


def _rewound(descriptor: int, place: int) -> int:
    os.lseek(descriptor, place, os.SEEK_SET)
    return descriptor


class _Relay:
    """Copies stdin as the first run reads it. It reads no further ahead than a pipe holds."""

    def __init__(self, copy: IO[bytes]) -> None:
        self._copy, self._is_stopping = copy, threading.Event()
        self._first_run: tuple[int, threading.Thread] | None = None

    def next_input(self) -> int:
        if self._first_run:
            self.stop()
            self._copy.flush()
            return _rewound(self._copy.fileno(), 0)
        read_end, write_end = os.pipe()
        thread = threading.Thread(target=self._pass_on, args=[write_end], daemon=True)
        self._first_run = read_end, thread
        thread.start()
        return read_end

    def _pass_on(self, write_end: int) -> None:
        with suppress(BrokenPipeError), open(write_end, "wb") as pipe:
            while not self._is_stopping.is_set():
                if processes.is_ready(_STDIN, _POLL_SECONDS):
                    if not (chunk := os.read(_STDIN, _CHUNK_BYTES)):
                        return
                    self._copy.write(chunk)
                    pipe.write(chunk)
                    pipe.flush()

    def stop(self) -> None:
        if self._first_run and not self._is_stopping.is_set():
            read_end, thread = self._first_run
            self._is_stopping.set()
            os.close(read_end)
            thread.join()
