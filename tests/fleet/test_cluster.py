"""What only a real Dask cluster can show. test_dispatch.py has the rest."""

import json
import signal
import socket
import subprocess
import time
from pathlib import Path
from unittest import mock

import extractors
from benchmarks.fleet import write_hosts
from extractors.fleet import dask_cluster, worker
from extractors.fleet.dask_cluster import DaskCluster
from tests.support import (
    PERFPRINT,
    children_of,
    is_running,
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
    shown = perfprint("sweep", *SMALL, three_hosts.flag, "-o", "fleet", "--json")
    assert shown.json["failed"] == {}
    assert roster().keys() == {"a", "b", "../../c"}
    folders = [path for path in Path("fleet").iterdir() if path.is_dir()]
    assert [len(extractors.load_run(each).points) for each in folders] == [2, 2, 2]
    assert [each.name for each in tmp_path.iterdir()] == ["fleet"]
    assert len(extractors.load("fleet")) == 2
    again = perfprint("sweep", *SMALL, three_hosts.flag, "-o", "fleet")
    assert "already holds" in again.refusal()


def test_two_users_never_measure_one_host_at_once(three_hosts):
    needs_counting()
    record = [*PERFPRINT, "record", three_hosts.flag, "-o"]
    line = f"echo $PERFPRINT_BOOT_ID {{}} >> {Path('log').absolute()}"
    first_waits = f"mkdir {Path.cwd()}/seen-$(basename $PERFPRINT_BOOT_ID) && sleep 2"
    script = f"{line.format('start')}; {first_waits}; {line.format('end')}"
    users = [subprocess.Popen([*record, name, "--", "sh", "-c", script]) for name in "xy"]
    assert [each.wait(120) for each in users] == [0, 0]
    events = [line.split() for line in Path("log").read_text().splitlines()]
    for host in ("a", "b", "../../c"):
        assert [what for who, what in events if who == host] == ["start", "end"] * 2
    assert extractors.extract("x").hosts == 3


def test_a_killed_worker_costs_only_its_host_and_resume_does_the_rest(empty_fleet):
    _, doomed = empty_fleet.add("a", "c")
    started, restarted = Path("started").absolute(), Path("restarted").absolute()
    script = f"[ $PERFPRINT_BOOT_ID = a -o -e {restarted} ] || {{ touch {started}; sleep 600; }}"
    command = [*PERFPRINT, "record", empty_fleet.flag, "-o", "fleet", "sh", "-c", script]
    record = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(started.exists)
    (measurement,) = children_of(doomed.pid)
    doomed.kill()
    said = record.communicate(timeout=120)[1]
    assert record.returncode == 3
    assert f"error: {roster()['c']['folder']} failed: its worker died" in said
    wait_until(lambda: not is_running(measurement))
    folder = Path("fleet", roster()["a"]["folder"])
    assert json.loads((folder / "manifest.json").read_text())["complete"]

    before = (folder / "trace.csv").read_bytes()
    restarted.touch()
    empty_fleet.add("c")
    resumed = perfprint("record", "--resume", "-o", "fleet", empty_fleet.flag)
    assert (resumed.status, resumed.err.count(": done")) == (0, 1)
    assert (folder / "trace.csv").read_bytes() == before
    assert [entry["error"] for entry in roster().values()] == [""] * 2


def test_a_hung_worker_costs_only_its_host(empty_fleet, monkeypatch):
    _, doomed = empty_fleet.add("a", "b")
    run = DaskCluster.run

    def run_with_b_hung(cluster, boot_id, job, seconds):
        """Only b's time is cut, so a has enough however busy this host is."""
        if boot_id == "b":
            doomed.send_signal(signal.SIGSTOP)
        return run(cluster, boot_id, job, 0.5 if boot_id == "b" else seconds)

    monkeypatch.setattr(DaskCluster, "run", run_with_b_hung)
    monkeypatch.setattr(dask_cluster, "_GRACE_SECONDS", 0)
    assert perfprint("record", empty_fleet.flag, "-o", "fleet", "--", "true").status == 3
    assert roster()["a"]["error"] == ""
    assert "did not answer" in roster()["b"]["error"]


def test_a_scheduler_that_dies_stops_the_hosts_with_one_message(empty_fleet):
    (host,), scheduler = empty_fleet.add("a"), empty_fleet.processes[0]
    command = [*PERFPRINT, "record", empty_fleet.flag, "sleep", "600"]
    record = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: children_of(host.pid))
    scheduler.kill()
    said = record.communicate(timeout=120)[1]
    assert (record.returncode, said.count("error: "), "Traceback" in said) == (3, 1, False)
    wait_until(lambda: not children_of(host.pid))


