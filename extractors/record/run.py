"""A recording from its target to a finished run folder."""

from contextlib import ExitStack, closing
from pathlib import Path

from extractors import host as hosts
from extractors import processes
from extractors.caller import argument
from extractors.sources import choose
from extractors.sources.source import Request, Schedule
from extractors.sources.targets import Command, Target
from extractors.store import folder
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Recording
from extractors.store.settings import Settings


def request_for(settings: Settings, whole_host: bool, launches: str = "") -> Request:
    return Request(
        settings,
        may_simulate=False,
        user_only=False,
        alone_on_host=whole_host,
        siblings="counted" if whole_host else "unknown",
        launches=launches,
    )


def record(target: Target, request: Request, schedule: Schedule, path: Path) -> Recording:
    with closing(target), ExitStack() as cleanup:
        folder.check_unused(path, resumable=False)
        source = choose.choose(request, hosts.detect())
        recording = Recording(
            target=target.description, whole_host=target.is_whole_host, interval_s=schedule.interval
        )
        manifest = Manifest(
            kind="record",
            name=target.name,
            host=source.host,
            counters=source.plan,
            recording=recording,
        )
        run = source.record(
            target,
            schedule,
            manifest,
            lambda: cleanup.enter_context(closing(RunWriter(path, manifest))),
        )
        _note_ending(target, manifest, recording)
        manifest.complete = True
        run.save_manifest()
    return recording


def _note_ending(target: Target, manifest: Manifest, recording: Recording) -> None:
    recording.exit_status = target.exit_status
    if recording.ending == "interrupted":
        manifest.warnings.append(
            "The recording was interrupted. What was counted until then is kept."
        )
    elif recording.ending == "time" and isinstance(target, Command):
        manifest.warnings.append(f"The command was stopped when {argument('duration')} had passed.")
    elif recording.ending == "ended" and not isinstance(target, Command):
        manifest.warnings.append(f"The recording stopped because {target.description} ended.")
    elif target.exit_status and not recording.failure:
        recording.failure = f"it {processes.fate(target.exit_status)}"
