"""The installed perf, recorded here in each of its modes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import extractors
from tests.support import missing, needs, needs_counting

PAGES = 30_000
RAW = "software/config=2,period=1000/"  # page faults again, with commas in their name
# Touches a known number of pages, and talks while perf is writing.
WORK = f"""
import mmap, sys, time
pages = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
pages.madvise(mmap.MADV_NOHUGEPAGE)
pages[:: mmap.PAGESIZE] = bytes({PAGES})
print("touched 1,234 pages in 7 cycles", file=sys.stderr)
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


def recorded(options, env=None):
    needs("perf")
    needs_counting("system_wide" if "-a" in options else "software")
    events = f"task-clock,page-faults,instructions,duration_time,{RAW}"
    with Path("perf.txt").open("w") as file:
        command = ["perf", "stat", "-e", events, *options, "--", sys.executable, "-S", "-c", WORK]
        subprocess.run(command, stderr=file, env=os.environ | (env or {}), check=True)
    return extractors.extract("perf.txt")


def check(found, alone):
    faults = found.counts["page-faults"]
    assert PAGES < faults < (PAGES + 2_000 if alone else 100 * PAGES)
    # Some kernels lose a cgroup's clock, and perf then has no count to give.
    is_lost = re.search(rf"<not counted>.*{RAW}\W+(cgroup\W+)?/", Path("perf.txt").read_text())
    assert found.counts.get(RAW) == (None if is_lost else pytest.approx(faults, rel=0.02))
    assert 0.15 < found.duration_s < 10
    assert 1e7 < found.counts["task-clock"] < 1.2e9 * os.cpu_count() * found.duration_s
    assert found.runs == 1
    assert not any("lost" in warning for warning in found.warnings)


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
    found = extractors.extract("perf.txt", by="thread")
    assert [name.rpartition("-")[2] for name in found.parts] == ["run1", "run2", str(busy.pid)]
    assert found.counts["task-clock"] > 2e7
