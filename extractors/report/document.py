"""A report's content, apart from how it is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from extractors import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def drawn(name: str, *arguments: Any) -> Any:
    """matplotlib is imported only when a plot is wanted."""
    from extractors.report import plots

    return getattr(plots, name)(*arguments)


Block = str | Table | Plot


@dataclass
class Section:
    title: str
    blocks: list[Block]

    @property
    def is_empty(self) -> bool:
        return all(isinstance(block, str) for block in self.blocks)


@dataclass
class Report:
    title: str
    summary: list[str]
    sections: list[Section]
    compared: int = 0  # figures set against the baseline's
    regressions: list[str] = field(default_factory=list)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """matplotlib figures, by name."""
        from extractors.report import plots

        blocks = (block for section in self.sections for block in section.blocks)
        with plots.style():
            return {block.name: block.draw() for block in blocks if isinstance(block, Plot)}

    def to_html(self) -> str:
        from extractors.report import html

        return html.render(self)

    def save_plots(
        self, folder: Path | str, kind: str = "svg", overwrite: bool = False
    ) -> list[Path]:
        from extractors.report import plots

        paths = {Path(folder, f"{name}.{kind}"): figure for name, figure in self.figures.items()}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in paths:
            files.check_new(path, overwrite)
        for path, figure in paths.items():
            files.replace(path, plots.encode(figure, kind))
        return list(paths)

    def to_dict(self) -> dict[str, object]:
        def content(block: Block) -> object:
            if isinstance(block, Table):
                return {
                    "columns": [c.lstrip(">") for c in block.columns],
                    "rows": block.rows,
                    "note": block.note,
                }
            return (
                {"plot": block.name, "caption": block.caption} if isinstance(block, Plot) else block
            )

        sections = [{"title": s.title, "blocks": [*map(content, s.blocks)]} for s in self.sections]
        return {
            "title": self.title,
            "summary": self.summary,
            "sections": sections,
            "regressions": self.regressions,
        }
