"""The printed script's --pid, with the real perf."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import children_of, needs, needs_counting, perfprint, wait_until, write_tree


@pytest.fixture(autouse=True)
def _perf():
    needs("perf")
    needs_counting()


@contextmanager
def running(script):
    with subprocess.Popen(["sh", "-c", script], start_new_session=True) as shell:
        try:
            yield shell.pid
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def run_printed(pid, **environment):
    printed = perfprint("record", "--print-perf-command", "--pid", pid, "--duration", "1s").out
    env = os.environ | environment
    return subprocess.run(["sh"], input=printed, text=True, env=env, capture_output=True)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_an_idle_shells_busy_grandchild_is_counted():
    Path("a) b").symlink_to("/bin/sh")  # such a name shifts the fields of /proc/PID/stat
    with running("""sh -c '"./a) b" -c "while :; do :; done"; :'; :""") as pid:
        (child,) = wait_until(lambda: children_of(pid))
        (grandchild,) = wait_until(lambda: children_of(child))
        before = cpu_seconds(grandchild)
        done = run_printed(pid)
        used = cpu_seconds(grandchild) - before
    assert done.returncode == 0, done.stderr
    found = perfprint("extract", "prod.csv", "--json").json
    # The kernel's account also covers the script's trials of events.
    assert 0.02 < found["cores"] * found["duration_s"] < 1.2 * used + 0.05


def test_a_child_that_ends_just_before_perf_starts_costs_nothing():
    with running("sleep 60; exec sleep 60") as pid:
        (child,) = wait_until(lambda: children_of(pid))
        end_child = f"kill {child}; while [ -d /proc/{child} ]; do sleep 0.01; done"
        late_perf = f'case $* in *,{child}*) {end_child} ;; esac\nPATH=${{PATH#*:}} exec perf "$@"'
        write_tree(Path("bin"), {"perf": f"#!/bin/sh\n{late_perf}"})
        Path("bin/perf").chmod(0o755)
        done = run_printed(pid, PATH=f"{Path('bin').absolute()}:{os.environ['PATH']}")
        assert not Path(f"/proc/{child}").exists()
    assert done.returncode == 0, done.stderr
    assert perfprint("extract", "prod.csv", "--json").json["duration_s"] > 0.9


def test_a_process_that_does_not_exist_is_a_failure():
    assert run_printed(2**31 - 1).returncode != 0
