"""The C harness as a child process."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from types import TracebackType
from typing import Any

from extractors.errors import HostError
from extractors.harness import protocol
from extractors.harness.protocol import Answer, Pace, Slot
from extractors.kernels.points import Placement, Point

_CRASH_REMEDIES: dict[int, str] = {
    signal.SIGKILL: "The system may be out of memory: use smaller sizes.",
    signal.SIGILL: "The CPU lacks an instruction that was compiled in: try a narrower --isa.",
    signal.SIGBUS: "Huge pages may have run out: use pages=small.",
}


class Harness:
    """Use as a context manager. The process also dies with this one, however that ends."""

    def __init__(
        self, command: Sequence[str], cpus: list[int], slab_bytes: int, placement: Placement
    ) -> None:
        self.cpus = cpus
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        except OSError as error:
            self._errors.close()
            raise HostError(
                f"Cannot start {command[0]}: {error.strerror}. "
                "If its folder is mounted noexec, point PERFPRINT_CACHE elsewhere."
            ) from None
        try:
            self.obtained = self._ask(protocol.start_request(cpus, slab_bytes, placement), "setup")
        except BaseException:
            self.close()
            raise

    def run(self, point: Point, pace: Pace, seed: int, slots: Sequence[Slot] = ()) -> Answer:
        reply = self._ask(protocol.run_request(point, pace, seed, slots), point.label)
        answer = Answer.model_validate(reply)
        if not all(worker.verified for worker in answer.workers):
            raise HostError(
                f"{point.label}: the kernel's checksum is wrong, so its timing means nothing. "
                "Suspect CFLAGS, the compiler or the memory."
            )
        return answer

    def _ask(self, request: str, about: str) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # the reason is in the answer or the exit status
            self._process.stdin.write(request.encode())
            self._process.stdin.flush()
        line = self._process.stdout.readline()
        if not line.endswith(b"}\n"):
            raise HostError(f"{about}: the kernel process {self._fate(line)}")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise HostError(f"{about}: {reply['error']}.")
        return reply

    def _fate(self, last_words: bytes) -> str:
        if last_words.endswith(b"\n"):
            return f"answered {last_words[:80]!r}, which is not its protocol. Check CC."
        status = self._process.wait()
        self._errors.seek(0)
        said = " ".join(self._errors.read(400).decode(errors="replace").split())
        if status >= 0:
            return f"ended with status {status}. {said}".strip()
        name = signal.strsignal(-status) or "a signal"
        remedy = _CRASH_REMEDIES.get(-status, "Check CC and CFLAGS.")
        return f"crashed with signal {-status} ({name}). {remedy} {said}".strip()

    def kill(self) -> None:
        """May be called from another thread, whose request then fails."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._process:
            self._errors.close()

    def __enter__(self) -> "Harness":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
