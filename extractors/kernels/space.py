"""The knobs that a search may turn, as a user describes them."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PrivateAttr

from extractors.base import documents
from extractors.base.caller import argument
from extractors.base.documents import FormatNumber, Seconds, Texts, Written
from extractors.base.errors import InputError, choices, quoted
from extractors.base.paths import shipped
from extractors.kernels import config, user
from extractors.kernels.config import KernelChoice
from extractors.kernels.user import UserKernel
from extractors.kernels.values import MAX_KNOBS, Domain, Name
from extractors.model.fingerprint import DeviceKind

Words = Annotated[list[str], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)]


class Space(Written):
    synonyms = {"where": "constraints"}

    format: FormatNumber = documents.FORMAT
    description: str = ""
    kernel: str = ""  # in place of a command
    user_kernel: UserKernel | None = None
    knobs: Annotated[dict[Name, Domain], Field(max_length=MAX_KNOBS)] = {}
    constraints: Texts = []
    build: Words = []
    result: str = ""  # a trace or JSON file that the command writes, or `stdout`
    timeout: Annotated[Seconds, Field(gt=0)] = 600
    # Where the constraints and each knob were written, for messages.
    _origins: dict[str, str] = PrivateAttr(default_factory=dict)

    def origin(self, key: str) -> str:
        return self._origins.get(key.lower(), key)

    def has_knobs_of(self, other: "Space") -> bool:
        """Whether both give the same knobs the same values, however those were spelt."""
        return self._values() == other._values()

    def _values(self) -> list[tuple[str, object]]:
        return [
            (name, knob.values or [str(end).removesuffix(".0") for end in (knob.low, knob.high)])
            for name, knob in self.knobs.items()
        ]


def load(
    source: str | Path | Mapping[str, object] | None,
    kernel: KernelChoice | None = None,
    settings: Mapping[str, object] | None = None,
    device: DeviceKind = "cpu",
    has_command: bool = False,
) -> Space:
    """A file, a built-in name or a file's content. `settings` replace values, or add a knob."""
    if isinstance(source, str | Path) and user.is_source(str(source)):
        return load(None, Path(source), settings, device)
    if source is None or isinstance(source, Mapping):
        document, folder = documents.Document(argument("space"), dict(source or {})), Path()
    else:
        path = _path_of(Path(source))
        document, folder = documents.read(path), path.parent
        if not has_command and (source_file := user.source_beside(document)):
            return load(None, source_file, settings, device)
    space = document.validate(Space)
    space._origins = {name: document.where(("knobs", name)) for name in map(str.lower, space.knobs)}
    space._origins["constraints"] = document.where(("constraints", "where"))
    if kernel or space.kernel:
        origin = argument("kernel") if kernel else document.where(("kernel",))
        model = config.find_kernel(
            kernel or space.kernel, device, origin, Path() if kernel else folder
        )
        space.kernel = model.name
        if isinstance(model, UserKernel):
            if not space.knobs:
                space.knobs = dict(model.values)
                space._origins = model.origins | {"constraints": model.origins["where"]}
            # A knob that the space does not turn keeps its default.
            space.user_kernel = model.model_copy(update={"values": {}})
            space.constraints += model.where
    for name, values in (settings or {}).items():
        _override(space, name, values, document.name)
    if not space.knobs:
        raise InputError(f"{document.name}: the space is empty. Give at least one knob its values.")
    return space


def _path_of(source: Path) -> Path:
    if source.is_file() or source.name != str(source) or source.suffix:
        return source
    if source.name not in (builtin := shipped("spaces")):
        remedy = choices(source.name, builtin)
        raise InputError(f"{quoted(source)} is neither a file nor a built-in space. {remedy}")
    return builtin[source.name]


def _override(space: Space, given: str, values: object, source: str) -> None:
    origin = argument("knobs")
    name = next((name for name in space.knobs if name.lower() == given.lower()), given)
    if name not in space.knobs and not space.kernel:
        raise InputError(
            f"{origin}: {source} has no knob {quoted(name)}. {choices(name, space.knobs)}"
        )
    domain = documents.Document(f"{origin} {name}", values).validate(Domain)
    domain.env = domain.env or (space.knobs[name].env if name in space.knobs else None)
    space.knobs[name], space._origins[name.lower()] = domain, origin
