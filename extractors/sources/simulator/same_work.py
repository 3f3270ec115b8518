"""Whether a command's simulated and native runs did the same work, so that they may be combined."""

from collections.abc import Mapping
from dataclasses import dataclass

from extractors.base.caller import argument
from extractors.base.reasons import Reason
from extractors.base.units import format_size
from extractors.store.manifest import NativeRun

# Logs and progress lines follow the clock, and a runtime reads /proc for itself.
_IO_SLACK_BYTES, _IO_SLACK_SHARE = 256 << 10, 0.1
# Below this share of its time, a slowed service holds a timed load back by no more than that.
_BUSY_SHARE = 0.1
# Of the simulator's own time, at least this much must show as a longer run of a fixed load.
_LEAST_DELAY = 0.15
_HIGHEST_IPC = 8  # the widest server cores retire eight instructions in a cycle
# Cycles for each event, on a slow core that overlaps nothing.
_MOST_CYCLES = {
    "sim.instructions": 4,
    "system_calls": 1000,  # the way back from the kernel is charged to user time
    "sim.string_bytes": 1,
    "sim.branch_misses": 30,
    "sim.l1d_misses": 20,
    "sim.l1i_misses": 20,
    "sim.l2_misses": 1000,  # a guest may get little of the LLC that it is told of
    "sim.llc_misses": 1000,
    "sim.dtlb_misses": 300,
}


@dataclass(frozen=True)
class SimulatedRun:
    """What is known of the counted part. The defaults are for a simulator that cannot tell."""

    seconds: float
    user_seconds: float
    counts: Mapping[str, float]
    io_bytes: int | None = None
    reads_the_clock: bool = True
    asks_cpuid: bool = True


def difference(simulated: SimulatedRun, native: NativeRun, ghz: float, has_load: bool) -> str:
    """Why the two runs did different work, with the remedy. Empty if nothing shows that."""
    remedy = "Give it a fixed amount of work, which is the same in every run"
    if has_load:
        remedy = f"Give {argument('load')} a fixed number of requests, not a time to run for"
    evidence = _evidence(simulated, native, native.user_seconds * ghz * 1e9, has_load)
    what = f"the simulated and the native run did different work: {evidence}"
    return Reason("other_work", what, remedy) if evidence else ""


def _evidence(simulated: SimulatedRun, native: NativeRun, cycles: float, has_load: bool) -> str:
    if simulated.io_bytes is not None and native.io_bytes is not None:
        fewer, more = sorted([simulated.io_bytes, native.io_bytes])
        if more - fewer > _IO_SLACK_BYTES + _IO_SLACK_SHARE * more:
            return (
                f"they read and wrote {format_size(simulated.io_bytes)} "
                f"and {format_size(native.io_bytes)}"
            )
        if has_load and fewer > 4 * _IO_SLACK_BYTES:
            return ""  # the same traffic, even if the load keeps to a rate
    if _ran_by_the_clock(simulated, native, has_load):
        return (
            f"they took {simulated.seconds:.3g} s and {native.seconds:.3g} s, "
            "though the simulator is far slower"
        )
    if native.other_code or not native.can_be_timed:
        return ""
    if (ipc := simulated.counts["sim.instructions"] / cycles) > _HIGHEST_IPC:
        return f"no core runs {ipc:.3g} instructions in a cycle"
    most = sum(cost * simulated.counts.get(event, 0) for event, cost in _MOST_CYCLES.items())
    if cycles > most and (has_load or simulated.reads_the_clock):
        return f"the simulated work would not fill {native.user_seconds:.3g} s of CPU time"
    return ""


def _ran_by_the_clock(simulated: SimulatedRun, native: NativeRun, has_load: bool) -> bool:
    # On a busy host, a program that always has work gets only a share of a CPU. The native run
    # tells how small a share. If it cannot, that is because several threads were queued.
    busy_seconds = simulated.seconds
    if native.lost_seconds is not None and native.lost_seconds < native.seconds:
        share = 1 - native.lost_seconds / native.seconds
        busy_seconds = min(simulated.user_seconds / share, simulated.seconds)
    if has_load:
        is_as_long = simulated.seconds - native.seconds < _LEAST_DELAY * busy_seconds
        return is_as_long and busy_seconds > _BUSY_SHARE * simulated.seconds
    # A whole command also pays for Valgrind's start, so the two are further apart.
    is_busy = busy_seconds > simulated.seconds / 2
    return simulated.reads_the_clock and is_busy and simulated.seconds < 2 * native.seconds
