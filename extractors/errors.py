"""Failures that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable
from itertools import islice


class PerfprintError(Exception):
    exit_status = 3


class InputError(PerfprintError):
    """A file or argument is wrong."""

    exit_status = 2


class HostError(PerfprintError):
    """The host or a child process failed."""


def choices(name: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one, else a short list."""
    options = {option.lower(): option for option in known}
    if nearest := difflib.get_close_matches(name.lower(), options, n=1):
        return f'Did you mean "{options[nearest[0]]}"?'
    return f"Choose from: {abridged(options.values(), 24)}."


def abridged(names: Iterable[str], most: int = 8) -> str:
    """The first few, and a sign that there are more."""
    first = list(islice(names, most + 1))
    return ", ".join(first[:most]) + ", ..." * (len(first) > most)


def quoted(value: object, limit: int = 60) -> str:
    """A user's value, short enough for a one-line message."""
    text = str(value)
    return f'"{text[:limit]}..."' if len(text) > limit else f'"{text}"'
