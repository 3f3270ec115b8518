"""One validated request. The command line, Python and a fleet's workers all run the same one."""

from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from extractors.base import documents
from extractors.base.caller import Progress, silent

Outcome = TypeVar("Outcome")
SomeJob = TypeVar("SomeJob", bound="Job[Any]")


class Job(documents.Model, Generic[Outcome]):
    kind: ClassVar[str]

    @classmethod
    def checked(cls: type[SomeJob], **arguments: Any) -> SomeJob:
        """Raises InputError, naming the argument that is wrong. None means the default."""
        given = {name: value for name, value in arguments.items() if value is not None}
        return documents.from_arguments(cls, **given)

    def changed(self, *names: str) -> dict[str, bool]:
        """For each of these arguments, whether it has another value than its default."""
        fields = type(self).model_fields
        return {name: getattr(self, name) != fields[name].default for name in names}

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> Outcome:
        """Measures this host, and stores the run in `output` or under ./runs."""
        raise NotImplementedError
