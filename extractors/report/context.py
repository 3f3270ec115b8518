"""What a report's sections are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from extractors.analysis.inputs import Input
from extractors.match.pair import Match
from extractors.match.ranking import Comparison
from extractors.model.fingerprint import Fingerprint


@dataclass
class Context:
    inputs: Sequence[Input]
    ranking: Comparison  # of the subject against the references
    per: str  # what counts are divided by

    @property
    def subject(self) -> Input:
        return self.inputs[0]

    @cached_property
    def best(self) -> Match | None:
        return next(iter(self.ranking.best()), None)

    @cached_property
    def focus(self) -> Fingerprint:
        """The best match; with none, the workload that draws most from DRAM."""

        def traffic(workload: Fingerprint) -> float:
            return workload.features["dram_gbps"].value if "dram_gbps" in workload.features else 0

        return self.best.subject if self.best else max(self.subject.workloads, key=traffic)

    @cached_property
    def host(self) -> Input | None:
        """Whose peaks to use: the subject's own, or else those of a later sweep."""
        device = self.focus.device
        alike = [run for run in self.inputs if run.peaks and run.workloads[0].device == device]
        if alike and alike[0] is self.subject:
            return self.subject
        return max(alike, key=lambda run: len(run.peaks), default=None)

    @property
    def is_one_workload(self) -> bool:
        return len(self.subject.workloads) == 1 and not self.subject.run
