"""Reads counts into a run's trace, one window for each interval."""

import time
from typing import Protocol

from extractors.model.trace import Row, event_key
from extractors.sources.source import RecordingSetup
from extractors.store.folder import RunWriter
from extractors.store.manifest import Ending


class IntervalReader(Protocol):
    def start(self) -> None: ...

    def sample(self) -> list[Row]:
        """The counts since the last call."""
        ...


def record_intervals(run: RunWriter, reader: IntervalReader, setup: RecordingSetup) -> set[str]:
    """Records until the target ends, the time is up, or Ctrl-C. Returns what counted, by key."""
    target, (interval, duration) = setup.target, setup.schedule
    reader.start()
    epoch = time.monotonic()
    target.start()
    start, counted = 0.0, set()
    ending: Ending = ""
    while not ending:
        due = min((start // interval + 1) * interval, duration)
        if due - start < interval / 10 and due < duration:  # rounding, or a late wake-up
            due = min(due + interval, duration)
        try:
            ending = "ended" if target.ended_within(max(0, epoch + due - time.monotonic())) else ""
        except KeyboardInterrupt:
            ending = "interrupted"
        rows = reader.sample()
        now = time.monotonic() - epoch
        run.trace.append(0, 0, start, now - start, rows + target.busy_time_rows(rows))
        counted |= {event_key(row.series.event) for row in rows if row.value > 0}
        start, ending = now, ending or ("time" if now >= duration else "")
    target.close()
    setup.recording.ending = ending
    return counted
