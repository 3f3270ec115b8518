"""What runs on a Dask worker. Each measurement gets a process, which ends if the worker does."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extractors.base import caller, files, processes, version
from extractors.base.errors import PerfprintError
from extractors.model import host
from extractors.store import folder as store

RUN_FILES = (store.TRACE, store.FEATURES, store.MANIFEST)
_POLL_SECONDS = 0.2
_NANNYS_HASH_SEED = "6640"

Work = Callable[[Path], Any]  # given an empty place for its run folder


@dataclass(frozen=True)
class Identity:
    boot_id: str
    hostname: str
    model: str
    version: str


@dataclass
class HostOutcome:
    boot_id: str
    error: str = ""
    value: Any = None
    files: dict[str, bytes] = field(default_factory=dict)


def boot_id() -> str:
    """Containers on one kernel share it, whatever their host names."""
    chosen = os.environ.get("PERFPRINT_BOOT_ID")
    return chosen or files.system_text(Path("/proc/sys/kernel/random/boot_id"))


def identify() -> Identity:
    model = host.detect().processor.name
    return Identity(boot_id(), socket.gethostname(), model, version.__version__)


def perform(work: bytes, expected: str, seconds: float) -> HostOutcome:
    """`seconds` covers the wait for the host as well as the work, as the client's patience does."""
    from distributed import Lock

    if boot_id() != expected:
        return HostOutcome(boot_id())
    deadline = time.monotonic() + seconds
    # The scheduler holds the lock, so it also keeps two users of one cluster apart.
    lock = Lock(f"perfprint-host-{expected}")
    if not lock.acquire(timeout=seconds):
        return HostOutcome(expected, f"it was busy with another measurement for all {seconds:g} s")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            outcome = _in_a_child(work, Path(scratch), deadline, seconds)
            stored = (Path(scratch, "run", name) for name in RUN_FILES)
            outcome.files = {path.name: path.read_bytes() for path in stored if path.is_file()}
            return outcome
    finally:
        lock.release()


def _is_abandoned() -> bool:
    """Dask cannot stop a running task. It only marks one whose client has let go of it."""
    from distributed import get_worker

    worker = get_worker()
    return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")


def _users_environment() -> dict[str, str]:
    """Dask's nanny sets OMP_NUM_THREADS=1 and the like, which would change what is measured."""
    import dask.config

    added = {"PYTHONHASHSEED": _NANNYS_HASH_SEED}
    for section in ("pre-spawn-environ", "environ"):
        added |= dask.config.get(f"distributed.nanny.{section}", {})
    return {name: text for name, text in os.environ.items() if str(added.get(name)) != text}


def _in_a_child(work: bytes, scratch: Path, deadline: float, seconds: float) -> HostOutcome:
    if _is_abandoned():
        return HostOutcome(boot_id(), "its client had gone")
    (scratch / "work").write_bytes(work)
    with (scratch / "log").open("wb") as log:
        child = subprocess.Popen(
            [sys.executable, "-m", __name__, str(scratch)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=_users_environment(),
        )
    assert child.stdin
    with child.stdin:
        while child.poll() is None:
            if time.monotonic() > deadline or _is_abandoned():
                processes.end(child)
                why = f"it was still running after {seconds:g} s, and was stopped"
                return HostOutcome(boot_id(), why)
            time.sleep(_POLL_SECONDS)
    if not (scratch / "result").exists():
        # After a signal, the last line is not Python's but the command's, which may hold a secret.
        said = " ".join(files.last_lines(scratch / "log", 1)) if child.returncode > 0 else ""
        return HostOutcome(boot_id(), f"the measurement {processes.fate(child.returncode)}. {said}")
    return HostOutcome(boot_id(), *pickle.loads((scratch / "result").read_bytes()))


def _interrupt_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _child(scratch: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_interrupt_when_closed, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a recorded command must not wait on the pipe
    try:
        sender, work = pickle.loads((scratch / "work").read_bytes())
        with caller.called_by(sender):
            result = "", work(scratch / "run")
    except (PerfprintError, OSError) as error:
        result = str(error), None
    files.replace(scratch / "result", pickle.dumps(result))


if __name__ == "__main__":
    _child(Path(sys.argv[1]))
