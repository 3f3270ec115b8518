import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

import extractors
from benchmarks.fleet import write_hosts
from extractors.fleet import cluster, tuning
from extractors.store.fits import Evaluation
from tests.support import (
    PERFPRINT,
    children_of,
    is_running,
    needs,
    needs_counting,
    needs_module,
    perfprint,
    values,
    wait_until,
    without_module,
)

SMALL = ("--kernel", "read", "--set", "size=16KiB,64KiB", "--counters", "none")


def roster(folder="fleet"):
    return json.loads(Path(folder, "fleet.json").read_text())["hosts"]


def test_each_host_is_swept_once_and_its_name_stays_in_the_folder(three_hosts, compiler, tmp_path):
    shown = perfprint("sweep", *SMALL, "--scheduler", three_hosts.address, "-o", "fleet", "--json")
    assert shown.json["failed"] == {}
    assert roster().keys() == {"a", "b", "../../c"}
    folders = [path for path in Path("fleet").iterdir() if path.is_dir()]
    assert [len(extractors.load_run(each).points) for each in folders] == [2, 2, 2]
    assert [each.name for each in tmp_path.iterdir()] == ["fleet"]
    assert len(extractors.load("fleet")) == 2
    again = perfprint("sweep", *SMALL, "--scheduler", three_hosts.address, "-o", "fleet")
    assert "already holds" in again.refusal()


def test_each_host_refines_its_sweep_toward_the_reference(empty_fleet, compiler):
    needs("valgrind")
    empty_fleet.add("a")
    Path("prod.yaml").write_text("features: {llc_mpki: 2, dram_bytes_per_ki: 300}")
    sweep = ("sweep", "--kernel", "stride", "--set", "size=16MiB", "--llc-size", "2MiB")
    fleet = ("--scheduler", empty_fleet.address, "-o", "fleet")
    assert perfprint(*sweep, "--repeats", 1, "--against", "prod.yaml", *fleet).status == 0
    assert perfprint("match", "fleet", "--against", "prod.yaml", "--check").status == 0


def test_two_users_never_measure_one_host_at_once(three_hosts):
    needs_counting()
    record = [*PERFPRINT, "record", "--scheduler", three_hosts.address, "-o"]
    line = f"echo $PERFPRINT_BOOT_ID {{}} >> {Path('log').absolute()}"
    script = f"{line.format('start')}; sleep 2; {line.format('end')}"
    users = [subprocess.Popen([*record, name, "--", "sh", "-c", script]) for name in "xy"]
    assert [each.wait(120) for each in users] == [0, 0]
    events = [line.split() for line in Path("log").read_text().splitlines()]
    for host in ("a", "b", "../../c"):
        assert [what for who, what in events if who == host] == ["start", "end"] * 2
    assert extractors.extract("x").hosts == 3


def test_a_killed_worker_costs_only_its_host_and_resume_does_the_rest(empty_fleet, compiler):
    *_, doomed = empty_fleet.add("a", "a", "b", "c")
    command = [*PERFPRINT, "sweep", *SMALL, "--repeats", "40", "-o", "fleet"]
    sweep = subprocess.Popen([*command, "--scheduler", empty_fleet.address], stderr=subprocess.PIPE)
    (measurement,) = wait_until(lambda: children_of(doomed.pid))
    wait_until(lambda: children_of(measurement))
    doomed.kill()
    said = sweep.communicate(timeout=120)[1].decode()
    assert sweep.returncode == 3
    assert f"error: {roster()['c']['folder']} failed: its worker died" in said
    assert not is_running(measurement)
    traces = [Path("fleet", roster()[host]["folder"], "trace.csv") for host in "ab"]
    assert all(extractors.load_run(each.parent).manifest.complete for each in traces)

    before = [each.read_bytes() for each in traces]
    empty_fleet.add("c")
    resumed = perfprint("sweep", "--resume", "-o", "fleet", "--scheduler", empty_fleet.address)
    assert (resumed.status, resumed.err.count(": done")) == (0, 1)
    assert [each.read_bytes() for each in traces] == before
    assert [each["error"] for each in roster().values()] == [""] * 3


