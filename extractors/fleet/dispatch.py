"""One sweep or recording on every host, gathered into a fleet folder."""

import math
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from extractors import api, documents, files
from extractors.errors import HostError, InputError, PerfprintError
from extractors.features import fleets
from extractors.features.fleets import Entry, Roster
from extractors.fleet.cluster import Cluster
from extractors.fleet.worker import RUN_FILES, Identity, Outcome
from extractors.kernels.config import SweepConfig
from extractors.record.run import Timing
from extractors.sources import targets
from extractors.sources.choose import Request
from extractors.store import folder as store
from extractors.sweep import run as sweeps

_WAITING = "it has not been measured"


class SweepJob(BaseModel):
    config: SweepConfig
    settings: sweeps.Settings

    def __call__(self, folder: Path) -> None:
        manifest = sweeps.plan(self.config, self.settings)
        api.measure(manifest, folder, self.settings, lambda *_: None)


class RecordJob(BaseModel):
    command: list[str] | None
    cgroup: str | None
    request: Request
    interval: float
    duration: float | None
    native_pass: bool

    def __call__(self, folder: Path) -> None:
        target = targets.named(self.command, None, self.cgroup)
        timing = Timing(self.interval, self.duration or math.inf, self.native_pass)
        api.record_target(target, self.request, timing, folder, lambda _: None)
        if (recording := store.read_manifest(folder).recording) and recording.failure:
            raise HostError(f"{target.name} failed: {recording.failure}")


Job = SweepJob | RecordJob


def new_roster(kind: fleets.Kind, job: Job, path: Path) -> Roster:
    store.check_unused(path)
    return Roster(kind=kind, job=job.model_dump(mode="json", by_alias=True))


def stored_roster(path: Path, kind: fleets.Kind, asked: Job | None) -> Roster:
    roster = fleets.read_roster(path)
    if roster.kind != kind or (
        asked and asked.model_dump(mode="json", by_alias=True) != roster.job
    ):
        raise InputError(
            f"{path} holds a different {roster.kind}. Continue it with `perfprint {roster.kind} "
            "--resume`, --scheduler and -o alone, or choose another folder."
        )
    return roster


def _job(roster: Roster, path: Path) -> Job:
    document = documents.Document(str(path / store.ROSTER), roster.job)
    return document.validate(SweepJob) if roster.kind == "sweep" else document.validate(RecordJob)


def measure(
    cluster: Cluster, roster: Roster, path: Path, seconds: float, finished: Callable[[Entry], None]
) -> None:
    """Does what the roster lacks, and saves it after every host."""
    job = _job(roster, path)
    for member in cluster.hosts.values():
        _enrol(roster, member.identity, cluster)
    roster.silent_workers = cluster.silent
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise files.unwritable(path, error) from None
    fleets.save_roster(path, roster)
    if isinstance(job, RecordJob):
        seconds += job.duration or 0
    wanted = {boot_id: job for boot_id in cluster.hosts if roster.hosts[boot_id].error}
    for outcome in cluster.run(wanted, seconds):
        entry = roster.hosts[outcome.boot_id]
        entry.error = outcome.error or _store(outcome, path / entry.folder)
        fleets.save_roster(path, roster)
        finished(entry)


def _enrol(roster: Roster, identity: Identity, cluster: Cluster) -> None:
    if identity.boot_id in roster.hosts:
        return
    for boot_id, entry in roster.hosts.items():
        if entry.error and entry.hostname == identity.hostname and boot_id not in cluster.hosts:
            roster.hosts[identity.boot_id] = roster.hosts.pop(boot_id)  # it has rebooted
            return
    # A worker's words become letters, digits and dashes, so they can name no other folder.
    words = re.findall(r"[A-Za-z0-9]+", f"{identity.hostname[:48]} {identity.boot_id[:8]}")
    stem, taken = "-".join(words).lower() or "host", {e.folder for e in roster.hosts.values()}
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    folder = next(name for name in names if name not in taken)
    roster.hosts[identity.boot_id] = Entry(
        hostname=identity.hostname, folder=folder, error=_WAITING
    )


def _store(outcome: Outcome, folder: Path) -> str:
    """The folder appears whole or not at all. Returns what went wrong, if anything did."""
    draft = folder.with_name(f".{folder.name}")
    try:
        draft.mkdir(exist_ok=True)
        for name in RUN_FILES:
            files.replace(draft / name, outcome.files.get(name, b""))
        store.read_manifest(draft)
        draft.rename(folder)
    except (PerfprintError, OSError) as error:
        shutil.rmtree(draft, ignore_errors=True)
        return f"its run could not be stored: {error}"
    return ""
