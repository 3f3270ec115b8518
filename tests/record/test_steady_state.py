"""Counting a service only under its load, and a live process's working set."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

from extractors.model.counters.plan import CounterPlan
from extractors.model.trace import Row, Series
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Recording
from tests.support import (
    PERFPRINT,
    model_host,
    needs,
    needs_counting,
    perfprint,
    values,
    wait_until,
)

SIMULATE = ("--counters", "simulate", "--llc-size", "4MiB")
TIME_ONLY = ("--counters", "none")


def left_running():
    """Everything here runs in the test's own folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cwd").readlink() == Path.cwd() and int(entry.name) != os.getpid():
                found.append((entry / "cmdline").read_text())
        except OSError:
            continue
    return found


@pytest.fixture
def server(built_program):
    yield built_program("server")
    assert not left_running()


def record(server, *flags, prepare="f 1", load="g 100", service=("serve",), output="run"):
    def client(words):
        return words if words.startswith(("sh ", "sleep ")) else f"{server} socket {words}"

    clients = ("--prepare", client(prepare), "--load", client(load))
    return perfprint(
        "record", *flags, *clients, "--json", "-o", output, "--", server, "socket", *service
    )


def test_only_the_load_is_counted_and_the_caches_are_warm(server):
    needs("valgrind")
    once = record(server, *SIMULATE, "--requests", 100).json
    often = record(
        server,
        *SIMULATE,
        "--requests",
        200,
        prepare="f 30",
        load="g 200",
        output="again",
        service=("serve", "detach"),
    ).json
    each = values(once["features"])["instructions_per_request"]
    assert 5_000 < each < 15_000
    assert values(often["features"])["instructions_per_request"] == approx(each, rel=0.01)
    assert once["counts"]["sim.llc_misses"] < 200  # of 100,000 probes of 32,768 lines
    assert values(once["features"])["dram_bytes_per_request"] < 2 * 64
    assert perfprint("extract", "run", "--json").json["features"] == once["features"]


def test_counters_attach_after_the_fill(server):
    needs_counting()
    faults = record(server, load="g 10").json["counts"]["page-faults"]
    assert faults < 20  # filling the table takes 512


# It faults in 4,000 pages as it starts, and 1,000 more once the trace shows that it is counted.
_START_UP_THEN_WORK = """
import mmap, os, sys, time
def touch(pages):
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory[:: mmap.PAGESIZE] = bytes(pages)
touch(4000)
open(sys.argv[1] + ".up", "w").close()
trace = sys.argv[1] + "/trace.csv"
while not (os.path.exists(trace) and b"task-clock" in open(trace, "rb").read()):
    time.sleep(0.02)
touch(1000)
os._exit(0)
"""


def test_skip_drops_a_start_up_and_nothing_after_it():
    needs_counting()
    for skip in (0.5, 2, 8, 32):  # until this host has finished the start-up within it
        began, run = time.time(), f"run{skip}"
        command = (sys.executable, "-S", "-c", _START_UP_THEN_WORK, run)
        flags = ("--skip", skip, "--interval", "50ms", "--json", "-o", run)
        result = perfprint("record", *flags, "--", *command).json
        if Path(f"{run}.up").stat().st_mtime < began + skip:
            break
    assert 0.05 <= result["duration_s"] <= time.time() - began - skip
    assert 1000 <= result["counts"]["page-faults"] < 1100
    too_short = perfprint("record", "--skip", "30s", "--", "true")
    assert "before --skip had passed" in too_short.refusal(3)
    assert not left_running()


@pytest.mark.parametrize(
    ("load", "flags", "cause"),
    [
        ("x 1", (), "the service was ended by signal 6"),
        ("sh -c 'sleep 60 & exit 7'", (), "the load command, sh, exited with status 7"),
        ("sleep 60", ("--timeout", "5s"), "was still running after 5 s"),
    ],
)
def test_a_failure_under_load_keeps_the_counts(server, load, flags, cause):
    result = record(server, *TIME_ONLY, *flags, "--requests", 5, load=load)
    assert result.status not in (0, 2) and cause in " ".join(result.err.split())
    kept = perfprint("extract", "run", "--json").json
    assert kept["intervals"] and any("no figures per request" in each for each in kept["warnings"])


