"""The options of `report`."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from extractors.analysis.options import Against, Inputs
from extractors.base.documents import Texts
from extractors.base.options import OneOf, Option, OptionModel, Positional, pairs
from extractors.match.options import THRESHOLD


def _share(given: Any) -> float:
    text = str(given).strip().replace(",", ".")
    with suppress(ValueError):
        if 0 <= (share := float(text.rstrip("%")) / (100 if "%" in text else 1)) < 1:
            return share
    raise ValueError("write it as 5% or 0.05")


Direction = Annotated[Literal["higher", "lower"], OneOf("direction", "higher", "lower")]


class ReportOptions(OptionModel):
    runs: Annotated[
        Inputs,
        Positional("Runs, traces or fingerprints. The first is the baseline.", "RUN", collect=list),
    ]
    against: Against = ()
    kernel: Annotated[str, Option("Only this kernel's points or launches.", "NAME")] = ""
    scope: Annotated[str, Option("Only this socket, CPU, cgroup or run, as in S0.", "NAME")] = ""
    per: Annotated[
        str,
        OneOf("unit", "second", "cycle", "ki"),
        Option("Show raw counts per second, cycle or 1,000 instructions."),
    ] = "second"
    threshold: Annotated[
        float,
        BeforeValidator(_share),
        Option("Smaller changes are taken for noise.", "SHARE", f"{THRESHOLD:.0%}"),
    ] = THRESHOLD
    features: Annotated[
        Texts, Option("Compare the runs only on these.", "NAME,...", collect=list)
    ] = []
    worse: Annotated[
        dict[str, Direction],
        Option("Which way is a regression.", "FEATURE=higher|lower", collect=pairs),
    ] = {}
