"""What the user typed, as opposed to the defaults, so that no flag is dropped without a word."""

from contextvars import ContextVar
from typing import Any

from typer.core import TyperCommand

from extractors.base.arguments import unused
from extractors.base.errors import InputError

_FLAGS = "perfprint.flags"
_NAME_INPUTS = ("--against", "--host")  # beside every command's positional arguments

_context: ContextVar[Any] = ContextVar("context")


class StrictCommand(TyperCommand):
    """Refuses an option that is given twice, of which Click would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        order: list[Any] = self.make_parser(ctx).parse_args([*args])[2]
        options = [each for each in order if each.param_type_name == "option"]
        rest = super().parse_args(ctx, args)
        for option in options:
            is_switch = option.is_flag and not option.secondary_opts
            if options.count(option) > 1 and not (option.multiple or is_switch):
                spellings = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{spellings} is given twice. Keep one.")
        ctx.meta[_FLAGS] = [
            each.opts[0]
            if ctx.params[each.name] or not each.secondary_opts
            else each.secondary_opts[0]
            for each in options
        ]
        _context.set(ctx)
        return rest


def refuse(when: str, *flags: str) -> None:
    """Refuses these flags. `when` ends the sentence "It has no effect"."""
    for flag in _context.get().meta[_FLAGS]:
        if flag in flags:
            raise unused(flag, when)


def refuse_all_but(when: str, *flags: str) -> None:
    """For a mode that uses few flags, so that a flag added later is refused there too."""
    refuse(when, *{*_context.get().meta[_FLAGS]} - {*flags})


def inputs() -> list[str]:
    """The files, folders and built-in names that the command was given to read."""
    ctx, names = _context.get(), []
    for param in ctx.command.params:
        is_input = param.param_type_name == "argument" or param.opts[0] in _NAME_INPUTS
        if is_input and (given := ctx.params[param.name]):
            names += [*map(str, given)] if isinstance(given, list | tuple) else [str(given)]
    return names
