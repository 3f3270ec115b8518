"""What to sweep, from a YAML file, a built-in name, or --kernel and --set."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

from extractors import documents
from extractors.documents import FormatNumber, Model, Number
from extractors.errors import InputError, choices, quoted
from extractors.kernels.einsum.spec import split_specs
from extractors.kernels.registry import DeviceKind, kernel_name, kernels
from extractors.paths import shipped


class Range(Model):
    """Geometric, from `from` up to `to`; with `step`, arithmetic."""

    model_config = ConfigDict(populate_by_name=True, coerce_numbers_to_str=True)

    first: str = Field(alias="from")
    to: str
    factor: Annotated[Number, Field(gt=1)] = 2
    step: str | None = None


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _entry(value: Any) -> Range | str:
    if isinstance(value, dict | Range):
        return Range.model_validate(documents.lower_keys(value))
    if value is None or isinstance(value, list):
        raise ValueError("expected a value, a list of values, or {from: ..., to: ...}")
    found = re.fullmatch(r"(.+?)\.\.(.+?)(?::([x*+]?)(.+))?", str(value))
    if found and "->" not in found[0]:  # an einsum's ellipsis is no range
        pace = {"step" if found[3] == "+" else "factor": found[4]} if found[4] else {}
        return Range.model_validate({"from": found[1], "to": found[2]} | pace)
    return str(value)


Entry = Annotated[Range | str, BeforeValidator(_entry)]
Values = Annotated[list[Entry], BeforeValidator(_listed), Field(min_length=1)]


class Block(Model):
    """Every combination of these knobs' values, for each of these kernels."""

    kernel: Annotated[list[Annotated[str, AfterValidator(kernel_name)]], BeforeValidator(_listed)]
    knobs: Annotated[dict[str, Values], BeforeValidator(documents.lower_keys)] = {}
    where: Annotated[list[str], BeforeValidator(_listed)] = []

    _lower = model_validator(mode="before")(documents.lower_keys)


class SweepConfig(Model):
    format: FormatNumber = documents.FORMAT
    name: str = ""
    description: str = ""
    device: DeviceKind = "cpu"
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 5
    slice_ms: Annotated[Number, Field(ge=0.01, le=60_000)] = 10
    sweeps: Annotated[list[Block], Field(min_length=1)]
    # Where each knob was written, by (block, knob), for messages.
    _origins: dict[tuple[int, str], str] = PrivateAttr(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_one_block(cls, data: Any) -> Any:
        data = documents.lower_keys(data)
        if isinstance(data, dict) and "sweeps" not in data and "kernel" in data:
            data["sweeps"] = [{key: data.pop(key) for key in Block.model_fields if key in data}]
        return data

    def origin(self, block: int, key: str) -> str:
        return self._origins.get((block, key), self.name)


def builtin_sweeps() -> dict[str, Path]:
    return shipped("sweeps")


def parse_settings(settings: Sequence[str]) -> dict[str, list[str]]:
    """`knob=v1,v2`, as --set takes it."""
    parsed: dict[str, list[str]] = {}
    for setting in settings:
        knob, equals, values = setting.partition("=")
        if not equals or not values.strip(" ,"):
            raise InputError(f"--set {quoted(setting)}: expected knob=value, as in size=1MiB,1GiB.")
        knob = knob.strip().lower()
        items = split_specs(values) if knob == "spec" else re.split(r",(?![^(]*\))", values)
        parsed.setdefault(knob, []).extend(filter(str.strip, items))
    return parsed


def load(
    source: str | Path | None = None,
    kernel: str | None = None,
    knobs: Mapping[str, object] | None = None,
    device: DeviceKind = "cpu",
    origin_of: Callable[[str], str] = lambda knob: "--set",
) -> SweepConfig:
    """With a source, `kernel` keeps only that kernel's blocks and `knobs` replace its values."""
    wanted = documents.Document("--kernel", {"kernel": (kernel or "stride").split(",")})
    names = wanted.validate(Block).kernel
    if source is None and kernel:
        config = SweepConfig(name="-".join(names), device=device, sweeps=[Block(kernel=names)])
    else:
        config = _read(
            str(source or {"gpu": "gpu"}.get(device, "default")), names if kernel else None, device
        )
    _check_kernels([name for block in config.sweeps for name in block.kernel], config.name, device)
    for knob, values in (knobs or {}).items():
        _override(config, knob.lower(), values, origin_of(knob))
    return config


def _read(source: str, only: list[str] | None, device: DeviceKind) -> SweepConfig:
    path = Path(source)
    if not path.exists() or path.is_dir():
        if source not in builtin_sweeps():
            raise InputError(
                f"{quoted(source, 200)} is neither a file nor a built-in sweep. "
                f"{choices(source, builtin_sweeps())}"
            )
        path = builtin_sweeps()[source]
    document = documents.read(path)
    config = document.validate(SweepConfig)
    if "device" in config.model_fields_set and config.device != device:
        raise InputError(
            f"{source} is a sweep for a {config.device.upper()}. Choose another, or set --device."
        )
    config.name, config.device = config.name or path.stem, device
    for index, block in enumerate(config.sweeps):
        config._origins[index, "where"] = document.where(("sweeps", index, "where"))
        for knob in block.knobs:
            origin = config._origins[index, knob] = document.where(("sweeps", index, "knobs", knob))
            _check_knob(knob, block.kernel, origin, device)
        block.kernel = [name for name in block.kernel if not only or name in only]
    if not any(block.kernel for block in config.sweeps):
        raise InputError(f"{source} has no point for that kernel. Leave out --kernel or the sweep.")
    return config


def _check_kernels(names: list[str], origin: str, device: DeviceKind) -> None:
    for name in (name for name in names if name not in kernels(device)):
        raise InputError(
            f"{origin}: a {device.upper()} has no {name} kernel. {choices(name, kernels(device))}"
        )


def _check_knob(knob: str, names: list[str], origin: str, device: DeviceKind) -> None:
    _check_kernels(names, origin, device)
    if not any(kernels(device)[name].takes(knob) for name in names):
        known = dict.fromkeys(knob for name in names for knob in kernels(device)[name].knobs)
        owner = " or ".join(dict.fromkeys(names))
        raise InputError(f"{origin}: {owner} has no knob {quoted(knob)}. {choices(knob, known)}")


def _override(config: SweepConfig, knob: str, values: object, origin: str) -> None:
    _check_knob(
        knob, [name for block in config.sweeps for name in block.kernel], origin, config.device
    )
    given = documents.Document(origin, {"kernel": [], "knobs": {knob: values}}).validate(Block)
    for index, block in enumerate(config.sweeps):
        block.knobs[knob] = given.knobs[knob]
        config._origins[index, knob] = origin
