"""The command line as the library's caller: it spells arguments as flags, and prints notes."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import typer

from extractors.base import redaction
from extractors.base.caller import Caller

_FLAGS = {
    "children": "--no-children",
    "command": "COMMAND",
    "end": "--to",
    "extents": "--extent",
    "extra_passes": "--extra-pass",
    "figures": "--set",
    "hosts": "--host",
    "knobs": "--set",
    "output": "-o",
    "overwrite": "--force",
    "start": "--from",
}
_RUN_COMMANDS = ("record", "tune")  # which end with a command of the user's
_COMMANDS = {
    "build_report": "report",
    "load_host": "host",
    "predict_speeds": "predict",
    "record_run": "record",
    "run_doctor": "doctor",
    "run_sweep": "sweep",
    "tune_to": "tune",
}


def shown_words(app: typer.Typer, words: list[str]) -> list[str]:
    """Perfprint's own command line, less the arguments of the commands that it was given."""
    name = next((word for word in words[1:] if not word.startswith("-")), "")
    if name not in _RUN_COMMANDS:
        return list(words)
    group: Any = typer.main.get_command(app)
    options = [each for each in group.commands[name].params if not getattr(each, "is_flag", True)]
    take_values = {flag for option in options for flag in option.opts}
    take_commands = {flag for option in options if option.metavar == "CMD" for flag in option.opts}
    start = words.index(name, 1) + 1
    while start < len(words) and words[start].startswith("-") and words[start] != "--":
        start += 2 if words[start] in take_values else 1
    start += words[start : start + 1] == ["--"]
    return [
        *redaction.with_options(words[:start], take_commands),
        *redaction.command(words[start:]),
    ]


class CommandLine(Caller):
    def __init__(self, words: Sequence[str]) -> None:
        self.command_line, self.warned = list(words), set()

    def argument(self, name: str, value: object) -> str:
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        if isinstance(value, Mapping):
            return " ".join(f"{flag} {key}={each}" for key, each in value.items())
        return (
            flag
            if value is None or isinstance(value, bool)
            else f"{flag} {shlex.quote(str(value))}"
        )

    def call(self, function: str, words: Sequence[str], arguments: Sequence[str]) -> str:
        return " ".join(["perfprint", _COMMANDS.get(function, function), *words, *arguments])

    def resuming_fleet(self, kind: str, arguments: Sequence[str]) -> str:
        return self.call(kind, (), arguments)

    def whole_host_recording(self) -> str:
        return "perfprint record --all"

    def note(self, text: str) -> None:
        from extractors.report import terminal

        terminal.note(text)

    def warn(self, text: str) -> None:
        from extractors.report import terminal

        terminal.warn([text])
        self.warned.add(text)
