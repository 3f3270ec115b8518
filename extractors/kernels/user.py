"""A user's own kernel: FILE.c, the headers that it includes, and its knobs in FILE.yaml."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from extractors.base import documents, files, units
from extractors.base.documents import Seconds, Texts, Written
from extractors.base.errors import InputError, abridged, quoted
from extractors.kernels import registry
from extractors.kernels.knobs import Knob
from extractors.kernels.model import Buffer, Code, KernelModel, NotModelledError
from extractors.kernels.values import MAX_KNOBS, Domain, Entries, Name, Range
from extractors.model.fingerprint import Params, Value

MAX_FILES, MAX_BYTES = 64, 1 << 20
_RESERVED = re.compile(r"kernel|seed|iterations|min_ns|warm_\w+")  # keys of the harness's requests
_INCLUDE = re.compile(r'^[ \t]*#\s*include\s*"([^"\n\0]+)"', re.M)
_SET_UP_BYTES_A_SECOND = 50e6  # far slower than any sound kernel fills its buffers

Limit = Annotated[float, BeforeValidator(lambda given: units.parse_number(str(given)))]
Reuse = Annotated[Literal["cyclic", "random", "unknown"], BeforeValidator(documents.lower)]


def _inside_its_folder(path: str) -> str:
    if Path(path).is_absolute() or ".." in Path(path).parts or "\0" in path:
        raise ValueError(f"{quoted(path)} lies outside the kernel's folder")
    return path


RelativePath = Annotated[str, AfterValidator(_inside_its_folder)]


class UserKernel(KernelModel):
    """A user's kernel with its files, so that a run can be resumed, replayed or sent away."""

    name: RelativePath
    files: dict[RelativePath, str]  # the C file is first
    folder: str
    reuse: Reuse
    timeout: float
    values: dict[str, Domain]  # what is swept or searched, where no other values are given
    where: list[str]
    origins: dict[str, str]  # where each knob, and `where`, was written

    def announcement(self, stored_in: Path | None) -> str:
        """What to say before it runs from a folder, which may be someone else's."""
        names = abridged(self.files)
        return f"Compiling and running the C code that is stored in {stored_in}: {names}."

    def code(self, params: Params) -> Code:
        digest = hashlib.sha256(repr((self.name, self.files)).encode()).hexdigest()[:16]
        return Code(f"user_{digest}", tuple(self.files.items()), self.folder)

    def arguments(self, params: Params) -> Mapping[str, Value]:
        return {"kernel": self.code(params).name, **params}

    def time_limit(self, params: Params) -> float | None:
        return self.timeout + self.footprint(params) / _SET_UP_BYTES_A_SECOND

    def uses_vectors(self, params: Params) -> bool:
        return any(re.search(r"simd\.h|AVX512|_mm512", text) for text in self.files.values())

    def is_random(self, params: Params) -> bool:
        return self.reuse != "cyclic"  # where it is unknown, this warms for longest

    def reuse_distances(
        self, params: Params, read: Buffer, written: Buffer, held: float
    ) -> list[float]:
        used = [buffer for buffer in (read, written) if buffer.lines]
        if self.reuse == "unknown" or not used or not all(buffer.bytes for buffer in used):
            raise NotModelledError("an estimate needs the kernel's lines, footprints and `reuse`")
        return super().reuse_distances(params, read, written, held)


class _DeclaredKnob(Domain):
    """A knob in a user's file: the values to try, and its type, limits and help."""

    type: Literal["size", "count", "flag", "integer", "real", "categorical", "log", ""] = ""  # type: ignore[assignment]
    help: str = ""
    words: Entries = []
    least: Limit | None = None
    most: Limit | None = None
    multiple: Annotated[int, Field(ge=1)] | None = None
    split: bool | None = None

    @model_validator(mode="after")
    def _has_values(self) -> "_DeclaredKnob":
        return self  # a default is enough

    def domain(self) -> Domain | None:
        if not self.values and self.low is None and self.high is None:
            return None
        kind = self.type if self.type in ("integer", "real", "log") else ""
        shared = self.model_dump(include={*Domain.model_fields} - {"default"})
        return Domain.model_validate(shared | {"type": kind})

    def knob(self, common: Knob | None) -> Knob:
        entries = domain.entries() if (domain := self.domain()) else []
        texts = [t for e in entries for t in ((e.low, e.high) if isinstance(e, Range) else [e])]
        given = self.model_dump(include={"help", "least", "most", "multiple", "split"})
        given = {key: value for key, value in given.items() if value not in (None, "")}
        defaults = [self.default] if self.default is not None else [*texts, *self.words]
        given |= {"default": str(defaults[0])} if defaults else {}
        if common:
            return Knob.model_validate(common.model_dump() | given)
        if not defaults:
            raise ValueError("give it values, or a default")
        words = [str(word) for word in self.words]
        texts = [text for text in (*texts, given["default"]) if text not in words]
        steps = [entry.step for entry in entries if isinstance(entry, Range) and entry.step]
        kind = {"integer": "count", "categorical": ""}.get(self.type, self.type)
        kind = _type_of([*texts, *steps]) if self.type in ("", "log", "categorical") else kind
        words += [] if kind else dict.fromkeys(texts)
        if odd := [word for word in words if not re.fullmatch(r"[\w.+-]+", word, re.A)]:
            raise ValueError(f"{quoted(odd[0])} is neither a number nor one word. Give its `type`")
        return Knob.model_validate({"help": "", "type": kind, "words": words} | given)


