"""perfprint graph"""

from typing import Annotated

from pydantic import Field

from extractors.base.options import Option
from extractors.cli.common import Flags
from extractors.graph.options import GraphOptions


class GraphFlags(GraphOptions, Flags):
    top: Annotated[int, Field(ge=1), Option("Operations to list.")] = 12


def main(options: GraphFlags) -> None:
    from extractors.graph import job
    from extractors.report import graphs, terminal

    if options.as_json:
        options.refuse("with --json, which lists every operation", "top")
    with terminal.progress_bar() as progress:
        costs = job.run(options, progress)
    options.show(costs.to_dict, lambda: graphs.sections(costs.costing, options.top))
    terminal.warn(costs.costing.warnings)
    if costs.files:
        terminal.note(f"Wrote {', '.join(costs.files.values())}")
