"""Finds the arguments that a new search, or a resumed one, would not use."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from extractors.analysis import inputs
from extractors.base.arguments import refuse_unused
from extractors.base.caller import argument
from extractors.base.errors import InputError
from extractors.kernels import space as spaces
from extractors.model import counting
from extractors.model.fingerprint import Fingerprint
from extractors.model.settings import Settings
from extractors.tune.job import TuneJob


def settle(job: TuneJob, knobs: Mapping[str, object]) -> None:
    """Refuses what this kind of search would not use."""
    if job.maximize and not job.target:
        refuse_unused(f"with {argument('maximize')}", features=job.only, **job.changed("tolerance"))
    if job.command or job.device != "cpu":
        refuse_unused("on your own command, or on a GPU", threads=job.threads)
    elif "threads" in map(str.lower, knobs):
        refuse_unused(f"where {argument('knobs')} gives the threads", threads=job.threads)
    if job.space and job.space.result:
        refuse_unused(
            "on a command that writes its own `result`",
            counters=job.counters not in ("auto", "none"),
            **job.changed("llc_size", "simulator", "extra_passes"),
        )
    counting.settle(job)


def differences(asked: TuneJob, stored: TuneJob) -> dict[str, bool]:
    """For each setting, whether it is given and is not what the search was begun with."""
    given = asked.changed(*Settings.model_fields, "maximize", "tolerance", "command", "threads")
    found = {
        n: is_given and getattr(asked, n) != getattr(stored, n) for n, is_given in given.items()
    }
    return found | {"features": bool(asked.only) and {*asked.only} != {*stored.only}}


def has_targets(stored: TuneJob, given: list[inputs.Input]) -> bool:
    def values(targets: Iterable[Fingerprint]) -> set[frozenset[tuple[str, float]]]:
        return {frozenset((n, f.value) for n, f in each.features.items()) for each in targets}

    begun_with = [*filter(None, [stored.target]), *stored.other_targets]
    return values(inputs.workloads_of(given)) == values(begun_with)


def has_space(
    stored: TuneJob,
    space: str | Path | Mapping[str, object] | None,
    kernel: str | Path | None,
    knobs: Mapping[str, object] | None,
) -> bool:
    """The search has its own copy, so the file may have gone. One that is there must agree."""
    if not stored.space:
        return False
    with suppress(InputError):
        given = spaces.load(space, kernel, knobs, stored.device_kind, bool(stored.command))
        return given.kernel == stored.space.kernel and (
            not space or given.has_knobs_of(stored.space)
        )
    return True
