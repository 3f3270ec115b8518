"""perfprint list"""

from typing import Annotated, Any

import typer

from extractors.base.errors import InputError, choices, quoted
from extractors.cli import common

_SECTIONS = ("fingerprints", "sweeps", "kernels", "gpu_kernels", "features")


def list_builtins(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help=f"{', '.join(_SECTIONS)}, or one fingerprint."),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """List the built-in fingerprints, sweeps, kernels and features."""
    from extractors.base import documents
    from extractors.report import listing

    found: dict[str, Any] = listing.contents()
    by_name = {each["name"]: each for each in found["fingerprints"]}
    if name and name not in (*_SECTIONS, *by_name):
        raise InputError(f"There is no {quoted(name)}. {choices(name, [*_SECTIONS, *by_name])}")
    if as_json:
        chosen = by_name.get(name) or {key: found[key] for key in found if name in (None, key)}
        common.print_json({"format": documents.FORMAT} | chosen)
    elif name and name in by_name:
        listing.show_one(name)
    else:
        for section in [name] if name else _SECTIONS[:3]:
            listing.SECTIONS[section](found[section])
