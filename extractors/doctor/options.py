"""The options of `doctor`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from extractors.base.options import Option
from extractors.model.settings import Overwrite, Settings


class DoctorOptions(Settings):
    not_offered = ("extra_passes", "device", "gpu")

    validates: Annotated[
        bool,
        Field(alias="validate"),  # which is also a method of pydantic's
        Option("Check each counter against a known answer."),
    ] = False
    output: Annotated[
        Path | None, Option("Write the evidence, with no host name in it.", "FILE")
    ] = None
    overwrite: Overwrite = False