def test_a_hung_worker_costs_only_its_host(empty_fleet):
    needs_counting()
    _, doomed = empty_fleet.add("a", "b")
    began = time.monotonic()
    assert perfprint("record", "--scheduler", empty_fleet.address, "--", "true").status == 0
    ample = 5 + 2 * (time.monotonic() - began)  # for a sound host, however busy this one is
    options = ["--scheduler", empty_fleet.address, "--timeout", f"{ample:.1f}s", "-o", "fleet"]
    only_a_ends = ["sh", "-c", "[ $PERFPRINT_BOOT_ID = a ] || sleep 600"]
    wait_until(lambda: not children_of(doomed.pid))
    record = subprocess.Popen([*PERFPRINT, "record", *options, "--", *only_a_ends])
    wait_until(lambda: children_of(doomed.pid))
    doomed.send_signal(signal.SIGSTOP)
    assert record.wait(ample + 120) == 3
    assert roster()["a"]["error"] == ""
    assert "did not answer" in roster()["b"]["error"]


def test_a_cluster_with_no_worker_or_another_version_is_refused(empty_fleet):
    sweep = ("sweep", *SMALL, "--scheduler", empty_fleet.address, "-o", "fleet")
    assert "no worker" in perfprint(*sweep).refusal(3)
    empty_fleet.add("a", preload="import extractors.base.version as v; v.__version__ = '0.0.1'")
    assert "perfprint is 0.0.1 on the worker" in perfprint(*sweep).refusal(3)
    assert not Path("fleet").exists()


