"""A report as one HTML file, with no script and nothing fetched."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.display import printable
from extractors.report import plots
from extractors.report.blocks import Plot, Section, Table
from extractors.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(
    title: str, summary: list[str], sections: list[Section], figures: Mapping[str, "Figure"]
) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "plot": lambda block: isinstance(block, Plot),
    }
    # As images, so that the plots' ids and styles cannot clash with one another's.
    images = {
        name: base64.b64encode(plots.encode(figure, "svg")).decode()
        for name, figure in figures.items()
    }
    page = environment.get_template("page.html")
    return page.render(
        title=title, summary=summary, sections=sections, images=images, version=__version__
    )
