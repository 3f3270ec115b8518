"""The C harness as a child process."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from extractors.base import processes
from extractors.base.caller import argument
from extractors.base.errors import HostError, quoted
from extractors.base.reasons import Reason
from extractors.kernels.points import Placement, Point
from extractors.sources.harness import protocol
from extractors.sources.harness.protocol import Answer, Pace, Slot

_SLICES_OF_SLACK = 20  # finding a slice's length takes a few tries, on a host that may be busy


class KernelError(HostError):
    """One point crashed, hung, or failed its checksum."""


class Harness:
    """A running harness, as a context manager. It also dies with this process."""

    def __init__(
        self,
        command: Sequence[str],
        cpus: list[int],
        slab_bytes: int,
        placement: Placement,
        slowdown: float = 1,
    ) -> None:
        """`slowdown` is how much longer than natively a kernel may take in this process."""
        self.cpus, self._slowdown = cpus, slowdown
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        except OSError as error:
            self._errors.close()
            if not isinstance(error, PermissionError):
                raise
            raise HostError(
                f"Cannot start {command[0]}: {error.strerror}. "
                "If its folder is mounted noexec, point PERFPRINT_CACHE elsewhere."
            ) from None
        try:
            self.obtained = self._ask(protocol.start_request(cpus, slab_bytes, placement))
        except BaseException:
            self.close()
            raise

    def run(self, point: Point, pace: Pace, seed: int, slots: Sequence[Slot] = ()) -> Answer:
        if limit := point.model.time_limit(point.params):
            limit = self._slowdown * (limit + _SLICES_OF_SLACK * pace.min_ns / 1e9)
        advice = "Check its code" if point.user_kernel else "Suspect CC, CFLAGS or the memory"
        try:
            reply = self._ask(protocol.run_request(point, pace, seed, slots), limit, advice)
            answer = Answer.model_validate(reply)
        except HostError as error:
            raise KernelError(error.reason.saying(f"{point.label}: {error.reason.what}")) from None
        except ValueError:
            what = f"{point.label}: its declared work is negative or no number."
            raise KernelError(what) from None
        if not all(worker.verified for worker in answer.workers):
            what = f"{point.label}: the kernel's checksum is wrong, so its timing means nothing"
            raise KernelError(Reason("checksum", what, advice))
        return answer

    def _ask(self, request: str, limit: float | None = None, advice: str = "Check CC") -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # the reason is in the answer or the exit status
            self._process.stdin.write(request.encode())
            self._process.stdin.flush()
        if limit and not processes.is_ready(self._process.stdout.fileno(), limit):
            what = f"the kernel was still running after {limit:.0f} s, and was stopped"
            remedy = "Look for a loop that never ends, or raise `timeout` in its YAML file"
            raise HostError(Reason("hang", what, remedy))
        line = self._process.stdout.readline()
        if not line.endswith(b"}\n"):
            raise HostError(self._why_it_ended(line, advice))
        reply = json.loads(line)
        if "error" in reply:
            raise HostError(Reason("refused", reply["error"], reply["remedy"]))
        return reply

    def _why_it_ended(self, last_line: bytes, advice: str) -> Reason:
        if last_line.endswith(b"\n"):
            what = f"the kernel process answered {last_line[:80]!r}, which is not its protocol"
            return Reason("crash", what, advice)
        status = self._process.wait()
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 400))
        stderr = " ".join(self._errors.read().decode(errors="replace").split())
        how = f"ended with status {status}"
        if status < 0:
            how = f"crashed with signal {-status} ({signal.strsignal(-status)})"
        remedies: dict[int, str] = {
            signal.SIGKILL: "The system may be out of memory: use smaller sizes",
            signal.SIGILL: f"The CPU lacks an instruction in it: try a narrower {argument('isa')}",
            signal.SIGBUS: "Huge pages may have run out: use pages=small",
        }
        printed = f", after printing {quoted(stderr, 400)}" if stderr else ""
        return Reason("crash", f"the kernel process {how}{printed}", remedies.get(-status, advice))

    def kill(self) -> None:
        """May be called from another thread, whose request then fails."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._process:
            self._errors.close()

    def __enter__(self) -> "Harness":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
