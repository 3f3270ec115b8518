"""YAML that users write: parsed within limits, checked by a model, faults named by line.

Scalars stay text until the model converts them, so YAML 1.1's surprises (`no` is false, `010` is
eight, `1e3` is text) cannot change a value.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from extractors.base import files, units
from extractors.base.caller import argument
from extractors.base.errors import InputError, choices, quoted, sentence
from extractors.base.reasons import Reason

# Far past any file that a person writes, and small enough that a hostile one cannot fill memory.
MAX_BYTES = 16 << 20
MAX_DEPTH = 24
MAX_NODES = 1_000_000
_CHARACTERS_A_NODE = 32  # so that aliases of a long text count for what they expand to
FORMAT = 1
_FENCED = re.compile(r"(\s*)```[\w ]*(\r?\n.*\n)[ \t]*```\s*", re.S)
_SINGLE = (str, bytes, dict, BaseModel)

Location = tuple[str | int, ...]
ModelType = TypeVar("ModelType", bound=BaseModel)

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _represent_text(dumper: Any, text: str) -> Any:
    """YAML cannot hold the bytes of a name that is not UTF-8, so they are spelt out."""
    return dumper.represent_str(text.encode(errors="backslashreplace").decode())


_DUMPER: Any = type("Dumper", (getattr(yaml, "CSafeDumper", yaml.SafeDumper),), {})
_DUMPER.add_representer(str, _represent_text)
for _kind in (yaml.representer.SafeRepresenter, yaml.representer.Representer, _DUMPER):
    _kind.add_representer(Reason, _represent_text)


class Stored(BaseModel):
    """A model that perfprint writes itself. Its validator is built only when it is first needed."""

    model_config = ConfigDict(defer_build=True)


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Written(Model):
    """A model that people write. Keys have any letter case, and one with no value is absent."""

    synonyms: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_usual_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in lower_keys(data).items() if value is not None}
        usual = {cls.synonyms.get(key, key): value for key, value in given.items()}
        if len(usual) < len(given):
            twin = next(key for key in given if key in cls.synonyms)
            raise ValueError(f"{twin} and {cls.synonyms[twin]} mean the same. Keep one")
        return usual


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def snake_case(name: str) -> str:
    """`LLC MPKI` and `llc-mpki` both stand for `llc_mpki`."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return (
        list(value) if isinstance(value, Iterable) and not isinstance(value, _SINGLE) else [value]
    )


def size(value: Any) -> Any:
    return int(units.parse_number(value)) if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    return units.parse_seconds(value) if isinstance(value, str) else value


def number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{quoted(text)} may have a decimal or a thousands comma. Write a point")
    if re.fullmatch(r"-?\d+,\d+\s*%?", text):
        text = text.replace(",", ".")
    if re.fullmatch(r"-?\d*\.?\d+\s*%", text):
        return float(text[:-1]) / 100
    return text


def _readable_format(number: int) -> int:
    if not 1 <= number <= FORMAT:
        raise ValueError(f"this perfprint reads format {FORMAT}, not {number}. Upgrade perfprint")
    return number


Number = Annotated[float, BeforeValidator(number)]
Positive = Annotated[Number, Field(gt=0)]
Size = Annotated[int, BeforeValidator(size)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]
Texts = Annotated[list[str], BeforeValidator(listed)]
# Text that stays a Reason if it is one.
Sentence = Annotated[str, WrapValidator(lambda v, check: v if isinstance(v, Reason) else check(v))]
FormatNumber = Annotated[int, AfterValidator(_readable_format)]


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def where(self, location: Location) -> str:
        """`file:line` of the deepest part of the location that is in the file."""
        deepest: Location = ()
        for key in location:
            if (*deepest, key) in self.lines:
                deepest = (*deepest, key)
        return f"{self.name}:{self.lines.get(deepest, 1)}" if self.lines else self.name

    def validate(self, model: type[ModelType]) -> ModelType:
        try:
            return model.model_validate(self.data)
        except ValidationError as failure:
            location, cause = _explained(failure, model)
        raise self.refusal(location, cause)

    def refusal(self, location: Location, cause: object) -> InputError:
        if isinstance(cause, ValidationError):
            cause = _explained(cause, Model)[1]
        key = ".".join(str(part) for part in location if part != "[key]")
        return InputError(sentence(f"{self.where(location)}: {key + ': ' if key else ''}{cause}"))


@contextmanager
def fault_at(key: str) -> Iterator[None]:
    """Inside a validator of a mapping: a ValueError is reported at the line of this key."""
    try:
        yield
    except ValueError as error:
        fault: Any = {"type": "value_error", "loc": (key,), "input": key, "ctx": {"error": error}}
        raise ValidationError.from_exception_data(key, [fault]) from None


def seconds(name: str, given: float | str) -> float:
    """An argument that is a time."""
    try:
        return float(_seconds(given))
    except ValueError as error:
        raise InputError(f"{argument(name)}: {error}.") from None


def from_arguments(model: type[ModelType], **arguments: Any) -> ModelType:
    """Validates a function's arguments as a model. A fault is named by its argument."""
    try:
        return model.model_validate(arguments)
    except ValidationError as failure:
        location, cause = _explained(failure, model)
    raise InputError(f"{argument(str(location[0]))}: {cause}" if location else cause)


