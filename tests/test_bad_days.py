"""Kills, full disks, damaged caches, closed pipes and odd names."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

import extractors
from extractors.sources.harness import build
from extractors.store import fits
from tests.support import (
    PERFPRINT,
    ROOT,
    in_a_process,
    needs_counting,
    perfprint,
    wait_until,
    write_tree,
)

MOMENTS = int(os.environ.get("PERFPRINT_TEST_KILLS", 1))  # for each command and signal
TRACE = ROOT / "tests/stored/6423767/traces/web.csv"
POINT = ["--kernel", "read", "--set", "size=4KiB", "--counters", "none"]
SPACE = {"space.yaml": "knobs: {a: 1..40:+1}\nresult: stdout"}
SEARCH = ["tune", "--maximize", "qps", "--space", "space.yaml", "--evaluations", "10", "-o", "run"]
ANSWER = """echo '{"qps": {a}}'"""
JOBS = {
    "sweep": ["sweep", *POINT, "--set", "size=4KiB,8KiB,16KiB", "--repeats", "25", "-o", "run"],
    "record": [
        "record",
        "--interval",
        "20ms",
        "-o",
        "run",
        "sh",
        "-c",
        "setsid -f sleep 99; sleep 99",
    ],
    "tune": [*SEARCH, "sh", "-c", f"setsid -f sleep 99; sleep 0.03; {ANSWER}"],
}


def processes_in_this_folder():
    found = set()
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == Path.cwd():
                found.add(int(link.parent.name))
    return found - {os.getpid()}


def whole_lines(path):
    text = path.read_text() if path.exists() else ""
    return text[: text.rfind("\n") + 1]


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL], ids=str)
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("seed", range(MOMENTS))
def test_a_killed_job_leaves_no_process_and_loses_no_work(job, how, seed, compiler):
    write_tree(Path(), SPACE)
    before = processes_in_this_folder()
    running = subprocess.Popen([*PERFPRINT, *JOBS[job]], stderr=subprocess.PIPE, text=True)
    wait_until(Path("run/manifest.json").exists)
    time.sleep(random.Random(f"{job} {how} {seed}").uniform(0, 0.7))
    log = Path("run", "evaluations.jsonl" if job == "tune" else "trace.csv")
    finished = whole_lines(log)
    running.send_signal(how)
    assert "Traceback" not in running.communicate(timeout=60)[1]
    wait_until(lambda: processes_in_this_folder() <= before, 20)
    if job != "record":
        assert perfprint(job, "--resume", "-o", "run").status == 0
    assert whole_lines(log).startswith(finished)
    if job == "sweep":
        assert all(each.features for each in extractors.load_run("run").points)
    elif finished.count("duration_time") or job == "tune":
        assert perfprint("report", "run").status == 0


def test_a_daemon_is_followed_for_the_duration_or_else_stopped_with_a_warning():
    before = processes_in_this_folder()
    daemon = ("--json", "--", "setsid", "-f", "sleep", "99")
    assert perfprint("record", "--duration", "0.3s", *daemon).json["duration_s"] >= 0.3
    assert "in the background" in perfprint("record", *daemon).json["warnings"][0]
    assert processes_in_this_folder() <= before


def test_the_supervisor_is_not_counted_and_changes_no_environment(monkeypatch):
    needs_counting()
    monkeypatch.setenv("LC_ALL", "")
    monkeypatch.setenv("LANG", "C")  # Python would set LC_CTYPE
    monkeypatch.delenv("LC_CTYPE", raising=False)
    assert "LC_CTYPE" not in perfprint("record", "env").out
    faults = perfprint("record", "--json", "true").json["counts"]["page-faults"]
    assert 10 < faults < 300  # starting Python takes over a thousand


def test_commands_that_start_together_get_a_folder_each():
    started = [subprocess.Popen([*PERFPRINT, "record", "true"]) for _ in range(3)]
    assert [each.wait() for each in started] == [0, 0, 0]
    assert len([*Path("runs").glob("*/features.json")]) == 3


def test_a_search_that_ran_out_of_room_goes_on_when_there_is_some():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    write_tree(Path(), SPACE)
    wordy = f"[ $(ls run/evaluations | wc -l) -lt 2 ] || seq 9999 || exit 1; {ANSWER}"
    stopped = in_a_process(*SEARCH, "sh", "-c", wordy, preexec_fn=little_room)
    assert "File too large" in stopped.refusal(3)
    assert perfprint("tune", "--resume", "-o", "run", "--json").json["outcome"] == "maximized"
    assert not any(each.error for each in fits.read_log(Path("run")))


def test_a_search_passes_on_its_evaluations_warnings():
    write_tree(Path(), SPACE)
    found = perfprint(*SEARCH, "--json", "sh", "-c", f"setsid -f sleep 99; {ANSWER}").json
    assert "in the background" in " ".join(found["warnings"])


def test_a_damaged_cache_is_built_again(compiler, monkeypatch):
    monkeypatch.setenv("PERFPRINT_CACHE", "cache")
    write_tree(Path(), {"seven.c": "int main(void) { return 7; }"})

    def built():
        steps = {Path("seven.c").absolute(): ["cc"]}
        return build.compile_program("seven", steps, ["cc"], [], "").binary

    binary = built()
    objects = [*Path("cache/objects").glob("*.o")]
    for damage in (lambda data: data[:900], lambda data: random.Random(0).randbytes(len(data))):
        for path in (binary, *objects):
            path.write_bytes(damage(path.read_bytes()))
        assert subprocess.run([built()]).returncode == 7


def test_names_that_are_not_utf8(compiler):
    name = os.fsdecode(b"caf\xe9")
    Path(f"{name}.csv").write_bytes(TRACE.read_bytes())
    Path(f"{name}.sh").symlink_to("/bin/true")
    for words in (
        ["extract", f"{name}.csv", "-o", "x.yaml", "--csv", "x.csv"],
        ["record", "-o", "recorded", f"./{name}.sh"],
        ["sweep", *POINT, "-o", name],
        ["report", name, "-o", "x.html"],
        ["match", "x.yaml"],
    ):
        assert (done := perfprint(*words)).status == 0, done.err
    assert f"./{name}.sh" in json.loads(Path("recorded/manifest.json").read_text())["command"]


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_output_that_cannot_be_written_is_no_failed_check(form):
    command = [*PERFPRINT, "extract", TRACE, *form]
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    with open("/dev/full", "w") as full:  # noqa: PTH123
        no_room = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (closed.returncode, no_room.returncode) == (141, 3)
    assert "No space left" in no_room.stderr
    assert "Exception" not in closed.stderr + no_room.stderr


def test_too_few_descriptors_are_named(compiler):
    def few():
        resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))

    assert "ulimit -n" in in_a_process("sweep", *POINT, preexec_fn=few).refusal(3)


def test_control_characters_reach_no_table_or_printed_command():
    Path("traces").mkdir()
    for name in ("a\x1b[2J.csv", "b.csv"):
        Path("traces", name).write_bytes(TRACE.read_bytes())
    assert perfprint("extract", "traces", "--each", "--csv", "x.csv").status == 0
    assert "a\\x1b[2J" in Path("x.csv").read_text()
    assert "control" in perfprint("record", "--print-perf-command", "echo", "\x1b[2J").refusal()


def test_a_misspelt_knob_in_a_fit_is_not_exported_as_its_default():
    stored = ROOT / "tests/stored/format1/tune"
    write_tree(Path("fit"), {each.name: each.read_text() for each in stored.glob("*.json")})
    fit = json.loads(Path("fit/features.json").read_text())
    fit["params"]["sise"] = fit["params"].pop("size")
    Path("fit/features.json").write_text(json.dumps(fit))
    assert 'Did you mean "size"' in perfprint("replay", "fit", "--export", "out").refusal()
