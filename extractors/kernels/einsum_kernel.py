"""The einsum as a kernel. Each letter of its spec is a knob."""

import re
from collections.abc import Mapping

from extractors.base.caller import argument
from extractors.base.reasons import Reason
from extractors.kernels.einsum.plan import EinsumPlan
from extractors.kernels.einsum.spec import parse_spec
from extractors.kernels.knobs import Knob
from extractors.kernels.model import (
    SIMULATED_STEPS,
    Buffer,
    Code,
    KernelModel,
    NotModelledError,
    threads_of,
)
from extractors.kernels.vectors import Isa
from extractors.model.fingerprint import Params, Value

MAX_FLOPS_A_THREAD = 4e12  # about a minute for each einsum
_OUTER_EXTENT = "4"
_SIMULATED_FLOPS, _SIMULATED_FLOPS_ON_REQUEST = 5e9, 1e11
_FLOPS_A_STEP = 4


class EinsumModel(KernelModel):
    axis: Knob

    def takes(self, knob: str) -> bool:
        return knob in self.knobs or bool(re.fullmatch("[a-z]", knob))

    def knobs_given(self, params: Mapping[str, object]) -> dict[str, Knob]:
        axes = {}
        if "spec" in params:
            spec = parse_spec(str(params["spec"]))
            innermost = {axes[-1] for axes in spec.groups[1:] if axes}
            outer = self.axis.model_copy(update={"default": _OUTER_EXTENT})
            axes = {axis: self.axis if axis in innermost else outer for axis in spec.axes}
        return {"spec": self.knobs["spec"]} | axes | self.knobs

    def footprint(self, params: Params) -> int:
        return EinsumPlan(params).footprint

    def flops(self, params: Params) -> int:
        return EinsumPlan(params).flops

    def check(self, params: Params, isa: Isa) -> None:
        if int(params["tile_columns"]) % isa.lanes:
            raise ValueError(
                f"a vector here holds {isa.lanes} floats. Make tile_columns a multiple of that"
            )
        if (flops := self.flops(params)) > MAX_FLOPS_A_THREAD * threads_of(params):
            raise ValueError(
                f"its {flops:.2g} FLOPs are past the limit of {MAX_FLOPS_A_THREAD:.0e} a thread. "
                "Use smaller extents, or more threads"
            )

    def code(self, params: Params) -> Code | None:
        from extractors.kernels.einsum.source import generate  # reading a run needs no generator

        return Code(self.name, (("einsum.c", generate(EinsumPlan(params).tiling)),))

    def arguments(self, params: Params) -> Mapping[str, Value]:
        return {"kernel": self.name, **EinsumPlan(params).arguments()}

    def is_shared(self, params: Params) -> bool:
        return True

    def reuse_distances(
        self, params: Params, read: Buffer, written: Buffer, held: float
    ) -> list[float]:
        if read.bytes > held:
            raise NotModelledError("which of its blocks stay cached cannot be estimated")
        return [read.bytes, 0]

    def why_not_simulated(self, params: Params, asked_for: bool) -> Reason | None:
        limit = _SIMULATED_FLOPS_ON_REQUEST if asked_for else _SIMULATED_FLOPS
        if self.flops(params) <= limit:
            return None
        unless = "" if asked_for else f" without {argument('counters', 'simulate')}"
        return Reason(
            "not_simulated", f"an einsum of over {limit:.0e} FLOPs is not simulated{unless}"
        )

    def on_narrower_vectors(self, params: Params, isa: Isa) -> Params:
        """The same point and padding, with a tile that fits these vectors' registers."""
        plan = EinsumPlan(params)
        room = (isa.registers - 1) // (plan.tiling.tile_rows + 1)
        vectors = max(1, min(plan.tiling.tile_columns // isa.lanes, room))
        pad = "x".join(map(str, plan.multiples.values()))
        return params | {"tile_columns": isa.lanes * vectors, "pad": pad}

    def warm_passes(self, params: Params, capacity: int) -> float:
        return 1

    def simulated_iterations(self, params: Params, measured_steps: int) -> int:
        return SIMULATED_STEPS * _FLOPS_A_STEP // (self.flops(params) + self.footprint(params))
