"""The installed perf, recorded here in each of its modes."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import extractors
from tests.support import missing, needs, needs_counting

PAGES = 30_000
RAW = "software/config=2,period=1000/"  # page faults again, with commas in their name
EVENTS = f"task-clock,page-faults,instructions,duration_time,{RAW}"
TALK = b"touched 1,234 pages in 7 cycles\n"
# Touches a known number of pages, and talks.
WORK = f"""
import mmap, os, time
pages = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
pages.madvise(mmap.MADV_NOHUGEPAGE)
pages[:: mmap.PAGESIZE] = bytes({PAGES})
os.write(1, {TALK!r})
time.sleep(0.15)
"""
FORMS = {"text": [], "csv": ["-x,"], "semicolon": ["-x;"], "json": ["-j"]}
SYSTEM = [
    "-a",
    "-a -A",
    "-a --per-core",
    "-a --per-die",
    "-a --per-socket",
    "-a --per-node",
    "-a --for-each-cgroup /",
]


@pytest.fixture(scope="module")
def locales(tmp_path_factory):
    needs("localedef")
    folder = tmp_path_factory.mktemp("locales")
    for name in ("de_DE", "fr_FR", "en_IN"):
        if subprocess.run(
            ["localedef", "-i", name, "-f", "UTF-8", folder / f"{name}.UTF-8"]
        ).returncode:
            missing("locale sources (Debian: locales)")
    return folder


def writes_of(options, env=None):
    """perf's and the program's, one by one."""
    needs("perf")
    needs_counting("system_wide" if "-a" in options else "software")
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = ["perf", "stat", "-e", EVENTS, *options, "--", sys.executable, "-S", "-c", WORK]
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | (env or {})
    ) as perf:
        theirs.close()
        with ours:
            writes = list(iter(lambda: ours.recv(1 << 16), b""))
    assert perf.returncode == 0
    writes.remove(TALK)
    return writes


def extracted(writes, talk_at):
    Path("perf.txt").write_bytes(b"".join([*writes[:talk_at], TALK, *writes[talk_at:]]))
    return extractors.extract("perf.txt")


def recorded(options, env=None):
    """Left to chance, the talk would now and then cut into a line."""
    return extracted(writes_of(options, env), talk_at=0)


def check(result, alone):
    faults = result.counts["page-faults"]
    assert PAGES < faults < (PAGES + 2_000 if alone else 100 * PAGES)
    # Some kernels lose a cgroup's clock, and perf then has no count to give.
    is_lost = re.search(rf"<not counted>.*{RAW}\W+(cgroup\W+)?/", Path("perf.txt").read_text())
    assert result.counts.get(RAW) == (None if is_lost else pytest.approx(faults, rel=0.02))
    assert 0.15 < result.duration_s < 10
    assert 1e7 < result.counts["task-clock"] < 1.2e9 * os.cpu_count() * result.duration_s
    assert result.runs == 1
    assert not any("lost" in warning for warning in result.warnings)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "mode", ["", "-r2", "-I50", "-I50 --summary", *SYSTEM, "-I50 -a --per-socket"]
)
def test_each_mode(form, mode):
    check(recorded([*FORMS[form], *mode.split()]), alone="-a" not in mode)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["de_DE", "fr_FR", "en_IN"])
def test_each_locale(locales, form, name):
    env = {"LOCPATH": str(locales), "LC_ALL": f"{name}.UTF-8"}
    check(recorded([*FORMS[form], *["-I50"] * (name != "fr_FR")], env), alone=True)


@pytest.mark.parametrize("form", ["text", "csv", "json"])
@pytest.mark.parametrize("mode", ["-I50", "-I50 -a --per-socket"])
def test_talk_between_any_two_writes_adds_no_event_and_hides_no_loss(form, mode):
    writes = writes_of([*FORMS[form], *mode.split()])
    whole = extracted(writes, talk_at=0).counts
    outcomes = [extracted(writes, n) for n in range(100)]
    for result in outcomes:
        assert result.counts.keys() == whole.keys()
        assert result.counts == whole or any("lost" in warning for warning in result.warnings)
    assert sum(result.counts == whole for result in outcomes) > len(outcomes) / 2


@pytest.mark.parametrize("form", FORMS)
def test_per_thread_and_appended_runs(form):
    needs("perf")
    needs_counting()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            watch = [
                "--per-thread",
                "-p",
                str(busy.pid),
                "-e",
                "task-clock",
                "--append",
                "-o",
                "perf.txt",
            ]
            for _ in range(2):
                subprocess.run(["perf", "stat", *FORMS[form], *watch, "sleep", "0.1"], check=True)
        finally:
            busy.kill()
    result = extractors.extract("perf.txt", by="thread")
    assert [name.rpartition("-")[2] for name in result.parts] == ["run1", "run2", str(busy.pid)]
    assert result.counts["task-clock"] > 2e7
