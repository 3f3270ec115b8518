"""The transport for a Dask cluster. Dask is imported only once a scheduler is named."""

import asyncio
import logging
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from extractors.base import caller
from extractors.base.caller import Caller, argument
from extractors.base.errors import HostError, InputError, quoted
from extractors.base.version import __version__
from extractors.fleet import worker
from extractors.fleet.worker import Identity, Outcome

T = TypeVar("T")

_CONNECT_SECONDS, _ANSWER_SECONDS, _POLL_SECONDS = 5, 15, 0.2
_MOST_UNANSWERED = 5  # questions in a row, before the scheduler is taken to have gone
_GRACE_SECONDS = 10  # for a worker to stop its own measurement, and say so
_NANNYS_HASH_SEED = "6640"  # which is in none of its settings


@contextmanager
def connect(address: str) -> Iterator["DaskCluster"]:
    """TLS comes from Dask's own configuration."""
    try:
        import distributed
    except ImportError:
        raise HostError(
            f"{argument('scheduler')} needs Dask: pip install 'perfprint[fleet]'."
        ) from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError(f"{argument('scheduler')} needs an address, as in tcp://HOST:8786.")
    for name in ("distributed", "distributed.client"):  # Dask gives each a level of its own
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise HostError(
            f"Cannot reach a Dask scheduler at {quoted(address)}: {error}. "
            "Check the address, that it is running, and Dask's TLS settings."
        ) from None
    try:
        yield DaskCluster(client)
    finally:
        client.close(timeout=_CONNECT_SECONDS)


class DaskCluster:
    """A Transport in which one worker stands for each host."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.hosts: dict[str, Identity] = {}
        self.silent: list[str] = []
        self.workers: list[str] = []
        self._worker_of: dict[str, str] = {}  # by boot id
        for address, answer in client.sync(self._identify, sorted(client.nthreads())):
            if isinstance(answer, asyncio.TimeoutError | OSError):
                self.silent.append(address)
            elif isinstance(answer, Identity) and answer.version == __version__:
                self.hosts.setdefault(answer.boot_id, answer)
                self._worker_of.setdefault(answer.boot_id, address)
                self.workers.append(address)
            else:
                version = answer.version if isinstance(answer, Identity) else f"unusable ({answer})"
                raise HostError(
                    f"perfprint is {version} on the worker {address}, and {__version__} here. "
                    "Install one version everywhere."
                )
        if not self.hosts:
            raise HostError("The scheduler has no worker that answers. Start one: dask worker.")
        self._last_seen, self._unanswered = {*self.workers}, 0
        self._next_question, self._asking = 0.0, threading.Lock()

    async def _identify(self, addresses: list[str]) -> list[tuple[str, object]]:
        """Asks each worker separately, so that a hung one holds up no other."""

        async def ask(address: str) -> object:
            answer = self.client.run(worker.identify, workers=[address])
            return (await asyncio.wait_for(answer, _ANSWER_SECONDS))[address]

        answers = await asyncio.gather(*map(ask, addresses), return_exceptions=True)
        return list(zip(addresses, answers, strict=True))

    def run(self, boot_id: str, job: str, seconds: float) -> Outcome:
        address, deadline = self._worker_of[boot_id], time.monotonic() + seconds + _GRACE_SECONDS
        pinned = {"workers": [address], "allow_other_workers": False, "pure": False}
        task = self.client.submit(_run_with_lock, boot_id, job, seconds, **pinned)
        done = threading.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(_POLL_SECONDS):
                if address not in self.live_workers():
                    return Outcome("its worker died or left the cluster")
                if time.monotonic() > deadline and not task.done():
                    return Outcome(f"its worker did not answer within {seconds:g} s")
            outcome: Outcome = task.result(timeout=4 * _ANSWER_SECONDS)
            return outcome
        finally:
            task.release()

    def live_workers(self) -> set[str]:
        """One slow or failed answer from the scheduler says nothing of its workers."""
        with self._asking:  # one question serves the threads of all hosts
            if time.monotonic() >= self._next_question:
                try:
                    self._last_seen = {*self.client.nthreads(callback_timeout=_ANSWER_SECONDS)}
                    self._unanswered = 0
                except Exception:  # Dask has no one error for a scheduler that has gone
                    self._unanswered += 1
                self._next_question = time.monotonic() + _POLL_SECONDS
            return self._last_seen if self._unanswered < _MOST_UNANSWERED else set()

    def map(self, function: Callable[[Any], T], items: Sequence[object]) -> Iterator[T]:
        """Yields the results in order. Any worker will do, so Dask repeats what a dead one had."""
        work = partial(_as_caller, caller.current(), function)
        futures = deque(self.client.map(work, items, workers=self.workers, pure=False))
        while futures:
            try:
                result = futures[0].result(timeout=_ANSWER_SECONDS)
            except asyncio.TimeoutError:
                if not self.live_workers() & {*self.workers}:
                    raise HostError("Every worker has left the cluster. Start one.") from None
            except Exception as error:
                raise HostError(f"The cluster failed: {type(error).__name__}: {error}") from None
            else:
                futures.popleft()
                yield result


# The rest runs on the workers.


def _as_caller(sender: Caller, function: Callable[[Any], T], item: object) -> T:
    with caller.called_by(sender):
        return function(item)


def _run_with_lock(boot_id: str, job: str, seconds: float) -> Outcome:
    """`seconds` covers the wait for the host as well as the job, as the client's deadline does."""
    from distributed import Lock

    if worker.boot_id() != boot_id:
        return Outcome(f"the answer came from another host, {quoted(worker.boot_id())}")
    started = time.monotonic()
    # The scheduler holds the lock, so it also keeps two users of one cluster apart.
    lock = Lock(f"perfprint-host-{boot_id}")
    if not lock.acquire(timeout=seconds):
        return Outcome(f"it was busy with another measurement for all {seconds:g} s")
    try:
        if _is_abandoned():
            return Outcome("its client had gone")
        waited = time.monotonic() - started
        return worker.run_in_child(job, seconds, _users_environment(), waited, _is_abandoned)
    finally:
        lock.release()


def _is_abandoned() -> bool:
    """Dask cannot stop a running task. It only marks one whose client has let go of it."""
    from distributed import get_worker

    dask_worker = get_worker()
    if dask_worker.status.name in ("closing", "closed"):  # as it is once the scheduler has gone
        return True
    return bool(dask_worker.state.tasks[dask_worker.get_current_task()].state == "cancelled")


def _users_environment() -> dict[str, str]:
    """Dask's nanny sets OMP_NUM_THREADS=1 and the like, which would change what is measured."""
    import dask.config

    added = {"PYTHONHASHSEED": _NANNYS_HASH_SEED}
    for section in ("pre-spawn-environ", "environ"):
        added |= dask.config.get(f"distributed.nanny.{section}", {})
    return {name: text for name, text in os.environ.items() if str(added.get(name)) != text}
