"""The options of `graph`."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from extractors.base.errors import quoted
from extractors.base.options import Option, OptionModel, Positional
from extractors.model.settings import Overwrite

_MAX_EXTENT = 2**31 - 1


def _is_an_extent(given: object) -> object:
    if not (re.fullmatch(r"[0-9]{1,10}", str(given)) and 1 <= int(str(given)) <= _MAX_EXTENT):
        raise ValueError(f"expected a whole number from 1 to {_MAX_EXTENT}, found {quoted(given)}")
    return given


def _collect_extents(texts: list[str]) -> dict[str, str]:
    extents = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if name in extents:
            raise ValueError(f"the extent of {quoted(text)} is given twice. Keep one")
        extents[name] = value
    return extents


def _by_name(given: object) -> object:
    """A number alone is for every dynamic extent, which has the empty name."""
    return {"": given} if isinstance(given, int) else given


def _folder_of(given: object) -> object:
    """A run stands for its folder."""
    return getattr(given, "path", given)


class GraphOptions(OptionModel):
    module: Annotated[Path, Positional("StableHLO, as JAX's as_text() gives it.", "MODULE.mlir")]
    host: Annotated[
        Path, BeforeValidator(_folder_of), Option("A sweep that measured the peaks.", "DIR")
    ]
    output: Annotated[
        Path | None, Option("For Model Explorer, with FILE.time.json.", "FILE.json")
    ] = None
    extents: Annotated[
        dict[str, Annotated[int, BeforeValidator(_is_an_extent)]],
        BeforeValidator(_by_name),
        Option("Inputs' dynamic extents: all, or x.0.", "[NAME=]N", collect=_collect_extents),
    ] = {}
    measure: Annotated[bool, Option("Time each distinct matrix product here.")] = False
    fingerprint: Annotated[Path | None, Option("Save the totals, for match.", "FILE.yaml")] = None
    overwrite: Overwrite = False
