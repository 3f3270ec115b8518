"""perfprint record"""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.base import redaction
from extractors.base.errors import InputError
from extractors.base.reasons import has_code
from extractors.cli import common, typed

if TYPE_CHECKING:
    from extractors.model.fingerprint import Fingerprint

SETTINGS = {"allow_interspersed_args": False}
_OF_ANY_PRINTED_COMMAND = (
    *("--print-perf-command", "--all", "--device", "--interval", "--duration", "--json"),
)


def record(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    pid: Annotated[
        int | None,
        typer.Option(min=1, max=2**31 - 1, help="A process, with its threads and children."),
    ] = None,
    cgroup: Annotated[
        str | None, typer.Option(help="A control group, a container's id or a pod's uid.")
    ] = None,
    whole_host: Annotated[
        bool, typer.Option("--all", help="Record everything on this host.")
    ] = False,
    children: Annotated[
        bool, typer.Option(help="With --pid, count the children that it already has.")
    ] = True,
    working_set: Annotated[
        bool,
        typer.Option(
            "--working-set",
            help="With --pid, the memory that it touches over time. Clears its referenced bits.",
        ),
    ] = False,
    prepare: Annotated[
        str | None, typer.Option(metavar="CMD", help="Fills and warms the service. Not counted.")
    ] = None,
    load: Annotated[
        str | None, typer.Option(metavar="CMD", help="Count the service only while this runs.")
    ] = None,
    requests: Annotated[
        float | None, typer.Option(metavar="N", help="How many it served, for figures per request.")
    ] = None,
    skip: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Leave out a start-up, as in 10s.")
    ] = None,
    interval: Annotated[str, typer.Option(help="The time between samples, as in 100ms.")] = "1s",
    duration: Annotated[
        str | None, typer.Option(help="When to stop. [default: at its end, or Ctrl-C]")
    ] = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    simulator: common.SimulatorOption = None,
    extra_pass: Annotated[
        list[str] | None,
        typer.Option(
            metavar="time|l2|tlb",
            help="When simulating, run it again: natively for IPC, or for callgrind's L2 or TLB.",
        ),
    ] = None,
    device: common.DeviceOption = common.DeviceApi.cpu,
    kernel: Annotated[
        str, typer.Option(metavar="REGEX", help="With --device, only these kernels.")
    ] = "",
    launch_skip: Annotated[
        int, typer.Option(min=0, metavar="N", help="With --device, leave out the first launches.")
    ] = 0,
    launch_count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --device, count only so many.")
    ] = None,
    output: common.RunFolder = None,
    print_perf_command: Annotated[
        bool, typer.Option("--print-perf-command", help="Print a command to run on another host.")
    ] = False,
    cpu: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="With --print-perf-command, the CPU, as in zen4."),
    ] = None,
    scheduler: common.Scheduler = None,
    timeout: Annotated[
        str, typer.Option(help="Give up on --prepare, --load or a fleet's host after this.")
    ] = "30min",
    resume: Annotated[
        bool, typer.Option("--resume", help="Record the hosts that the fleet in -o DIR lacks.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Measure a command, a process, a container or the whole host."""
    from extractors.record import monitor_command, perf_command
    from extractors.record.job import RecordJob
    from extractors.report import fingerprints, terminal
    from extractors.report.blocks import NextStep
    from extractors.store import folder

    given = sum(map(bool, (command, pid, cgroup is not None, whole_host)))
    if resume and not (scheduler and output):
        raise InputError("--resume continues a fleet's recording. Add --scheduler and -o DIR.")
    if (whole_host and given > 1) or not (given or print_perf_command or resume):
        raise InputError("Give one thing to record: -- COMMAND, --pid N, --cgroup G or --all.")
    if interval.isdigit() and int(interval) >= 10:
        raise InputError(f"--interval {interval} needs a unit: {interval}ms or {interval}s.")
    if not print_perf_command:
        typed.refuse("without --print-perf-command: a recording finds its own CPU", "--cpu")
    elif device == "cpu":
        when = "with --print-perf-command, whose script only counts its target with perf"
        typed.refuse_all_but(when, *_OF_ANY_PRINTED_COMMAND, "--pid", "--cgroup", "--cpu")
        if command:
            typed.refuse("on a printed command, which counts yours to its end", "--duration")
    else:
        if command or pid or cgroup:
            raise InputError("A GPU's monitor records the whole host. Give --all, or nothing.")
        typed.refuse_all_but("on the printed command for a GPU", *_OF_ANY_PRINTED_COMMAND)
        timing = RecordJob.checked(interval=interval, duration=duration)
        words = monitor_command.for_device(device.value, timing.interval, timing.duration)
        return _print_command(words, as_json)
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_pass,
    }
    target = {
        "pid": pid,
        "children": children,
        "working_set": working_set,
        "cgroup": cgroup,
        "device": device,
        "kernel": kernel,
        "launch_skip": launch_skip,
        "launch_count": launch_count,
    }
    window = {
        "prepare": prepare,
        "load": load,
        "requests": requests,
        "skip": skip,
        "timeout": timeout if prepare or load or scheduler is None else None,  # or only the hosts'
    }
    job = RecordJob.of(
        command or None,
        **window,
        interval=interval,
        duration=duration,
        keeps_stdout_clear=as_json,
        **target,
        **counting,
    )
    if print_perf_command:
        words = perf_command.for_target(cpu, command, pid, cgroup, job.schedule)
        return _print_command(words, as_json)
    if scheduler is not None:
        from extractors.fleet.dispatch import run_on_fleet

        show_fleet = partial(common.show_fleet, references=[], as_json=as_json)
        with common.showing_partial_result(show_fleet):
            return show_fleet(
                run_on_fleet(job, scheduler, output=output, timeout=timeout, resume=resume)
            )

    with common.showing_partial_result(partial(_show, as_json=as_json)):
        _show(fingerprint := job.run(output), as_json)
    terminal.note(f"Stored in {fingerprint.path}")
    recording = folder.read_manifest(Path(fingerprint.path or "")).recording
    if command and recording and recording.ending == "interrupted":
        raise typer.Exit(130)
    if not as_json and command and not fingerprint.comparable and device == "cpu":
        purpose = "to simulate the caches in place of counters"
        words = ["record", "--counters", "simulate", "--", *redaction.command(command)]
        terminal.suggest(NextStep(purpose, words))
    elif not as_json:
        terminal.suggest(fingerprints.next_step(fingerprint, fingerprint.path))
    return None


def _print_command(words: list[str], as_json: bool) -> None:
    if as_json:
        common.print_json({"format": 1, "command": words})
    else:
        print(shlex.join(words))


def _show(fingerprint: "Fingerprint", as_json: bool) -> None:
    from extractors.report import fingerprints, terminal

    if as_json:
        common.print_json(fingerprint.to_dict() | {"path": fingerprint.path})
    else:
        terminal.show(fingerprints.sections(fingerprint))
    terminal.warn(each for each in fingerprint.warnings if not has_code(each, "command_failed"))
