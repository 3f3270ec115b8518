"""The options of `extract`, and those of any job that reads traces."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from extractors.base import documents
from extractors.base.options import OneOf, Option, OptionModel, Positional
from extractors.model.settings import Scheduler

# Paths, built-in names or results. analysis/inputs.py checks them as it loads them.
Inputs = Any
# A text stays one, since a bare number may count samples, and one with a unit may not.
Time = Annotated[float, Field(allow_inf_nan=True)] | str

Against = Annotated[
    Inputs,
    Option(
        "A run, fingerprint, trace, folder of those, or built-in name.",
        "REF",
        "built-ins",
        collect=list,
    ),
]
Cpu = Annotated[
    str | None, Option("The CPU of a trace: intel, amd, arm, or a model as in zen4.", "MODEL")
]
Cores = Annotated[float | None, Option("Busy logical CPUs, where a trace does not give them.")]
Steady = Annotated[bool, Option("Leave out a trace's warm-up and idle.")]
Jobs = Annotated[int | None, Field(ge=1), Option("Processes that read.", default="every CPU")]


class IntervalOptions(OptionModel):
    traces: Annotated[
        Inputs,
        Positional("Recordings or folders; - is standard input.", "TRACE", collect=list),
    ]
    start: Annotated[Time, Option("Leave out what is before, as in 30s.", "TIME")] = 0
    end: Annotated[Time, Option("Leave out what is after.", "TIME")] = math.inf
    steady: Steady = False
    cpu: Cpu = None


class ExtractOptions(IntervalOptions):
    by: Annotated[
        str | None,
        BeforeValidator(documents.lower),
        Option("Split by socket, cpu, cgroup, gpu, run, region, kernel, ...", "SCOPE"),
    ] = None
    group_by: Annotated[
        str,
        OneOf("grouping", "cpu", "folder"),
        Option("Group hosts by CPU model, or by their folder's name."),
    ] = "cpu"
    cores: Cores = None
    jobs: Jobs = 1
    scheduler: Scheduler = None
