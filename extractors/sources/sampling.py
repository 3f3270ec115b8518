"""A recording by perf_event_open: one window of the trace for each interval."""

import errno
import resource
import time

from extractors.counters import access, live
from extractors.counters.live import Place, Sampler
from extractors.counters.plan import Plan
from extractors.errors import HostError
from extractors.harness import build
from extractors.sources import probe
from extractors.sources.targets import Command, Target
from extractors.store.folder import RunWriter
from extractors.trace import event_key

_ATTACH_ATTEMPTS = 4
_SPARE_DESCRIPTORS = 64


def attach(plan: Plan, target: Target, warnings: list[str]) -> Sampler:
    """A thread born while attaching may or may not have inherited, so attaching starts over."""
    for attempt in range(1, _ATTACH_ATTEMPTS + 1):
        places = target.places()
        sampler = _open(plan, places, target)
        if not (newborn := set(target.places()) - set(places)) or attempt == _ATTACH_ATTEMPTS:
            break
        sampler.close()
    if newborn:
        warnings.append(f"{len(newborn)} threads started while attaching, and may not be counted.")
    return sampler


def _open(plan: Plan, places: list[Place], target: Target) -> Sampler:
    needed = live.descriptors_needed(plan, places) + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if needed > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard), hard))
    try:
        return Sampler(plan, places)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise HostError(
                f"Counting {target.description} takes about {needed} file descriptors, and the "
                f"limit is {hard}. Raise it with `ulimit -n {needed}`, as root if need be."
            ) from None
        obstacle = access.explain(error.errno or 0, target.paranoid_level)
        why = str(obstacle)
        if obstacle.cause == "refused" and error.errno in (errno.EACCES, errno.EPERM):
            why = "it belongs to another user, or may not be traced. Run as its owner or as root"
        raise HostError(f"Cannot count {target.description}: {why}.") from None


def sample(
    run: RunWriter, sampler: Sampler, target: Target, interval: float, duration: float
) -> str:
    """Until the target ends, the time is up, or Ctrl-C. Returns which."""
    sampler.start()
    epoch = time.monotonic()
    target.start()
    start, ending, counted = 0.0, "", set()
    while not ending:
        due = min((start // interval + 1) * interval, duration)
        if due - start < interval / 10 and due < duration:  # rounding, or a late wake-up
            due = min(due + interval, duration)
        try:
            ending = "ended" if target.ended_within(max(0, epoch + due - time.monotonic())) else ""
        except KeyboardInterrupt:
            ending = "interrupted"
        rows = sampler.sample()
        now = time.monotonic() - epoch
        run.trace.append(0, 0, start, now - start, rows + target.own_rows(rows))
        counted |= {event_key(row.series.event) for row in rows if row.value > 0}
        start, ending = now, ending or ("time" if now >= duration else "")
    if isinstance(target, Command):
        target.close()
    _check_zeros(run, counted)
    return ending


def _check_zeros(run: RunWriter, counted: set[str]) -> None:
    plan = run.manifest.counters
    planned = {event.key for groups in plan.passes for group in groups for event in group}
    if not (zeros := planned - counted - set(plan.may_be_zero)):
        return
    try:
        silent = probe.silent_events([str(build.build().binary)], plan, run.manifest.host)
        plan.silent = {key: why for key, why in silent.items() if key in zeros}
    except HostError:
        plan.silent = dict.fromkeys(zeros, "read zero, and no probe could run to confirm that")
