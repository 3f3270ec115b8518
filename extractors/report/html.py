"""A report as one HTML file, with no script and nothing fetched."""

import base64
from pathlib import Path

import jinja2

from extractors.report import plots
from extractors.report.document import Plot, Report, Table
from extractors.report.terminal import plain
from extractors.version import __version__


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value).plain,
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
        for name, figure in report.figures.items()
    }
    page = environment.get_template("page.html")
    return page.render(report=report, images=images, version=__version__)
