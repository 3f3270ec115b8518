"""A small parent for a service or a load, so that nothing which they start is left running.

It adopts their orphans, such as a server that goes into the background. It ends them all when its
command fails, when it is told to stop, and when perfprint dies.
"""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from extractors import processes

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_START = "import sys; sys.path.append(sys.argv[1]); from extractors import keeper; keeper.main()"


def wrapper(outlives_command: bool) -> list[str]:
    """With `outlives_command`, it lasts as long as anything that a successful command left."""
    package_parent = str(Path(__file__).parent.parent)
    return [sys.executable, "-I", "-S", "-c", _START, package_parent, str(int(outlives_command))]


def main() -> None:
    outlives_command, words = sys.argv[2] == "1", sys.argv[3:]
    awaited = {signal.SIGCHLD, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        child = os.posix_spawnp(
            words[0], words, os.environ, setsigmask=(), setsigdef=ignored_by_python
        )
    except OSError as error:
        sys.exit(f"Cannot run {words[0]}: {error.strerror}")
    statuses: dict[int, int] = {}
    while signal.sigwait(awaited) == signal.SIGCHLD and _reap(statuses):
        if child in statuses and (statuses[child] or not outlives_command):
            break
    status = statuses.get(child, 0)
    _end_descendants()
    if status < 0:  # so that perfprint sees the same signal
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        libc.prctl(_PR_SET_DUMPABLE, 0)
        signal.raise_signal(-status)
    sys.exit(status)


def _reap(statuses: dict[int, int]) -> bool:
    """Whether any child is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _end_descendants() -> None:
    deadline, asked = time.monotonic() + processes.GRACE_SECONDS - 1, set()
    while _reap({}):
        is_late = time.monotonic() > deadline
        for pid in processes.descendants(os.getpid()):
            with suppress(ProcessLookupError, PermissionError):
                if is_late or pid not in asked:
                    os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
            asked.add(pid)
        time.sleep(0.02)
