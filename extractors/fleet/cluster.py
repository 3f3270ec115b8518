"""A Dask cluster, seen as the hosts that its workers run on."""

import asyncio
import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from extractors.base import caller
from extractors.base.caller import Caller, argument
from extractors.base.errors import HostError, InputError, quoted
from extractors.base.version import __version__
from extractors.fleet import worker
from extractors.fleet.worker import HostOutcome, Identity, Work

T = TypeVar("T")

_CONNECT_SECONDS, _ANSWER_SECONDS, _POLL_SECONDS = 5, 15, 0.2
_MOST_UNANSWERED = 5
_GRACE_SECONDS = 10  # for a worker to stop its own measurement, and say so


@dataclass(frozen=True)
class Member:
    identity: Identity
    address: str  # of the one worker that stands for the host


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """TLS comes from Dask's own configuration."""
    try:
        import distributed
    except ImportError:
        raise HostError(
            f"{argument('scheduler')} needs Dask: pip install 'perfprint[fleet]'."
        ) from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError(f"{argument('scheduler')} needs an address, as in tcp://HOST:8786.")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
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
        yield Cluster(client)
    finally:
        client.close(timeout=_CONNECT_SECONDS)


def _as_caller(sender: Caller, function: Callable[[Any], T], item: object) -> T:
    with caller.called_by(sender):
        return function(item)


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.hosts: dict[str, Member] = {}  # by boot id
        self.silent: list[str] = []  # workers that did not say which host they are
        self.workers: list[str] = []
        for address, answer in client.sync(self._identify, sorted(client.nthreads())):
            if isinstance(answer, asyncio.TimeoutError | OSError):
                self.silent.append(address)
            elif isinstance(answer, Identity) and answer.version == __version__:
                self.hosts.setdefault(answer.boot_id, Member(answer, address))
                self.workers.append(address)
            else:
                found = answer.version if isinstance(answer, Identity) else f"unusable ({answer})"
                raise HostError(
                    f"perfprint is {found} on the worker {address}, and {__version__} here. "
                    "Install one version everywhere."
                )
        self._last_seen, self._unanswered = {*self.workers}, 0
        if not self.hosts:
            raise HostError("The scheduler has no worker that answers. Start one: dask worker.")

    async def _identify(self, addresses: list[str]) -> list[tuple[str, object]]:
        """Each by itself, so that a hung worker holds up no other."""

        async def ask(address: str) -> object:
            answer = self.client.run(worker.identify, workers=[address])
            return (await asyncio.wait_for(answer, _ANSWER_SECONDS))[address]

        answers = await asyncio.gather(*map(ask, addresses), return_exceptions=True)
        return list(zip(addresses, answers, strict=True))

    def run(self, work: Mapping[str, Work], seconds: float) -> Iterator[HostOutcome]:
        """One outcome for each boot id, as they finish. No host's work is ever run elsewhere."""
        pending = {
            boot_id: self.client.submit(
                worker.perform,
                *(pickle.dumps((caller.current(), each)), boot_id, seconds),
                workers=[self.hosts[boot_id].address],
                allow_other_workers=False,
                pure=False,
            )
            for boot_id, each in work.items()
        }
        deadline = time.monotonic() + seconds + _GRACE_SECONDS
        while pending:
            alive, is_late = self._alive(), time.monotonic() > deadline
            for boot_id, future in list(pending.items()):
                if future.done():
                    outcome = self._collect(boot_id, future)
                elif self.hosts[boot_id].address not in alive:
                    outcome = HostOutcome(boot_id, "its worker died or left the cluster")
                elif is_late:
                    outcome = HostOutcome(
                        boot_id, f"its worker did not answer within {seconds:g} s"
                    )
                else:
                    continue
                pending.pop(boot_id).release()
                yield outcome
            time.sleep(_POLL_SECONDS if pending else 0)

    def _alive(self) -> set[str]:
        """One slow or failed answer from the scheduler says nothing of its workers."""
        try:
            self._last_seen = {*self.client.nthreads(callback_timeout=_ANSWER_SECONDS)}
            self._unanswered = 0
        except Exception:  # Dask has no one error for a scheduler that has gone
            self._unanswered += 1
        return self._last_seen if self._unanswered < _MOST_UNANSWERED else set()

    def _collect(self, boot_id: str, future: Any) -> HostOutcome:
        try:
            outcome: HostOutcome = future.result(timeout=4 * _ANSWER_SECONDS)
        except Exception as error:  # whatever one worker raises costs only its host
            return HostOutcome(boot_id, f"{type(error).__name__}: {error}")
        if outcome.boot_id != boot_id:
            return HostOutcome(
                boot_id, f"the answer came from another host, {quoted(outcome.boot_id)}"
            )
        return outcome

    def map(self, function: Callable[[Any], T], items: Sequence[object]) -> Iterator[T]:
        """In order. This work may run anywhere, so Dask repeats what a dead worker had."""
        work = partial(_as_caller, caller.current(), function)
        futures = deque(self.client.map(work, items, workers=self.workers, pure=False))
        while futures:
            try:
                result = futures[0].result(timeout=_ANSWER_SECONDS)
            except asyncio.TimeoutError:
                if not self._alive() & {*self.workers}:
                    raise HostError("Every worker has left the cluster. Start one.") from None
            except Exception as error:
                raise HostError(f"The cluster failed: {type(error).__name__}: {error}") from None
            else:
                futures.popleft()
                yield result
