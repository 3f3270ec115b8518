"""Printing in which a user's text stays text: no markup, and no control characters."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from extractors.features.fingerprint import Feature
from extractors.units import format_number

Cell = str | Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
ABSENT = "-"


def plain(text: object, style: str = "") -> Text:
    shown = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
    return Text(shown, style)


def console(stderr: bool = False) -> Console:
    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False)


def say(text: object = "", style: str = "") -> None:
    console().print(plain(text, style))


def note(text: object, style: str = "") -> None:
    """To stderr, unwrapped, so that a path or command in it can be copied."""
    console(stderr=True).print(plain(str(text).replace("\n", " "), style), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"warning: {warning}", "yellow")


def heading(text: object) -> None:
    say()
    say(text, "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A column whose title starts with `>` is aligned right, and never wrapped."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in columns:
        if title.startswith(">"):
            grid.add_column(plain(title[1:]), justify="right", no_wrap=True)
        else:
            grid.add_column(plain(title), overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    console().print(grid)


def value(feature: Feature | None) -> str:
    return format_number(feature.value) if feature else ABSENT