def _type_of(texts: list[str]) -> str:
    """The type of knob that takes all of these. Empty for a choice among words."""
    patterns = {
        "flag": "yes|no|true|false|on|off",
        "count": r"-?\d+",
        "real": r"-?\d*[.,]?\d+(e[+-]?\d+)?",
        "size": r"[\d.,]+\s*([kmgt]i?b?|b)?|.*\b(l[123]|llc|dram)\b.*",
    }
    for kind, pattern in patterns.items():
        if texts and all(re.fullmatch(pattern, text, re.I) for text in texts):
            return kind
    return ""


class _KernelFile(Written):
    synonyms = {"constraints": "where"}

    description: str = ""
    knobs: Annotated[
        dict[Name, _DeclaredKnob],
        BeforeValidator(documents.lower_keys),
        Field(max_length=MAX_KNOBS),
    ] = {}
    where: Texts = []
    reuse: Reuse = "unknown"
    dependent: bool = False
    timeout: Annotated[Seconds, Field(gt=0, le=1e6)] = 20


def is_source(name: str) -> bool:
    return name.strip().lower().endswith(".c")


def source_beside(document: documents.Document) -> Path | None:
    """The C file, if the document is its knobs rather than a sweep or a space of its own."""
    keys = {*map(str.lower, document.data)} if isinstance(document.data, dict) else set()
    source = Path(document.name).with_suffix(".c")
    return source if source.is_file() and not keys & {"kernel", "sweeps"} else None


def read(path: Path) -> UserKernel:
    """Reads a C file and the YAML file beside it. With none, it has the common knobs alone."""
    texts = _with_headers(path)
    beside = [*filter(Path.exists, map(path.with_suffix, (".yaml", ".yml")))][:1]
    document = documents.read(*beside) if beside else documents.Document("", {})
    written, common = document.validate(_KernelFile), registry.common_knobs()
    knobs = dict(common)
    if written.knobs and "size" not in written.knobs:
        del knobs["size"]
    values: dict[str, Domain] = {}
    for name, declared in written.knobs.items():
        try:
            if _RESERVED.fullmatch(name):
                raise ValueError("the harness uses this name. Rename the knob")
            knobs[name] = declared.knob(common.get(name))
            values |= {name: domain} if (domain := declared.domain()) else {}
        except ValueError as error:
            raise document.refusal(("knobs", name), error) from None
    texts |= {file.absolute(): files.read_text(file, MAX_BYTES) for file in beside}
    texts = {Path(os.path.normpath(file)): text for file, text in texts.items()}
    folder = Path(os.path.commonpath([file.parent for file in texts]))
    is_taken = path.stem.lower() in registry.kernels() | registry.kernels("gpu")
    return UserKernel(
        name=path.name if is_taken else path.stem,
        knobs=knobs,
        values=values,
        origins={name: document.where(("knobs", name)) for name in written.knobs}
        | {"where": document.where(("where", "constraints"))},
        files={str(file.relative_to(folder)): text for file, text in texts.items()},
        folder=str(folder),
        **written.model_dump(exclude={"knobs"}),
    )


def _with_headers(path: Path) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    pending = [path.absolute()]
    while pending:
        source = Path(os.path.normpath(pending.pop()))
        if source not in texts:
            texts[source] = files.read_text(source, MAX_BYTES)
            named = (source.parent / name for name in _INCLUDE.findall(texts[source]))
            pending += filter(os.path.isfile, named)
        if len(texts) > MAX_FILES:
            limit = f"the limit of {MAX_FILES} files of its own"
            raise InputError(f"{path}: includes more than {limit}.")
    return texts
