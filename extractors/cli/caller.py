"""The command line as the library's caller: it spells arguments as flags, and prints notes."""

import shlex
from collections.abc import Mapping, Sequence

from extractors.caller import Caller

_FLAGS = {
    "children": "--no-children",
    "end": "--to",
    "extents": "--extent",
    "extra_passes": "--extra-pass",
    "figures": "--set",
    "hosts": "--host",
    "knobs": "--set",
    "output": "-o",
    "overwrite": "--force",
    "start": "--from",
    "whole_host": "--all",
}
_COMMANDS = {
    "build_report": "report",
    "load_host": "host",
    "predict_speeds": "predict",
    "record_run": "record",
    "run_doctor": "doctor",
    "run_sweep": "sweep",
    "tune_to": "tune",
}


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

    def note(self, text: str) -> None:
        from extractors.report import terminal

        terminal.note(text)

    def warn(self, text: str) -> None:
        from extractors.report import terminal

        terminal.warn([text])
        self.warned.add(text)
