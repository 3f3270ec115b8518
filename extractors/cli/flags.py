"""Makes a Typer command of a function that takes an option model."""

import importlib
import inspect
import math
import os
import re
from collections.abc import Callable
from typing import Any, get_args

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from extractors.base.errors import InputError, sentence
from extractors.base.options import OneOf, Option, OptionModel, Positional
from extractors.cli.caller import flag_for

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class StrictCommand(TyperCommand):
    """Refuses an option that is given twice, of which Click would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        order: list[Any] = self.make_parser(ctx).parse_args([*args])[2]
        rest = super().parse_args(ctx, args)
        for option in (param for param in order if param.param_type_name == "option"):
            is_switch = option.is_flag and not option.secondary_opts
            if order.count(option) > 1 and not (option.multiple or is_switch):
                spellings = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{spellings} is given twice. Keep one.")
        return rest


def with_flags(function: Callable[[Any], None]) -> Callable[..., None]:
    """Typer only splits the words. The model converts and checks them, and has the defaults."""
    model: type[OptionModel] = inspect.get_annotations(function)["options"]
    job_model: Any = model.__base__
    options = job_model.offered() | model.offered()  # the job's come first in --help
    fields = model.model_fields
    by_argument = {fields[name].alias or name: (fields[name], options[name]) for name in options}

    def command(**typed: Any) -> None:
        _import_numpy()
        values = {name: _collected(name, by_argument[name][1], typed[name]) for name in typed}
        function(model.checked(**values))

    parameters = [_parameter(name, *by_argument[name]) for name in by_argument]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _import_numpy() -> None:
    """Loads numpy with one OpenBLAS thread, since more would spin on the CPUs being measured."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        importlib.import_module("numpy")
        del os.environ[_BLAS_THREADS]  # a recorded command must not inherit it


def _collected(name: str, option: Option, typed: Any) -> object:
    try:
        return (option.collect(typed) if typed else None) if option.collect else typed
    except ValueError as error:
        raise InputError(sentence(f"{flag_for(name)}: {error}")) from None


def _parameter(name: str, field: FieldInfo, option: Option) -> inspect.Parameter:
    """Its default is None, which tells a flag that was left out from one that was typed."""
    is_switch = field.annotation is bool
    kind = bool | None if is_switch else list[str] | None if option.collect else str | None
    default = ... if field.is_required() else None
    shown: dict[str, Any] = {
        "help": _help(field, option),
        "metavar": _metavar(field, option),
        "show_default": False,
    }
    if isinstance(option, Positional):
        info = typer.Argument(default, **shown)
    elif is_switch and field.default:
        info = typer.Option(default, f"{flag_for(name)}/{flag_for(name, False)}", **shown)
    else:
        is_short = not flag_for(name).startswith("--")
        info = typer.Option(default, flag_for(name), *([f"--{name}"] if is_short else []), **shown)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=kind)


def _metavar(field: FieldInfo, option: Option) -> str | None:
    for mark in field.metadata:
        if isinstance(mark, OneOf):
            return "|".join(mark.names)
    is_number = {int, float} & {field.annotation, *get_args(field.annotation)}
    return option.metavar or ("N" if is_number else None)


def _help(field: FieldInfo, option: Option) -> str:
    default = option.default or _default_in_words(field, option)
    text = f"{option.help} [default: {default}]" if default else option.help
    return re.sub(r"`(\w+)`", lambda name: flag_for(name[1]), text)


def _default_in_words(field: FieldInfo, option: Option) -> str:
    default = field.default
    if field.is_required() or not default or default == math.inf:
        return ""
    if option.metavar == "DURATION":
        return f"{default / 60:g}min" if default >= 60 else f"{default:g}s"
    return "on" if default is True else str(default)
