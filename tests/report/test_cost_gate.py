"""Plain `report --check` on recordings fails regressions, and nothing else."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import perfprint as api
from extractors.match import changes
from tests.support import ROOT, needs, perfprint

UNCHANGED_RUNS = int(os.environ.get("PERFPRINT_TEST_UNCHANGED", "3"))


@pytest.fixture
def record(built_program):
    needs("valgrind")

    def run(name, *words, flags=(), llc="8MiB", program=None):
        command = (program or built_program("work"), *words)
        options = ("--counters", "simulate", "--llc-size", llc, *flags)
        perfprint("record", *options, "-o", name, "--", *command)
        return name

    return run


def check(*runs):
    result = perfprint("report", *runs, "--check", "--json")
    report = json.loads(result.out)
    failed = {line.split()[1] for line in report["regressions"]}
    return result.status, failed, report["summary"][0]


def test_tripled_traffic_fails_and_a_third_of_it_passes(record):
    flags = ("--requests", 100_000)
    one, three = record("one", "serve", 3, flags=flags), record("three", "serve", 9, flags=flags)
    status, failed, _ = check(one, three)
    assert status == 1 and "dram_bytes_per_request" in failed
    status, _, said = check(three, one)
    assert status == 0 and "better" in said


def test_tripled_work_fails_though_no_rate_gets_worse(record):
    once, thrice = record("once", "rows", 2), record("thrice", "rows", 6)
    assert check(once, thrice)[:2] == (1, {"total_instructions", "total_estimated_cycles"})
    api.load(thrice)[0].save("thrice.yaml")
    assert check(once, "thrice.yaml")[0] == 1


def test_the_same_instructions_in_a_worse_order_fail_on_cycles(record):
    rows, columns = record("rows", "rows", 3), record("columns", "columns", 3)
    status, failed, _ = check(rows, columns)
    assert status == 1 and "total_estimated_cycles" in failed and "total_dram_bytes" not in failed
    assert "l2_mpki" in perfprint("report", rows, columns, "--check").out
    assert check(columns, rows)[0] == 0


def test_a_crashed_or_cut_short_run_never_passes(record):
    whole, crashed = record("whole", "serve", 1), record("crashed", "crash", 1)
    status, _, said = check(whole, crashed)
    assert status == 1 and "signal 11" in said
    api.load(crashed)[0].save("crashed.yaml")
    assert check(whole, "crashed.yaml")[0] == 1
    stopped = record("stopped", "compute", 10**12, flags=("--duration", "2s"))
    for pair in ((crashed, whole), (stopped, whole), (whole, stopped)):
        status, _, said = check(*pair)
        assert status == 2 and said.startswith("Cannot tell")
        assert not api.build_report(pair).passes


@pytest.mark.parametrize("program", ["small", "example"])
def test_an_unchanged_program_passes_in_any_environment(record, monkeypatch, program):
    words, binary = ("compute", 20_000), None
    if program == "example":
        words, binary = (), "./service"
        subprocess.run(["cc", "-O2", "-o", binary, ROOT / "examples/service/service.c"], check=True)
    main = record("main", *words, program=binary)
    for run in range(UNCHANGED_RUNS):
        for variable in range(7):
            monkeypatch.setenv(f"RUNNER_{run}_{variable}", "x" * 13 * (run + variable))
        llc = "32MiB" if run % 3 == 2 else "8MiB"  # as another kind of runner has
        status, _, said = check(main, record(f"same{run}", *words, llc=llc, program=binary))
        assert status == 0 and "is the same as main" in said


def test_runs_of_two_simulators_are_not_compared(record):
    theirs = record("theirs", "compute", 1000, flags=("--simulator", "callgrind"))
    status, _, said = check(record("ours", "compute", 1000), theirs)
    assert status == 2 and "--simulator" in said


def perf_stat(name, subject, instructions, cycles):
    Path(name).write_text(
        f" Performance counter stats for {subject}:\n\n"
        f"   {instructions}      instructions\n   {cycles}      cycles\n\n"
        f"   {cycles / 3e9:.6f} seconds time elapsed\n"
    )
    return name


@pytest.mark.parametrize(
    ("subject", "instructions", "cycles", "status"),
    [
        ("'./job'", 18, 9, 1),  # three times the work, at the same IPC
        ("'./job'", 2, 2, 0),  # a lower IPC, and less time
        ("'./job'", 8, 2, 0),  # more instructions, well spent
        ("process id '7'", 18, 9, 0),  # a service that was watched for longer
        ("process id '7'", 6, 6, 1),
    ],
)
def test_counted_totals_decide_only_for_a_whole_job(subject, instructions, cycles, status):
    before = perf_stat("before.txt", subject, 6 * 10**9, 3 * 10**9)
    after = perf_stat("after.txt", subject, instructions * 10**9, cycles * 10**9)
    assert check(before, after)[0] == status


def test_a_pair_too_noisy_to_tell_does_not_pass():
    for name, low, high in (("steady", 1.45, 1.55), ("noisy", 0.4, 2.6)):
        ipc = {"value": 1.5, "low": low, "median": 1.5, "high": high, "source": "counted"}
        Path(f"{name}.yaml").write_text(json.dumps({"features": {"ipc": ipc}}))
    assert check("steady.yaml", "steady.yaml")[0] == 0
    status, _, said = check("steady.yaml", "noisy.yaml")
    assert status == 2 and said.startswith("Cannot tell")


@given(st.floats(1e-6, 1), st.floats(0, 1), st.sampled_from(["llc_mpki", "llc_miss_ratio"]))
def test_a_printed_change_is_the_true_change(before, after, name):
    pair = [[api.Fingerprint(name="w", features={name: value})] for value in (before, after)]
    (change,) = changes.between(*pair)
    assert change.change == approx(after / before - 1)
    assert change.bounds[0] <= change.change + 1e-9 and change.change <= change.bounds[1] + 1e-9
