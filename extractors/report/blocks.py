"""The parts of a report, apart from how they are shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from extractors.base.units import format_number
from extractors.model.fingerprint import Feature, Fingerprint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ABSENT = "-"


@dataclass
class Table:
    columns: list[str]  # a title that starts with > is aligned right
    rows: list[list[str]]
    note: str = ""


@dataclass
class Plot:
    """What it shows is also in a table beside it, for the terminal and for screen readers."""

    name: str
    caption: str
    draw: Callable[[], "Figure"]


Block = str | Table | Plot


@dataclass
class Section:
    title: str
    blocks: list[Block]

    @property
    def is_empty(self) -> bool:
        return all(isinstance(block, str) for block in self.blocks)


def value(feature: Feature | None) -> str:
    return format_number(feature.value) if feature else ABSENT


def starred(text: str, point: Fingerprint) -> str:
    """A star marks a point that was disturbed or unsteady."""
    return f"{text}*" if point.warnings else text
