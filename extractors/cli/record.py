"""perfprint record"""

import math
import shlex
from typing import Annotated

import typer

from extractors.cli import common, fleet
from extractors.errors import HostError, InputError

SETTINGS = {"allow_interspersed_args": False}


def record(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    pid: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="A process, with all its threads.")
    ] = None,
    cgroup: Annotated[str | None, typer.Option(help="A control group, by name or path.")] = None,
    whole_host: Annotated[bool, typer.Option("--all", help="Every CPU.")] = False,
    interval: Annotated[str, typer.Option(help="Between samples, as in 100ms.")] = "1s",
    duration: Annotated[str | None, typer.Option(help="[default: to its end, or Ctrl-C]")] = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    extra_pass: Annotated[
        list[str] | None,
        typer.Option(
            metavar="l2|tlb|time", help="When simulating, run the command again for this."
        ),
    ] = None,
    device: common.DeviceOption = common.Device.cpu,
    kernel: Annotated[
        str, typer.Option(metavar="REGEX", help="With --device, only these kernels.")
    ] = "",
    output: common.RunFolder = None,
    print_perf_command: Annotated[
        bool, typer.Option("--print-perf-command", help="Print a perf stat line, and stop.")
    ] = False,
    cpu: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The CPU that the line is for, as in zen4.")
    ] = None,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = "30min",
    resume: Annotated[
        bool, typer.Option("--resume", help="Record the hosts that the fleet in -o DIR lacks.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Fingerprint a command, a process, a cgroup or the whole host, and store the run."""
    from extractors import api
    from extractors.record import perf_command, profiled
    from extractors.record.run import Timing
    from extractors.report import fingerprints, terminal
    from extractors.sources import targets
    from extractors.store import folder as store

    given = sum(map(bool, (command, pid, cgroup is not None, whole_host)))
    if resume and not (scheduler and output):
        raise InputError("--resume continues a fleet's recording. Add --scheduler and -o DIR.")
    if given > 1 or not (given or print_perf_command or resume):
        raise InputError("Give one thing to record: -- COMMAND, --pid N, --cgroup G or --all.")
    if interval.isdigit() and int(interval) >= 10:
        raise InputError(f"--interval {interval} needs a unit: {interval}ms or {interval}s.")
    extras = common.words(extra_pass)
    timing = Timing(
        common.seconds("--interval", interval),
        common.seconds("--duration", duration) if duration else math.inf,
        "time" in extras,
    )
    if print_perf_command:
        words, notes = perf_command.for_target(cpu, command, pid, cgroup, timing)
        common.print_json({"format": 1, "command": words}) if as_json else print(shlex.join(words))
        for each in notes:
            terminal.note(each)
        return
    if cpu:
        raise InputError("--cpu goes with --print-perf-command. A recording finds its own CPU.")
    if extras and counters is not common.Counters.simulate and device == "cpu":
        raise InputError("--extra-pass goes with --counters simulate.")

    request = common.request(counters, llc_size, [each for each in extras if each != "time"])
    if scheduler is not None:
        from extractors.fleet.dispatch import RecordJob

        if pid or device != "cpu" or kernel or (given and not (command or duration)):
            raise InputError(
                "A fleet records its CPUs: give -- COMMAND, or --cgroup or --all with --duration."
            )
        job = RecordJob(
            command=command or None,
            cgroup=cgroup,
            request=request,
            interval=timing.interval,
            duration=timing.duration if duration else None,
            native_pass=timing.native_pass,
        )
        path, seconds = output or store.default_path("fleet"), common.seconds("--timeout", timeout)
        place = fleet.Place(scheduler, path, seconds, resume)
        fleet.measure("record", job if given else None, place, [], as_json)
        return

    target = targets.named(command or None, pid, cgroup, quiet_stdout=as_json)
    path = output or store.default_path(target.name)
    if device == "cpu" and not kernel:
        fingerprint = api.record_target(target, request, timing, path, terminal.note)
    elif isinstance(target, targets.Command) and device in ("cuda", "hip"):
        asked = profiled.Profiling(device.value, kernel, every_pass=bool(extras))
        profiled.record(target, asked, timing.duration, path, terminal.note)
        fingerprint = api.reduce_recording(path)
    else:
        raise InputError("A GPU application is recorded with: --device cuda|hip -- COMMAND.")
    if as_json:
        common.print_json(fingerprint.to_dict() | {"path": str(path)})
    else:
        fingerprints.show_fingerprint(fingerprint)
    terminal.warn(
        each for each in fingerprint.warnings if not each.startswith("The command failed")
    )
    recording = store.read_manifest(path).recording
    if recording and recording.failure:
        raise HostError(
            f"{target.name} failed: {recording.failure}. Its counts are kept in {path}."
        )
    terminal.note(f"Stored in {path}")
    if recording and recording.ending == "interrupted" and command:
        raise typer.Exit(130)
