"""A measurement that is ready to run. As JSON, it can be stored or sent to another host."""

from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from extractors.base.caller import Progress, silent
from extractors.base.options import OptionModel

Outcome = TypeVar("Outcome")


class Job(OptionModel, Generic[Outcome]):
    kind: ClassVar[str]

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Outcome:
        """Measures this host, and stores the run in `output` or under ./runs."""
        raise NotImplementedError