def _explained(failure: ValidationError, model: type[BaseModel]) -> tuple[Location, str]:
    # A misspelt key also makes a required one absent; the misspelling is the cause.
    fault = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    location, given = fault["loc"], quoted(fault["input"])
    match fault["type"]:
        case "extra_forbidden":
            known = keys_of(_model_at(model, location[:-1]))
            return location, f"unknown key. {choices(str(location[-1]), known)}"
        case "missing":
            return location, "this key is required. Add it."
        case "value_error":
            return location, sentence(fault["msg"].removeprefix("Value error, "))
        case "model_type" | "dict_type":
            return location, f"expected `key: value` lines, found {given}."
    expected = fault["msg"].split(", unable")[0].replace("Input should be", "expected")
    return location, f"{expected}, found {given}."


def keys_of(model: type[BaseModel]) -> list[str]:
    fields = [name for name, info in model.model_fields.items() if not info.exclude]
    return [*fields, *getattr(model, "synonyms", ())]


def _model_at(model: type[BaseModel], location: Location) -> type[BaseModel]:
    for key in location:
        if described := model.model_fields.get(str(key)):
            model = next(_models_in([described.annotation]), model)
    return model


def _models_in(annotations: Sequence[Any]) -> Iterator[type[BaseModel]]:
    for annotation in annotations:
        if parts := get_args(annotation):
            yield from _models_in(parts)
        elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation


def read(path: Path) -> Document:
    return parse(files.read_text(path, MAX_BYTES), str(path))


def parse(text: str, name: str) -> Document:
    builder = _Builder(Document(name))
    if fenced := _FENCED.fullmatch(text):  # pasted from Markdown. Lines keep their numbers
        text = fenced[1] + fenced[2]
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = _yaml_remedy(text.split("\n")[max(0, line - 2) : line])
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem}. {remedy}") from None
    except yaml.YAMLError:
        raise InputError(f"{name}: holds characters that are not text. Save it as UTF-8.") from None
    if builder.document.data is None:
        raise InputError(f"{name}: the file is empty.")
    return builder.document


def _yaml_remedy(lines: list[str]) -> str:
    if any(line.lstrip().startswith("```") for line in lines):
        return "There is a Markdown fence here. Keep only the lines inside it."
    # These look like plain spaces in an editor.
    for character, name in (("\t", "a tab"), ("\xa0", "a no-break space")):
        if any(character in line for line in lines):
            return f"There is {name} on this line or the one before. Type plain spaces instead."
    return "Check the brackets and quotes, and indent with spaces."


def dump(data: object) -> str:
    return yaml.dump(
        data,
        Dumper=_DUMPER,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=200,
    )


def to_json(model: BaseModel, indent: int | None = 1, **options: Any) -> str:
    """A model as JSON. Unlike pydantic's own, it can hold a file name that is not UTF-8."""
    return json.dumps(model.model_dump(mode="json", by_alias=True, **options), indent=indent) + "\n"


def lower_keys(data: Any) -> Any:
    """Puts a mapping's keys in lower case, since people capitalise them as they please."""
    if not isinstance(data, dict):
        return data
    lowered = {str(key).strip().lower(): value for key, value in data.items()}
    if len(lowered) < len(data):
        raise ValueError("two keys differ only in letter case. Remove one")
    return lowered


@dataclass
class _Open:
    container: dict[str, Any] | list[Any]
    location: Location
    anchor: str | None
    nodes_before: int
    key: str | None = None


class _Builder:
    """Builds from parser events with no recursion, so that limits apply before any harm."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0
        self._line = 1

    def take(self, event: Any) -> None:
        self._line = event.start_mark.line + 1
        if getattr(event, "tag", None) not in (None, "!", "tag:yaml.org,2002:str"):
            raise self._refuse(f"the tag {quoted(event.tag)} is not allowed. Write a plain value")
        if isinstance(event, yaml.ScalarEvent):
            empty = not event.style and event.value in ("", "~", "null")
            weight = 1 + len(event.value) // _CHARACTERS_A_NODE
            self._place(None if empty else event.value, weight)
            if event.anchor:
                self._anchors[event.anchor] = (event.value, weight)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(f"*{event.anchor} names no finished anchor. Quote the value")
            self._place(*self._anchors[event.anchor])
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) == MAX_DEPTH:
                raise self._refuse(f"nested deeper than the limit of {MAX_DEPTH} levels")
            container: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(
                _Open(container, self._place(container, 1), event.anchor, self._nodes)
            )
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close(self._open.pop())

    def _close(self, done: _Open) -> None:
        if isinstance(done.container, dict) and isinstance(done.container.get("<<"), dict):
            done.container.update(done.container.pop("<<") | done.container)
        if done.anchor:
            self._anchors[done.anchor] = (done.container, self._nodes - done.nodes_before + 1)

    def _place(self, value: Any, nodes: int) -> Location:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise self._refuse(f"more than the limit of {MAX_NODES:,} values, counting aliases")
        if not self._open:
            if value is not None and self.document.data is not None:
                raise self._refuse("a second YAML document starts here. Keep one to a file")
            self.document.data = self.document.data or value
            self.document.lines.setdefault((), self._line)
            return ()
        parent = self._open[-1]
        location: Location
        if isinstance(parent.container, list):
            location = (*parent.location, len(parent.container))
            parent.container.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                raise self._refuse("a key must be plain text")
            if value in parent.container:
                raise self._refuse(f"{quoted(value)} is given twice. Remove one")
            parent.key = value
            location = (*parent.location, value.lower())
        else:
            parent.container[parent.key] = value
            location, parent.key = (*parent.location, parent.key.lower()), None
        self.document.lines.setdefault(location, self._line)
        return location

    def _refuse(self, cause: str) -> InputError:
        return InputError(f"{self.document.name}:{self._line}: {cause}.")
