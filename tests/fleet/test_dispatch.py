"""Fleets through a transport of the tests' own, which needs no cluster."""

import json
import os
import sys
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest

import extractors
from extractors.fleet import connection, tuning, worker
from extractors.fleet.worker import Identity, Outcome
from extractors.store.fits import Evaluation, load_fit
from tests.support import needs, perfprint

FLEET = "--scheduler=local://"
RECORD = ("record", FLEET, "--counters", "none", "-o", "fleet")
SEARCH = ("tune", FLEET, "--maximize", "qps", "--space", "space.yaml", "--evaluations", 13)
# Host b is twice as fast at everything, which must not make its candidates win.
BENCHMARK = (
    "import json, os; x = int(os.environ['x']); fast = os.environ['PERFPRINT_BOOT_ID'] == 'b';"
    "print(json.dumps(dict(qps=(100 - (x - 6) ** 2) * (1 + fast))))"
)


class InProcess:
    """A whole transport. Its hosts take turns, since they share this process's environment."""

    def __init__(self):
        self.hosts, self.silent, self._turn = {}, [], threading.Lock()

    def add(self, *boot_ids, model="Model CPU"):
        for boot_id in boot_ids:
            self.hosts[boot_id] = Identity(boot_id, f"node-{boot_id[0]}", model, "1")

    def run(self, boot_id, job, seconds):
        as_host = mock.patch.dict(os.environ, PERFPRINT_BOOT_ID=boot_id)
        with self._turn, as_host, tempfile.TemporaryDirectory() as folder:
            return worker.outcome_of(worker.run_here(job, Path(folder)), Path(folder))


@pytest.fixture
def transport(monkeypatch):
    transport = InProcess()
    monkeypatch.setitem(connection.TRANSPORTS, "local", lambda _: nullcontext(transport))
    return transport


def losing(transport, lost_host, after_jobs=0):
    """While this lasts, that host's connection drops."""
    run, allowed = transport.run, iter(range(after_jobs))

    def run_or_drop(boot_id, job, seconds):
        if boot_id == lost_host and next(allowed, None) is None:
            raise ConnectionResetError("it dropped")
        return run(boot_id, job, seconds)

    return mock.patch.object(transport, "run", run_or_drop)


def roster():
    return json.loads(Path("fleet/fleet.json").read_text())["hosts"]


def test_a_lost_host_is_named_and_resume_sweeps_only_that_even_after_a_reboot(transport, compiler):
    transport.add("a", "b", "c1")
    small = ("--kernel", "read", "--set", "size=16KiB", "--counters", "none", "--repeats", 1)
    with losing(transport, "c1"):
        first = perfprint("sweep", FLEET, *small, "-o", "fleet")
    assert first.status == 3
    assert "error: node-c-c1 failed: ConnectionResetError: it dropped." in first.err
    assert "perfprint sweep --scheduler local:// --resume -o fleet" in " ".join(first.err.split())
    traces = [Path("fleet", roster()[host]["folder"], "trace.csv") for host in "ab"]
    assert all(extractors.load_run(trace.parent).manifest.complete for trace in traces)

    before = [trace.read_bytes() for trace in traces]
    del transport.hosts["c1"]
    transport.add("c2")
    resumed = perfprint("sweep", FLEET, "--resume", "-o", "fleet")
    assert (resumed.status, resumed.err.count(": done")) == (0, 1)
    assert [trace.read_bytes() for trace in traces] == before
    assert [entry["error"] for entry in roster().values()] == [""] * 3
    assert roster()["c2"]["folder"] == "node-c-c1"


def test_a_job_that_outlasts_the_timeout_is_stopped(transport):
    transport.add("a")
    transport.run = lambda _, job, seconds: worker.run_in_child(job, seconds, os.environ)
    assert perfprint(*RECORD, "--timeout", "0.3s", "--", "sleep", "600").status == 3
    assert roster()["a"]["error"] == "it was still running after 0.3 s, and was stopped"


