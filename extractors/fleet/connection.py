"""Chooses the transport for an address."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from extractors.fleet import dask_cluster
from extractors.fleet.transport import Transport

# By the address's scheme. Dask also gets every other address, since it has more schemes.
TRANSPORTS: dict[str, Callable[[str], AbstractContextManager[Transport]]] = {
    "tcp": dask_cluster.connect,
}


def connect(address: str) -> AbstractContextManager[Transport]:
    """Raises HostError unless some host answers."""
    return TRANSPORTS.get(address.partition("://")[0], dask_cluster.connect)(address)
