"""Option models. A field is written once, and becomes both a flag and an argument in Python.

A module of option models must import without numpy, so that --help is quick.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BeforeValidator, GetCoreSchemaHandler
from typing_extensions import Self

from extractors.base import documents
from extractors.base.errors import choices, quoted


@dataclass(frozen=True)
class Option:
    """Marks a field as one that users set, as in `Annotated[int, Option("The GPU.")]`."""

    help: str  # in which `name` is another option
    metavar: str = ""
    default: str = ""  # in words, where the value itself says little
    collect: Callable[[list[str]], object] | None = None  # makes the value of a flag that repeats


class Positional(Option):
    """An option that has no flag on the command line."""


class OneOf:
    """Marks a text as a name from a list, in any letter case."""

    def __init__(self, noun: str, *names: str) -> None:
        self.noun, self.names = noun, names

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return BeforeValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def _check(self, given: object) -> object:
        if given is not None and documents.lower(given) not in self.names:
            remedy = choices(str(given), self.names)
            raise ValueError(f"there is no {self.noun} {quoted(given)}. {remedy}")
        return documents.lower(given)


class OptionModel(documents.Model):
    not_offered: ClassVar[tuple[str, ...]] = ()  # inherited options that this job has no use for

    @classmethod
    def offered(cls) -> dict[str, Option]:
        """The options by name: its own, and then those that it inherits."""
        names = (name for owner in cls.__mro__ for name in inspect.get_annotations(owner))
        return {
            name: mark
            for name in names
            if name in cls.model_fields and name not in cls.not_offered
            for mark in cls.model_fields[name].metadata
            if isinstance(mark, Option)
        }

    @classmethod
    def checked(cls, **arguments: Any) -> Self:
        """Raises InputError, naming the argument that is wrong. None means the default."""
        given = {name: value for name, value in arguments.items() if value is not None}
        return documents.from_arguments(cls, **given)

    def changed(self, *names: str) -> dict[str, bool]:
        """For each of these options, whether it has another value than its default."""
        fields = type(self).model_fields
        return {name: getattr(self, name) != fields[name].default for name in names}

    def values_for(self, model: type["OptionModel"]) -> dict[str, Any]:
        """The values of the fields that it inherits from `model`."""
        return {name: getattr(self, name) for name in model.model_fields}


def pairs(texts: Iterable[str]) -> dict[str, str]:
    """Collects a flag that is repeated as KEY=VALUE."""
    values: dict[str, str] = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if key in values:
            raise ValueError(f"{quoted(key)} is given twice. Keep one")
        values[key] = value
    return values