def test_a_load_that_is_stopped_in_time_is_no_failure(server):
    found = record(server, *TIME_ONLY, "--duration", "0.2s", load="sleep 60").json
    assert any("load was stopped" in each for each in found["warnings"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prepare": "x 1"}, "Nothing was counted"),
        ({"prepare": "sh -c 'exit 4'"}, "the prepare command, sh, exited with status 4"),
        ({"service": ("g", "1")}, "exited with status 3 as it started"),
    ],
)
def test_a_failure_before_the_load_leaves_no_run(server, options, cause):
    assert cause in record(server, *TIME_ONLY, **options).refusal(3)
    assert not Path("run").exists()


def test_nothing_outlives_a_killed_recorder(server):
    words = [
        "record",
        *TIME_ONLY,
        "--load",
        "sleep 60",
        "-o",
        "run",
        "--",
        server,
        "socket",
        "serve",
        "detach",
    ]
    with subprocess.Popen([*PERFPRINT, *words], stderr=subprocess.DEVNULL) as recorder:
        wait_until(lambda: any(each.startswith("sleep") for each in left_running()))
        recorder.kill()
    wait_until(lambda: not left_running())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--load", "true && true"), "no shell"),
        (("--load", "echo 'open"), "quotes"),
        (("--load", "no-such-program"), "no such program"),
        (("--requests", "0"), "--requests"),
        (("--working-set",), "--working-set goes with --pid"),
        (("--no-children",), "--no-children goes with --pid"),
        (("--skip", "1s", "--load", "true", "--requests", "5"), "unknown share"),
    ],
)
def test_bad_requests_are_refused_before_anything_starts(flags, cause):
    assert cause in perfprint("record", *flags, "--", "touch", "ran").refusal()
    assert not Path("ran").exists()


def test_words_reach_a_client_unexpanded(server):
    assert (
        perfprint(
            "record", *TIME_ONLY, "--load", "touch '$HOME *'", "--", server, "socket", "serve"
        ).status
        == 0
    )
    assert Path("$HOME *").exists()


_HOT_AND_COLD = """
import mmap, os, signal
def filled(size):
    memory = mmap.mmap(-1, size << 20, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory[::4096] = bytes(size << 8)
    return memory
if child := os.fork():
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, 9))
    os.wait()
else:
    cold, hot = filled(128), filled(48)
    print(flush=True)
    while True:
        hot[::4096]
"""


def test_a_live_working_set_includes_children_unless_told_not_to():
    needs_counting()
    with subprocess.Popen(
        [sys.executable, "-S", "-c", _HOT_AND_COLD], stdout=subprocess.PIPE
    ) as parent:
        try:
            parent.stdout.readline()
            flags = ("record", "--pid", parent.pid, "--working-set", "--json", "--duration")
            family = perfprint(*flags, "1s", "-o", "family").json
            alone = perfprint(*flags, "0.2s", "--no-children", "-o", "alone").json
        finally:
            parent.terminate()
    seconds, touched = family["curves"]["working_set_bytes"]["points"][-1]
    # The interpreter's own pages also count as touched when another Python touches them.
    assert seconds >= 0.9 and 41 << 20 < touched < 64 << 20
    assert alone["curves"]["working_set_bytes"]["points"][-1][1] < 16 << 20
    assert family["counts"]["task-clock"] > 0 == alone["counts"].get("task-clock", 0)


def test_figures_per_request_come_from_a_pmus_counts_too():
    recording = Recording(target="all", whole_host=True, interval_s=1, requests=500)
    plan = CounterPlan(source="pmu", mode="pmu", vendor="intel")
    manifest = Manifest(
        kind="record",
        name="web",
        host=model_host(),
        counters=plan,
        recording=recording,
        complete=True,
    )
    with closing(RunWriter(Path("run"), manifest)) as run:
        for second in range(2):
            sockets = [(("socket", name),) for name in ("S0", "S1")]
            rows = [Row(Series("instructions", each, mode="u"), 1e6) for each in sockets]
            rows += [
                Row(Series(f"cas_count_{kind}", each), 1000)
                for each in sockets
                for kind in ("read", "write")
            ]
            run.trace.append(0, 0, second, 1, rows)
    found = perfprint("extract", "run", "--json").json
    assert found["features"]["instructions_per_request"]["source"] == "counted"
    assert values(found["features"])["instructions_per_request"] == 4e6 / 500
    assert values(found["features"])["dram_bytes_per_request"] == 64 * 8000 / 500
    assert found["caches"] == {"l1d": 32 << 10, "l2": 1 << 20, "llc": 32 << 20}
    assert (
        "instructions_per_request"
        not in perfprint("extract", "run", "--from", "1s", "--json").json["features"]
    )
