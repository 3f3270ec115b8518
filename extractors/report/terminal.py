"""All printing for people. A user's text stays text: no markup, and no control characters."""

import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from extractors.base import caller
from extractors.base.display import printable
from extractors.base.reasons import ASIDE, by_weight, has_code
from extractors.report.blocks import Answer, Footnote, NextStep, Part, Section, Table, Warnings

if TYPE_CHECKING:  # rich is slow to import, and JSON output does without it
    from rich.console import Console, RenderableType
    from rich.text import Text

_COLOURS = dict.fromkeys(("within", "ok", "passes", "better"), "green") | dict.fromkeys(
    ("too high", "too low", "out", "no", "fails", "worse"), "red"
)
_STYLES: dict[type, str] = {Answer: "bold", Footnote: "dim"}
_REDRAW_SECONDS = 0.1  # often enough to look alive
_ACTIVITY_WIDTH = 48  # what the progress bar leaves of 80 columns


def show(parts: Iterable[Part]) -> None:
    """Prints a result. Plots are left out."""
    for part in parts:
        match part:
            case Section(title, blocks):
                _say("")
                if title:
                    _say(title, "bold")
                show(blocks)
            case Table():
                _print(_grid(part))
                if part.note:
                    _say(part.note, "dim")
            case Warnings(texts):
                warn(texts)
            case str():
                _say(part, _STYLES.get(type(part), ""))


def suggest(step: NextStep | None) -> None:
    """Prints the command unwrapped, so that it can be copied."""
    if step:
        show(["", f"Next, {step.purpose}:"])
        command = shlex.join(["perfprint", *map(str, step.arguments)])
        _console().print(_plain(f"  {command}"), soft_wrap=True)


def note(text: object, style: str = "") -> None:
    """Prints to stderr, unwrapped, so that a path or command in it can be copied."""
    _console(stderr=True).print(_plain(str(text).replace("\n", " "), style), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    """Prints them all, since any may bear on the answer. Those that only inform come last."""
    for warning in by_weight(warnings):
        if warning not in caller.current().warned:
            note(f"{'note' if has_code(warning, ASIDE) else 'warning'}: {warning}", "yellow")


def width() -> int:
    return _console().width


@contextmanager
def progress_bar(log_when_piped: bool = False) -> Iterator[caller.Progress]:
    """Draws only when called, between slices: a refresh thread would disturb the timing."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = _console(stderr=True)
    activity = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), activity)
    bar = Progress(*columns, console=console, auto_refresh=False, transient=True)
    task, drawn_at, last_text, logged = bar.add_task(""), 0.0, "", 0

    def log(text: str, done: int, planned: int) -> None:
        nonlocal logged
        if done > logged:
            note(f"Evaluation {done} of at most {planned}. {text}")
        logged = done

    def draw(text: str, done: int, planned: int) -> None:
        nonlocal drawn_at, last_text
        is_new_stage = isinstance(text, caller.Stage) and text != last_text
        if is_new_stage or time.monotonic() - drawn_at > _REDRAW_SECONDS:
            shown = text[:_ACTIVITY_WIDTH]
            bar.update(task, description=shown, completed=done, total=planned, refresh=True)
            drawn_at, last_text = time.monotonic(), text

    if console.is_terminal:
        with bar:
            yield draw
    else:
        yield log if log_when_piped else caller.silent


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False)


def _plain(text: object, style: str = "") -> "Text":
    from rich.text import Text

    return Text(printable(text), style)


def _say(text: str, style: str = "") -> None:
    _print(_plain(text or " ", style))


def _print(content: "RenderableType") -> None:
    """Prints without the spaces that rich leaves at the ends of lines."""
    from rich.segment import Segments

    console = _console()
    for line in console.render_lines(content, pad=False):
        while line and not line[-1].text.strip():
            line.pop()
        line[-1:] = [segment._replace(text=segment.text.rstrip()) for segment in line[-1:]]
        console.print(Segments(line), end="", soft_wrap=True)
        console.line()


def _grid(table: Table) -> "RenderableType":
    """Numbers and the names of features are never wrapped."""
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in table.columns:
        if title.startswith(">"):
            grid.add_column(_plain(title[1:]), justify="right", no_wrap=True)
        else:
            grid.add_column(_plain(title), overflow="fold", no_wrap=title == "Feature")
    for row in table.rows:
        grid.add_row(*(_plain(cell, _COLOURS.get(cell, "")) for cell in row))
    return grid
