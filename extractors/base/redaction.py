"""Commands without their arguments, which may hold a password or a token.

Whatever is printed, or stored to be passed on, names a command's program and nothing more.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence

LEFT_OUT = "..."
_ASSIGNMENT = re.compile(r"(\w+=).*", re.S)
_SHORTEST_SECRET = 4  # a PIN. Masking shorter words would leave little of a message


def program(word: str) -> str:
    """A command's first word. By mistake, that may be a whole command or `NAME=value`."""
    if assignment := _ASSIGNMENT.fullmatch(word.strip()):
        return assignment[1] + LEFT_OUT
    first, *rest = word.split() or [""]
    return f"{first} {LEFT_OUT}" if rest else first


def command(words: Sequence[str]) -> list[str]:
    """The program, and a mark where it had arguments."""
    return [*map(program, words[:1]), *(LEFT_OUT for _ in words[1:2])]


def is_redacted(words: Sequence[str]) -> bool:
    return bool(words) and words[-1].endswith(LEFT_OUT) and list(words) == command(words)


def described(words: Sequence[str]) -> str:
    return " ".join(command(words))


def command_text(text: str) -> str:
    """For a command that is written as one string."""
    try:
        return described(shlex.split(text))
    except ValueError:
        return LEFT_OUT


def with_options(words: Sequence[str], options: Collection[str]) -> list[str]:
    """A command line, of which each of these options takes a command."""
    shown = list(words)
    for index, word in enumerate(words):
        option, equals, value = word.partition("=")
        if index and words[index - 1] in options:
            shown[index] = command_text(word)
        elif equals and option in options:
            shown[index] = f"{option}={command_text(value)}"
    return shown


def masked(output: str, *commands: Iterable[str]) -> str:
    """What a program printed, less any piece of its arguments that it repeats."""
    arguments = " ".join(word for words in commands for word in list(words)[1:])
    pieces = {
        piece
        for separators in (r"\s+", r"[\s='\"]+", r"[\s='\":@/,;&?]+", r"[\W_]+")
        for piece in re.split(separators, arguments)
        if len(piece) >= _SHORTEST_SECRET
    }
    for piece in sorted(pieces, key=lambda piece: (-len(piece), piece)):
        output = output.replace(piece, "***")
    return output
