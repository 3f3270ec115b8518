"""A module costed on a host's roofline, with the files that were asked for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from extractors.analysis import outputs
from extractors.base import files
from extractors.base.caller import Progress, silent
from extractors.base.display import Result
from extractors.base.units import format_duration
from extractors.graph import ceilings, costs, explorer, measure, reading, totals
from extractors.graph.costs import Costing
from extractors.model.fingerprint import Fingerprint
from extractors.model.job import Job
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


class GraphJob(Job[GraphCosts]):
    kind = "graph"

    module: Path
    host: Path
    extents: dict[str, Annotated[int, Field(ge=1, le=2**31 - 1)]] = {}
    measure: bool = False
    fingerprint: Path | None = None
    overwrite: bool = False

    def run(self, output: str | Path | None = None, progress: Progress = silent) -> GraphCosts:
        """`output` is the graph for Model Explorer. Its colours are written beside it."""
        graph = Path(output) if output else None
        colours = graph and graph.with_name(f"{graph.name.removesuffix('.json')}.time.json")
        written = {"graph": graph, "node_data": colours, "fingerprint": self.fingerprint}
        outputs.check(written.values(), [self.module], self.overwrite)
        roofline = ceilings.of_run(self.host)
        if self.measure:
            measure.check_host(roofline, self.host)

        costing = costs.cost(reading.read(self.module, self.extents), roofline)
        if self.measure:
            with folder.place_for("einsum") as path:
                written["run"] = measure.measure(costing, path, progress)
        if graph and colours:
            files.create(graph, json.dumps(explorer.graph(costing)), self.overwrite)
            files.create(colours, json.dumps(explorer.node_data(costing)), self.overwrite)
        if self.fingerprint:
            totals.fingerprint(costing).save(self.fingerprint, self.overwrite)
        return GraphCosts(costing, {kind: str(path) for kind, path in written.items() if path})