def test_a_silent_address_counts_as_a_failure(transport):
    transport.add("a")
    transport.silent = ["node-z"]
    with pytest.raises(extractors.PartialResultError, match="node-z failed") as failure:
        extractors.run_on_fleet(extractors.RecordJob.of(["true"], counters="none"), "local://")
    assert failure.value.result.failed == {"node-z": "the worker did not answer"}


def test_a_hosts_files_stay_inside_its_folder_and_must_be_a_run(transport, tmp_path):
    transport.add("a", "b")
    run, extra = transport.run, dict.fromkeys(["more.csv", "../out", str(tmp_path / "out")], b"1")
    transport.run = lambda boot_id, *job: Outcome(
        files=extra | (run(boot_id, *job).files if boot_id == "a" else {})
    )
    assert perfprint(*RECORD, "--", "true").status == 3
    assert "could not be stored" in roster()["b"]["error"]
    assert not [*tmp_path.rglob("out")]
    assert [*Path().rglob("more.csv")] == [Path("fleet/node-a-a/more.csv")]


def test_each_host_refines_its_sweep_toward_the_reference(transport, compiler):
    needs("valgrind")
    transport.add("a")
    Path("prod.yaml").write_text("features: {llc_mpki: 2, dram_bytes_per_ki: 300}")
    sweep = ("sweep", "--kernel", "stride", "--set", "size=16MiB", "--llc-size", "2MiB")
    fleet = (FLEET, "-o", "fleet")
    assert perfprint(*sweep, "--repeats", 1, "--against", "prod.yaml", *fleet).status == 0
    assert perfprint("match", "fleet", "--against", "prod.yaml", "--check").status == 0


def test_a_fleet_keeps_its_commands_arguments_in_one_private_file(transport):
    transport.add("a")
    record = ["record", FLEET, "-o", "fleet"]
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


def search():
    Path("space.yaml").write_text("knobs: {x: {low: 1, high: 9, default: 1}}\nresult: stdout\n")
    return perfprint(*SEARCH, "-o", "fit", "--json", "--", sys.executable, "-S", "-c", BENCHMARK)


def explored():
    log = map(json.loads, Path("fit/evaluations.jsonl").read_text().splitlines())
    return [entry for entry in log if entry.get("stage", "search") == "search"]


def test_a_search_is_spread_and_scored_against_each_hosts_baseline(transport):
    transport.add("a", "b", "c")
    assert search().json["params"] == {"x": 6}
    log = explored()
    assert len({entry["host"] for entry in log}) == 3
    gains = {e["features"]["qps"]["value"] / (100 - (e["params"]["x"] - 6) ** 2) for e in log}
    assert max(gains) == pytest.approx(min(gains))


def test_a_lost_hosts_candidates_go_to_the_others(transport):
    transport.add("a", "b", "c")
    with losing(transport, "c", after_jobs=1):
        result = search()
    assert result.status == 3 and "hosts were lost: node-c (c)" in " ".join(result.err.split())
    assert load_fit(Path("fit")).params == {"x": 6}
    assert {entry["host"] for entry in explored()} == {"a", "b"}


def test_a_search_needs_hosts_of_one_model(transport):
    transport.add("a")
    transport.add("b", model="Other CPU")
    assert "has Model CPU, Other CPU" in search().refusal()


def test_shares_and_simulated_figures_are_not_rescaled():
    def measured(scale):
        features = {
            "dram_gbps": {"value": 10 * scale, "source": "counted"},
            "llc_miss_ratio": {"value": 0.1 * scale, "source": "counted"},
            "llc_mpki": {"value": scale, "source": "simulated"},
        }
        return Evaluation(params={}, features=features)

    found = tuning.rescaled(measured(4), baseline=measured(2), first=measured(1))
    assert found.values == {"dram_gbps": 20, "llc_miss_ratio": 0.4, "llc_mpki": 4}
