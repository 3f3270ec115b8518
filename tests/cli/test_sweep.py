import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import extractors
from extractors.analysis import disturbance
from extractors.model.counters.events import TASK_CLOCK
from extractors.sources.harness.process import Harness
from extractors.sources.harness.protocol import Pace, slots_for
from extractors.store import folder as store
from extractors.sweep import slices
from tests.features.modelled import answer_for, store_run
from tests.support import (
    PERFPRINT,
    children_of,
    is_running,
    needs_counting,
    needs_cpus,
    perfprint,
    wait_until,
    without_module,
)

TINY = ("sweep", "--kernel", "read", "--set", "size=16KiB", "--counters", "none")
LONG = ("sweep", "--kernel", "read", "--set", "size=4KiB..1MiB", "--repeats", "12", "-o", "run")
pytestmark = pytest.mark.usefixtures("compiler")


def test_json_and_the_run_folder(two_runs):
    (folder, _), (printed, _) = two_runs
    assert printed.keys() >= {"format", "host", "features", "points", "matches"}
    assert {path.name for path in folder.iterdir()} == {
        "manifest.json",
        "trace.csv",
        "features.json",
    }
    assert json.loads((folder / "features.json").read_text())["points"] == printed["points"]
    for point in printed["points"]:
        speed = point["features"]["throughput_gbps"]
        if "low" in speed:
            assert speed["low"] <= speed["value"] <= speed["high"]
        else:  # a busy host left too few slices for a spread
            assert "Disturbed" in point["warnings"][0]
        assert speed["source"] == "timed"
        assert ("latency_ns" in point["features"]) == (point["kernel"] == "chase")
        assert "counters are off" in point["missing"]["ipc"]
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["placements"][0].keys() >= {"cpus", "huge_share", "page_bytes"}
    assert manifest["trials"][0]["chosen"]["streams"] == printed["points"][0]["params"]["streams"]


def test_every_point_is_at_no_distance_from_itself(two_runs):
    folder = two_runs[0][0]
    matches = perfprint("match", folder, "--against", folder, "--json").json["matches"]
    assert [each["distance"] for each in matches if each["subject"] == each["reference"]] == [0] * 4


def test_a_second_run_matches_level_for_level(tmp_path):
    def slower(point, repeat):
        return answer_for(point, 1.04 + repeat / 100)

    block = {"kernel": ["read", "chase"], "knobs": {"size": ["L1/4", "DRAM"]}}
    runs = (
        store_run(tmp_path / "first", block),
        store_run(tmp_path / "second", block, answer=slower),
    )
    matches = extractors.compare(*runs).best()
    assert len(matches) == 4
    assert all(match.subject.params == match.reference.params for match in matches)


def test_a_reference_with_nothing_shared_is_listed_not_fatal():
    result = perfprint(*TINY, "--against", "meta-feed-grace", "--json").json
    assert result["matches"] == []
    assert "--counters none" in result["not_comparable"]["meta-feed-grace"]


def test_dry_run_compiles_and_stores_nothing():
    found = perfprint("sweep", "stride", "--dry-run", "--json", env={"CC": "absent"}).json
    assert len(found["points"]) > 20
    assert found["expected_seconds"] > 1
    assert not list(Path().iterdir())


def test_software_events_are_read_on_every_thread():
    needs_cpus(2)
    needs_counting()
    extractors.run_sweep(kernel="read", knobs={"size": "64KiB", "threads": 2}, output="run")
    trace = store.read_trace(Path("run"), store.read_manifest(Path("run")))
    assert (trace.windows(trace.repeat >= 0).total("task_clock") > 0).all()

    # Against each thread's own CPU clock, which stops when it does, however busy the host is.
    manifest = store.read_manifest(Path("run"))
    (point,), cpus = manifest.points, manifest.placements[0]["cpus"]
    slots = slots_for([[TASK_CLOCK]], cpus)
    with Harness(manifest.build.command, cpus, point.slab_bytes, point.placement) as harness:
        answer = harness.run(point, Pace(iterations=300_000), 0, slots)
    (row,) = slices.counter_rows(slots, answer, {})
    assert row.value > 0.9 * sum(worker.cpu_ns for worker in answer.workers)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"PATH": "/nowhere"}, "No C compiler"),
        ({"CC": "no-such-cc"}, "not here"),
        ({"CFLAGS": "-Dvector=+"}, "did not compile"),
    ],
)
def test_compiler_trouble_leaves_no_folder(env, message):
    env = env | without_module("ziglang")
    assert message in perfprint(*TINY, "-o", "run", env=env).refusal(3)
    assert not Path("run").exists()


def test_another_run_is_never_overwritten(two_runs):
    folder = Path(shutil.copytree(two_runs[0][0], "run"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "already holds a run" in perfprint(*TINY, "-o", folder).refusal()
    assert "different sweep" in perfprint(*TINY, "-o", folder, "--resume").refusal()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_full_disk_is_one_message_and_the_run_resumes():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    assert perfprint(*TINY).status == 0  # compiles
    assert "cannot write" in perfprint(*LONG, "--counters", "none", preexec_fn=little_room).refusal(
        3
    )
    assert perfprint("sweep", "--resume", "-o", "run", "--json").json["complete"]


def begun_sweep():
    process = subprocess.Popen(
        [*PERFPRINT, *LONG, "--counters", "none"], stderr=subprocess.PIPE, text=True
    )
    trace = Path("run/trace.csv")
    wait_until(lambda: trace.exists() and trace.read_text().count("duration_time") > 10)
    (harness,) = children_of(process.pid)
    return process, harness


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_keeps_its_points_and_resumes(how):
    process, harness = begun_sweep()
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: not is_running(harness))
    kept = extractors.load_run("run")
    assert len(kept.points) == 9
    assert "interrupted" in kept.warnings[0]

    before = Path("run/trace.csv").read_text()
    assert perfprint("sweep", "--resume", "-o", "run", "--json").json["complete"]
    assert Path("run/trace.csv").read_text().startswith(before[: before.rindex("duration_time")])


def test_a_crashed_kernel_is_named():
    process, harness = begun_sweep()
    os.kill(harness, signal.SIGSEGV)
    message = process.communicate()[1]
    assert process.returncode == 3
    assert "crashed with signal 11" in message
    assert "Traceback" not in message


def test_a_busy_neighbour_is_noticed():
    cpu = min(os.sched_getaffinity(0))
    Path("long.yaml").write_text("kernel: chase\nknobs: {size: 16KiB}\nslice_ms: 40")
    spin = f"import os; os.sched_setaffinity(0, [{cpu}])\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as neighbour:
        try:
            result = perfprint("sweep", "long.yaml", "--counters", "none", "-o", "run", "--json")
        finally:
            neighbour.kill()
    assert result.json["points"][0]["warnings"][0].startswith("Disturbed")
    # A busy host may also steal or throttle, which would be named first.
    trace = store.read_trace(Path("run"), store.read_manifest(Path("run")))
    seen = zip(trace.total("off_cpu_time"), trace.total("preemptions"), trace.duration, strict=True)
    causes = {disturbance.causes(seconds, off, count, 0, 0) for off, count, seconds in seen}
    assert "another task preempted it" in causes
