"""A module costed on a host's roofline, with the files that were asked for."""

import json
from dataclasses import dataclass
from typing import Any

from extractors.analysis import outputs
from extractors.base import files
from extractors.base.caller import Progress
from extractors.base.display import Result
from extractors.base.units import format_duration
from extractors.graph import ceilings, costs, explorer, measure, reading, totals
from extractors.graph.costs import Costing
from extractors.graph.options import GraphOptions
from extractors.model.fingerprint import Fingerprint
from extractors.store import folder


@dataclass(repr=False)
class GraphCosts(Result):
    costing: Costing
    files: dict[str, str]  # those that were written, by kind

    @property
    def fingerprint(self) -> Fingerprint:
        return totals.fingerprint(self.costing)

    @property
    def workloads(self) -> list[Fingerprint]:
        return [self.fingerprint]

    def to_dict(self) -> dict[str, Any]:
        return totals.to_dict(self.costing) | {"files": self.files}

    def _headline(self) -> str:
        floor, host = format_duration(self.costing.seconds), self.costing.ceilings.host
        return f"of {self.costing.program.name}: at least {floor} on {host.processor.name}"

    def rows(self) -> list[dict[str, Any]]:
        """One for each operation."""
        return list(self.to_dict()["operations"])


def run(options: GraphOptions, progress: Progress) -> GraphCosts:
    graph, overwrite = options.output, options.overwrite
    colours = graph and graph.with_name(f"{graph.name.removesuffix('.json')}.time.json")
    written = {"graph": graph, "node_data": colours, "fingerprint": options.fingerprint}
    outputs.check(written.values(), [options.module], overwrite)
    roofline = ceilings.of_run(options.host)
    if options.measure:
        measure.check_host(roofline, options.host)

    costing = costs.costing_of(reading.read(options.module, options.extents), roofline)
    if options.measure:
        with folder.place_for("einsum") as path:
            written["run"] = measure.measure(costing, path, progress)
    if graph and colours:
        files.create(graph, json.dumps(explorer.graph(costing)), overwrite)
        files.create(colours, json.dumps(explorer.node_data(costing)), overwrite)
    if options.fingerprint:
        totals.fingerprint(costing).save(options.fingerprint, overwrite)
    return GraphCosts(costing, {kind: str(path) for kind, path in written.items() if path})
