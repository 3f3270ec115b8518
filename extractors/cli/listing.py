"""perfprint list"""

from typing import Annotated

import typer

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
    from extractors.report import listing, terminal

    if as_json:
        common.print_json(listing.to_dict(name))
    else:
        terminal.show(listing.sections(name))
