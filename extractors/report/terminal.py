"""Printing in which a user's text stays text: no markup, and no control characters."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from extractors.fingerprint import Feature
from extractors.report.document import Report, Section, Table
from extractors.units import format_number

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
ABSENT = "-"
_COLOURS = dict.fromkeys(("within", "ok", "passes", "better"), "green") | dict.fromkeys(
    ("too high", "too low", "out", "no", "fails", "worse"), "red"
)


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


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A column whose title starts with `>` is aligned right, and never wrapped."""
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in columns:
        if title.startswith(">"):
            grid.add_column(plain(title[1:]), justify="right", no_wrap=True)
        else:
            grid.add_column(plain(title), overflow="fold")
    for row in rows:
        grid.add_row(*(plain(cell, _COLOURS.get(cell, "")) for cell in row))
    console().print(grid)


def show(content: Table | None, title: str = "") -> None:
    if content and title:
        heading(title)
    if content:
        table(content.columns, content.rows)
    if content and content.note:
        say(content.note, "dim")


def show_report(report: Report, summary_only: bool = False) -> None:
    for sentence in report.summary:
        say(sentence)
    for section in () if summary_only else report.sections:
        show_section(section)


def show_section(section: Section) -> None:
    heading(section.title)
    for block in section.blocks:
        if isinstance(block, Table):
            show(block)
        elif isinstance(block, str):
            say(block)


def value(feature: Feature | None) -> str:
    return format_number(feature.value) if feature else ABSENT
