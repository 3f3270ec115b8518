"""Printing in which a user's text stays text: no markup, and no control characters."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from extractors.base import caller
from extractors.base.display import printable
from extractors.base.reasons import ASIDE, by_weight, has_code
from extractors.report.blocks import Section, Table

if TYPE_CHECKING:  # rich is slow to import, and JSON output does without it
    from rich.console import Console, RenderableType
    from rich.text import Text

_COLOURS = dict.fromkeys(("within", "ok", "passes", "better"), "green") | dict.fromkeys(
    ("too high", "too low", "out", "no", "fails", "worse"), "red"
)


def plain(text: object, style: str = "") -> "Text":
    from rich.text import Text

    return Text(printable(text), style)


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False)


def _print(content: "RenderableType") -> None:
    """Without the spaces that rich leaves at the ends of lines."""
    from rich.segment import Segments

    out = console()
    for line in out.render_lines(content, pad=False):
        while line and not line[-1].text.strip():
            line.pop()
        line[-1:] = [each._replace(text=each.text.rstrip()) for each in line[-1:]]
        out.print(Segments(line), end="", soft_wrap=True)
        out.line()


def say(text: object = "", style: str = "") -> None:
    _print(plain(text or " ", style))


def answer(sentences: Iterable[str]) -> None:
    say(" ".join(sentences), "bold")


def suggest(purpose: str, *words: object) -> None:
    """The next command worth running. It is not wrapped, so that it can be copied."""
    say()
    say(f"Next, {purpose}:")
    command = shlex.join(["perfprint", *map(str, words)])
    console().print(plain(f"  {command}"), soft_wrap=True)


def note(text: object, style: str = "") -> None:
    """To stderr, unwrapped, so that a path or command in it can be copied."""
    console(stderr=True).print(plain(str(text).replace("\n", " "), style), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    """Prints them all, since any may bear on the answer. Those that only inform come last."""
    for warning in by_weight(warnings):
        if warning not in caller.current().warned:
            note(f"{'note' if has_code(warning, ASIDE) else 'warning'}: {warning}", "yellow")


def heading(text: object) -> None:
    say()
    say(text, "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A column whose title starts with `>` is aligned right, and never wrapped. Nor are names."""
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in columns:
        if title.startswith(">"):
            grid.add_column(plain(title[1:]), justify="right", no_wrap=True)
        else:
            grid.add_column(plain(title), overflow="fold", no_wrap=title == "Feature")
    for row in rows:
        grid.add_row(*(plain(cell, _COLOURS.get(cell, "")) for cell in row))
    _print(grid)


def show(content: Table | None, title: str = "") -> None:
    if content and title:
        heading(title)
    if content:
        table(content.columns, content.rows)
    if content and content.note:
        say(content.note, "dim")


def show_section(section: Section) -> None:
    heading(section.title)
    for block in section.blocks:
        if isinstance(block, Table):
            show(block)
        elif isinstance(block, str):
            say(block)
