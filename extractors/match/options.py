"""The options of `match`."""

from typing import Annotated

from extractors.analysis.options import Against, Cores, Cpu, Inputs, Steady
from extractors.base.documents import Texts
from extractors.base.options import Option, OptionModel, Positional

THRESHOLD = 0.05  # a judgement: a smaller change between two runs is taken for noise


class MatchOptions(OptionModel):
    subject: Annotated[
        Inputs,
        Positional(
            "Runs, fingerprints, traces, folders of those, or built-in names.",
            "SUBJECT",
            collect=list,
        ),
    ]
    against: Against = ()
    features: Annotated[Texts, Option("Compare only these.", "NAME,...", collect=list)] = []
    cores: Cores = None
    cpu: Cpu = None
    steady: Steady = False
    phases: Annotated[bool, Option("Match each phase by itself.")] = False
    mix: Annotated[bool, Option("Find the nearest blend of the subjects.")] = False
