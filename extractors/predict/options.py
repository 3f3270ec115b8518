"""The options of `predict` and `host`."""

from typing import Annotated, Any

from extractors.analysis.options import Cpu, Inputs, Steady
from extractors.base.options import Option, OptionModel, Positional, pairs

_A_HOST = "A sweep's run folder, a host file, or the output of a tool such as MLC or STREAM."


class PredictOptions(OptionModel):
    workload: Annotated[
        Inputs,
        Positional("A recording, fingerprint, trace or built-in name.", "WORKLOAD"),
    ]
    hosts: Annotated[
        Inputs,
        Option(
            f"{_A_HOST} A folder of those gives them all. The first is the baseline.",
            "HOST",
            collect=list,
        ),
    ]
    what_if: Annotated[
        dict[str, Any],
        Option(
            "Change the first host: llc, l2, dram_latency, dram_bandwidth, clock or cores, "
            "by a factor (4x) or to a value (96MiB); pages=huge|small; neighbour=stream.",
            "KEY=VALUE",
            collect=pairs,
        ),
    ] = {}
    copies: Annotated[int | None, Option("Run this many copies on each host.")] = None
    cpu: Cpu = None
    steady: Steady = False


class HostOptions(OptionModel):
    sources: Annotated[
        Inputs,
        Positional(f"{_A_HOST} All describe one host.", "SOURCE", collect=list),
    ] = ()
    figures: Annotated[
        dict[str, Any], Option("As in price_per_hour=1.2.", "FIGURE=VALUE", collect=pairs)
    ] = {}