def test_an_unreachable_scheduler_or_a_missing_extra_gets_one_message():
    needs_module("distributed")
    with socket.socket() as closed:  # bound, so that nothing else can be listening there
        closed.bind(("127.0.0.1", 0))
        sweep = ("sweep", "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        assert "Cannot reach a Dask scheduler" in perfprint(*sweep).refusal(3)
        assert "perfprint[fleet]" in perfprint(*sweep, env=without_module("distributed")).refusal(3)


def test_serial_pooled_and_distributed_extraction_agree_in_any_order(three_hosts, tmp_path):
    paths = write_hosts(tmp_path / "hosts", 40)
    serial = perfprint("extract", "hosts", "--jobs", 1, "--json").json
    for arguments in (["hosts", "--jobs", 2], [*paths[::-1], "--scheduler", three_hosts.address]):
        other = perfprint("extract", *arguments, "--json").json
        assert (other["features"], other["parts"]) == (serial["features"], serial["parts"])
    assert "ipc" in values(serial["features"])


def test_a_search_is_spread_and_scored_against_each_hosts_baseline(three_hosts):
    """Host b is twice as fast at everything, which must not make its candidates win."""
    Path("space.yaml").write_text("knobs: {x: {low: 1, high: 9, default: 1}}\nresult: stdout\n")
    program = (
        "import json, os; x = int(os.environ['x']); fast = os.environ['PERFPRINT_BOOT_ID'] == 'b';"
        "print(json.dumps(dict(qps=(100 - (x - 6) ** 2) * (1 + fast))))"
    )
    options = ("--maximize", "qps", "--space", "space.yaml", "--evaluations", 13, "-o", "fit")
    scheduler = ("--scheduler", three_hosts.address, "--json")
    fit = perfprint("tune", *options, *scheduler, "--", sys.executable, "-c", program).json
    assert fit["params"] == {"x": 6}
    log = map(json.loads, Path("fit/evaluations.jsonl").read_text().splitlines())
    explored = [each for each in log if each.get("stage", "search") == "search"]
    assert len({each["host"] for each in explored}) == 3
    gains = {e["features"]["qps"]["value"] / (100 - (e["params"]["x"] - 6) ** 2) for e in explored}
    assert max(gains) == pytest.approx(min(gains))


def test_shares_and_simulated_figures_are_not_rescaled():
    def measured(scale):
        features = {
            "dram_gbps": {"value": 10 * scale, "source": "counted"},
            "llc_miss_ratio": {"value": 0.1 * scale, "source": "counted"},
            "llc_mpki": {"value": scale, "source": "simulated"},
        }
        return Evaluation(params={}, features=features)

    found = tuning.rescaled(measured(4), own=measured(2), first=measured(1))
    assert found.values == {"dram_gbps": 20, "llc_miss_ratio": 0.4, "llc_mpki": 4}


def test_the_cc_extra_stands_in_for_a_compiler():
    needs_module("ziglang")
    swept = perfprint("sweep", *SMALL, "-o", "run", "--json", env={"PATH": "/nowhere", "CC": ""})
    assert values(swept.json["points"][0]["features"])["throughput_gbps"] > 0
    assert "-mcpu=baseline" in extractors.load_run("run").manifest.build.flags


def test_the_nannys_settings_do_not_reach_the_users_program(empty_fleet):
    of_nanny = {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536", "PYTHONHASHSEED": "6640"}
    empty_fleet.add("a", **of_nanny, MKL_NUM_THREADS="12")
    script = f"env > {Path('env').absolute()}"
    assert perfprint("record", "--scheduler", empty_fleet.address, "sh", "-c", script).status == 0
    seen = dict(line.partition("=")[::2] for line in Path("env").read_text().splitlines())
    assert (seen.keys() & of_nanny, seen["MKL_NUM_THREADS"]) == (set(), "12")


def test_nothing_starts_on_a_busy_host_once_its_client_has_gone(three_hosts):
    from distributed import Client, Lock

    record = ["record", "--scheduler", three_hosts.address]
    touch = ["sh", "-c", f"touch {Path.cwd()}/ran-$(basename $PERFPRINT_BOOT_ID)"]
    with Client(three_hosts.address) as other_user:
        with Lock("perfprint-host-a"):
            late = perfprint(*record, "--timeout", "6s", "-o", "late", *touch)
            assert "busy with another measurement" in late.err
            Path("ran-b").unlink(missing_ok=True)
            killed = subprocess.Popen([*PERFPRINT, *record, "-o", "killed", *touch])
            wait_until(Path("ran-b").exists)
            killed.kill()
            killed.wait()
            wait_until(lambda: not any(other_user.processing().values()))
            time.sleep(0.5)  # for the scheduler to tell the worker
        busy = lambda dask_worker: dask_worker.state.executing_count  # noqa: E731
        wait_until(lambda: not any(other_user.run(busy).values()))
    assert not Path("ran-a").exists()
    resumed = perfprint(*record, "--resume", "-o", "late")
    assert "Running the command that is stored in late: sh ..." in resumed.err
    assert Path("ran-a").exists()


def test_a_fleet_keeps_its_commands_arguments_in_one_private_file(three_hosts):
    record = ["record", "--scheduler", three_hosts.address, "-o", "fleet"]
    commands = ["--prepare", "true s3cr3t", "--load", "true s3cr3t", "sh", "-c", "sleep 60 #s3cr3t"]
    results = [perfprint(*record, "--counters", "none", *commands), perfprint(*record, "--resume")]
    results.append(perfprint("report", "fleet", "-o", "page.html"))
    assert [each.status for each in results] == [0, 0, 0]
    assert not any("s3cr3t" in each.out + each.err for each in results)
    holding = [
        each for each in Path().rglob("*") if each.is_file() and b"s3cr3t" in each.read_bytes()
    ]
    assert [(str(each), each.stat().st_mode & 0o777) for each in holding] == [
        ("fleet/.commands.json", 0o600)
    ]


def test_one_unanswered_question_to_the_scheduler_loses_no_host(three_hosts, monkeypatch):
    with cluster.connect(three_hosts.address) as fleet:
        monkeypatch.setattr(fleet.client, "nthreads", mock.Mock(side_effect=OSError))
        assert fleet._alive() == {*fleet.workers}
        assert not all(fleet._alive() for _ in range(10))
