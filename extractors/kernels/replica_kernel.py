"""The replica kernel: the proxy that `tune` fits to miss curves."""

import functools
from collections.abc import Mapping

from extractors.base.paths import MICROBENCH
from extractors.kernels import regions
from extractors.kernels.model import Buffer, Code, KernelModel, NotModelledError, threads_of
from extractors.kernels.vectors import Isa
from extractors.model.counters.simulation import PAGE
from extractors.model.fingerprint import Params, Value

MOST_SLOTS = 32  # of one kind of access, in a step
_SIMULATED_ROUNDS = 60  # about 24 million instructions
_OVERFILL = 1.4  # some of a cache's sets fill later than others
SOURCES = ("replica/kernel.c", "replica/layout.c", "replica/steps.c", "replica/regions.h")


@functools.cache
def _files() -> tuple[tuple[str, str], ...]:
    return tuple((name.partition("/")[2], (MICROBENCH / name).read_text()) for name in SOURCES)


class ReplicaModel(KernelModel):
    def footprint(self, params: Params) -> int:
        data = (each for each in regions.parse(str(params["regions"])) if not each.order.is_code)
        return threads_of(params) * (2 * PAGE + sum(each.span for each in data))

    def check(self, params: Params, isa: Isa) -> None:
        data = [each for each in regions.parse(str(params["regions"])) if not each.order.is_code]
        for is_written in (False, True):
            alike = [each for each in data if each.is_written == is_written]
            scattered = sum(each.rate for each in alike if not each.order.is_prefetched)
            dependent = scattered * float(params["dependent_share"])
            if max(dependent, sum(each.rate for each in alike) - dependent) > MOST_SLOTS:
                raise ValueError(
                    f"a step has room for {MOST_SLOTS} accesses of each kind. "
                    "Lower the regions' rates"
                )

    def code(self, params: Params) -> Code:
        """Its 8 MiB of code would slow every build, so it is compiled only when it is used."""
        return Code(self.name, _files())

    def arguments(self, params: Params) -> Mapping[str, Value]:
        spelt = regions.for_harness(regions.parse(str(params["regions"])))
        return {"kernel": self.name, **params, "regions": spelt}

    def reuse_distances(
        self, params: Params, read: Buffer, written: Buffer, held: float
    ) -> list[float]:
        raise NotModelledError("which of its regions stay cached cannot be estimated")

    def curves_up_to(self, params: Params) -> int:
        return int(params["curves_up_to"])

    def warm_passes(self, params: Params, capacity: int) -> float:
        wanted = _OVERFILL * max(capacity, self.curves_up_to(params))
        return min(2.0, wanted / (self.footprint(params) + regions.CODE_BYTES))

    def simulated_iterations(self, params: Params, measured_steps: int) -> int:
        return _SIMULATED_ROUNDS