def test_a_cluster_with_no_worker_or_another_version_is_refused(empty_fleet):
    sweep = ("sweep", *SMALL, empty_fleet.flag, "-o", "fleet")
    assert "no worker" in perfprint(*sweep).refusal(3)
    empty_fleet.add("a", preload="import extractors.base.version as v; v.__version__ = '0.0.1'")
    assert "perfprint is 0.0.1 on the worker" in perfprint(*sweep).refusal(3)
    assert not Path("fleet").exists()


def test_an_unreachable_scheduler_or_a_missing_extra_gets_one_message(monkeypatch):
    monkeypatch.setattr(dask_cluster, "_CONNECT_SECONDS", 0.2)
    needs_module("distributed")
    with socket.socket() as closed:  # bound, so that nothing else can be listening there
        closed.bind(("127.0.0.1", 0))
        sweep = ("sweep", f"--scheduler=tcp://127.0.0.1:{closed.getsockname()[1]}")
        assert "Cannot reach a Dask scheduler" in perfprint(*sweep).refusal(3)
        assert "perfprint[fleet]" in perfprint(*sweep, env=without_module("distributed")).refusal(3)


def test_serial_pooled_and_distributed_extraction_agree_in_any_order(three_hosts, tmp_path):
    paths = write_hosts(tmp_path / "hosts", 40)
    serial = perfprint("extract", "hosts", "--jobs", 1, "--json").json
    for arguments in (["hosts", "--jobs", 2], [*paths[::-1], three_hosts.flag]):
        other = perfprint("extract", *arguments, "--json").json
        assert (other["features"], other["parts"]) == (serial["features"], serial["parts"])
    assert "ipc" in values(serial["features"])


def test_the_cc_extra_stands_in_for_a_compiler():
    needs_module("ziglang")
    swept = perfprint("sweep", *SMALL, "-o", "run", "--json", env={"PATH": "/nowhere", "CC": ""})
    assert values(swept.json["points"][0]["features"])["throughput_gbps"] > 0
    assert "-mcpu=baseline" in extractors.load_run("run").manifest.build.flags


def test_the_nannys_settings_do_not_reach_the_users_program(three_hosts):
    job = extractors.RecordJob.of(["sh", "-c", f"env > {Path('env').absolute()}"])
    with dask_cluster.connect(three_hosts.address) as cluster:
        assert cluster.run("a", worker.to_json(job), 120).error == ""
    seen = dict(line.partition("=")[::2] for line in Path("env").read_text().splitlines())
    assert (seen.keys() & three_hosts.OF_NANNY, seen["MKL_NUM_THREADS"]) == (set(), "12")


def test_nothing_starts_on_a_busy_host_once_its_client_has_gone(three_hosts):
    from distributed import Client, Lock

    record = ["record", three_hosts.flag]
    touch = ["sh", "-c", f"touch {Path.cwd()}/ran-$(basename $PERFPRINT_BOOT_ID)"]
    with Client(three_hosts.address) as other_user:
        with Lock("perfprint-host-a"):
            late = perfprint(*record, "--timeout", "0.1s", "-o", "late", *touch)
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


def test_one_unanswered_question_to_the_scheduler_loses_no_host(three_hosts, monkeypatch):
    monkeypatch.setattr(dask_cluster, "_POLL_SECONDS", 0)
    with dask_cluster.connect(three_hosts.address) as cluster:
        monkeypatch.setattr(cluster.client, "nthreads", mock.Mock(side_effect=OSError))
        assert cluster.live_workers() == {*cluster.workers}
        assert not all(cluster.live_workers() for _ in range(10))
