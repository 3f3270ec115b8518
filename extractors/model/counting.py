"""Makes the choices of how to count agree with each other, for every job that measures."""

from extractors.base.arguments import refuse_unused
from extractors.base.caller import argument
from extractors.model.settings import Settings


def settle(settings: Settings) -> None:
    """A setting of the simulation asks for one, and is refused where there can be none."""
    of_simulation = {
        "llc_size": settings.llc_size,
        "simulator": settings.simulator,
        "extra_passes": settings.extra_passes,
    }
    if settings.device != "cpu":
        refuse_unused("on a GPU, which is never simulated", **of_simulation)
        return
    refuse_unused("on a CPU", gpu=settings.gpu)
    if settings.counters in ("pmu", "none"):
        mode = argument("counters", settings.counters)
        refuse_unused(f"with {mode}, which simulates nothing", **of_simulation)
    elif any(of_simulation.values()):
        settings.counters = "simulate"
