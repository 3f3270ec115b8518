"""perfprint's public API: the same objects as `extractors`, under the product's name."""

from typing import TYPE_CHECKING

from extractors import (  # noqa: F401
    HostError,
    InputError,
    PartialResultError,
    PerfprintError,
    __all__,
    __dir__,
    __getattr__,
    __version__,
)

if TYPE_CHECKING:
    from extractors import *  # noqa: F403
