"""What sweep and record do when they are given --scheduler."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from extractors.cli import common
from extractors.errors import HostError

if TYPE_CHECKING:
    from extractors.features.fleets import Entry, Kind
    from extractors.fingerprint import Fingerprint
    from extractors.fleet.dispatch import Job


class Place(NamedTuple):
    scheduler: str
    path: Path
    seconds: float
    resume: bool


def measure(
    kind: "Kind", job: "Job | None", place: Place, references: "list[Fingerprint]", as_json: bool
) -> None:
    from extractors.features import fleets
    from extractors.features.extraction import Options
    from extractors.fleet import cluster, dispatch
    from extractors.report import fleets as shown
    from extractors.report import terminal

    def finished(entry: "Entry") -> None:
        terminal.note(f"{entry.folder}: {entry.error or 'done'}", "red" if entry.error else "")

    scheduler, path, seconds, resume = place
    if job and not (resume and fleets.is_fleet(path)):
        roster = dispatch.new_roster(kind, job, path)
    else:
        roster = dispatch.stored_roster(path, kind, job)
    with cluster.connect(scheduler) as connected:
        dispatch.measure(connected, roster, path, seconds, finished)
    failed = roster.failed
    if any(not each.error for each in roster.hosts.values()):
        fleet = fleets.load_fleet(path, Options())
        failed = fleet.failed
        if as_json:
            head = {"format": roster.format, "path": str(path)}
            common.print_json(head | shown.to_dict(fleet, references))
        else:
            terminal.say(shown.headline(fleet))
            terminal.show_section(shown.section(fleet, references))
        terminal.note(f"Stored in {path}")
    if failed:
        name, why = next(iter(failed.items()))
        others = f" So did {len(failed) - 1:,} more." * (len(failed) > 1)
        raise HostError(
            f"{name} failed: {why.rstrip('.')}.{others} To do what is missing: "
            f"perfprint {roster.kind} --scheduler {scheduler} --resume -o {path}"
        )
