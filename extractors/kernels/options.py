"""The option that sets a kernel's knobs."""

from collections.abc import Mapping
from typing import Annotated, Any

from extractors.base.options import Option


def _parse(settings: list[str]) -> dict[str, list[str]]:
    from extractors.kernels.values import parse_settings  # which --help does without

    return parse_settings(settings)


Knobs = Annotated[
    Mapping[str, Any] | None,
    Option("A knob's values, or a range, as in size=4KiB..1GiB.", "KNOB=V1,V2", collect=_parse),
]
