"""perfprint list"""

from typing import Annotated

from extractors.base.options import Option
from extractors.cli.common import Flags, print_json


class ListFlags(Flags):
    name: Annotated[
        str | None,
        Option(
            "fingerprints, sweeps, kernels, gpu_kernels, features, or one fingerprint.",
            "NAME",
            is_positional=True,
        ),
    ] = None


def main(options: ListFlags) -> None:
    from extractors.report import listing, terminal

    if options.as_json:
        print_json(listing.to_dict(options.name))
    else:
        terminal.show(listing.sections(options.name))
