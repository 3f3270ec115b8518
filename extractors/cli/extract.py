"""perfprint extract"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common


def extract(
    trace: Annotated[str, typer.Argument(help="A recording, or - for standard input.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.yaml", help="Save it.")
    ] = None,
    cores: common.Cores = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Reduce counter traces to a fingerprint."""
    from extractors import api
    from extractors.report import fingerprints, terminal

    common.check_outputs(force, output)
    fingerprint = api.extract(trace, cores=cores)
    if output:
        fingerprint.save(output, force)
    if as_json:
        common.print_json(fingerprint.to_dict())
    else:
        fingerprints.show_fingerprint(fingerprint)
    terminal.warn(fingerprint.warnings)
