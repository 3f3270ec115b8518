"""perfprint list"""

from typing import Annotated

from extractors.base.options import Positional
from extractors.cli.common import Flags


class ListFlags(Flags):
    name: Annotated[
        str | None,
        Positional(
            "fingerprints, sweeps, kernels, gpu_kernels, features, or one fingerprint.",
            "NAME",
        ),
    ] = None


def main(options: ListFlags) -> None:
    from extractors.report import listing

    options.show(lambda: listing.to_dict(options.name), lambda: listing.sections(options.name))
