import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import is_running, needs, perfprint, values, wait_until

# With callgrind, which sees one cache, the proxy is the mix kernel.
SIMULATE = ("--counters", "simulate", "--llc-size", "2MiB", "--simulator", "callgrind")
TARGET = {
    "l1d_mpki": 20,
    "l1i_mpki": 55,
    "llc_mpki": 4,
    "branch_mpki": 7,
    "dram_read_fraction": 0.75,
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    needs("valgrind", "cc")
    folder = tmp_path_factory.mktemp("fit")
    (folder / "service.yaml").write_text(json.dumps({"features": TARGET | {"ipc": 0.7}}))
    return folder / "fit", perfprint(
        "tune", "--target", folder / "service.yaml", *SIMULATE, "-o", folder / "fit", "--json"
    ).json


def test_a_simulated_fit(fitted):
    folder, fit = fitted
    assert (fit["converged"], fit["source"]) == (True, "simulated")
    assert values(fit["features"]) == pytest.approx(TARGET, rel=0.05)
    assert fit["evaluations"] == len((folder / "evaluations.jsonl").read_text().splitlines()) <= 30
    assert "never simulated" in fit["unmeasured"]["ipc"]
    assert (
        perfprint(
            "match",
            folder,
            "--against",
            folder.parent / "service.yaml",
            "--features",
            "l1i_mpki",
            "--check",
        ).status
        == 0
    )


def test_replay_stores_an_ordinary_run_with_the_same_bytes(fitted):
    folder, fit = fitted
    run = perfprint(
        "replay", folder, "--counters", "simulate", "--duration", "50ms", "-o", "run", "--json"
    ).json
    (point,) = run["points"]
    assert point["params"].items() >= fit["params"].items()
    assert {name: values(point["features"])[name] for name in TARGET} == pytest.approx(
        TARGET, rel=0.05
    )
    assert "LLC 2MiB" in run["fit"] and run["counters"]["simulation"]["simulator"] == "callgrind"
    assert "says nothing of IPC or timing" in run["fit"]


def test_the_exported_program_gives_the_fitted_features(fitted):
    needs("make")
    assert perfprint("replay", fitted[0], "--export", "out").status == 0
    subprocess.run(["make", "-C", "out", "CFLAGS=-O2 -Wall -Wextra -Werror"], check=True)
    short, long = (
        perfprint("record", *SIMULATE, "--json", "--", "out/proxy", "--iterations", n).json[
            "counts"
        ]
        for n in (50, 100)
    )
    gained = {name: long[name] - short[name] for name in long}
    found = {
        n: 1000 * gained[f"sim.{n[:-4]}misses"] / gained["sim.instructions"]
        for n in TARGET
        if "mpki" in n
    }
    assert found == pytest.approx({name: TARGET[name] for name in found}, rel=0.1)
    assert subprocess.run(["out/proxy", "--iterations", "many"]).returncode == 2
    assert "already holds" in perfprint("replay", fitted[0], "--export", "out").refusal()


def test_a_bandwidth_beyond_the_host_is_unreachable(compiler):
    Path("fast.yaml").write_text("features: {dram_gbps: 19000}")
    result = perfprint(
        "tune", "--target", "fast.yaml", "--counters", "none", "--threads", 1, "--check"
    )
    assert result.status == 1
    assert "fast, which is out of its reach" in result.out
    assert "dram_gbps reaches at most about" in result.out


def own_command(space, program, *more):
    Path("knobs.yaml").write_text(f"result: stdout\n{space}")
    Path("bench.py").write_text(f"import json, os, subprocess, sys, time\n{program}")
    return perfprint(
        "tune",
        "--space",
        "knobs.yaml",
        "-o",
        "fit",
        "--json",
        *more,
        "--",
        sys.executable,
        "-S",
        "bench.py",
        "--n={n}",
    )


def test_knobs_reach_a_command_by_argument_and_environment_and_never_a_shell():
    Path("target.yaml").write_text("features: {ipc: 1.5}")
    space = "knobs:\n  n: {type: real, low: 0.1, high: 4}\n"
    space += "  MODE: ['a b; touch owned', '$(touch owned)']"
    program = "assert 'touch' in os.environ['MODE']\nprint('log line')\n"
    program += "print(json.dumps({'ipc': float(sys.argv[1][4:]) ** 2}))"
    fit = own_command(space, program, "--target", "target.yaml").json
    assert fit["converged"]
    assert fit["params"]["n"] == pytest.approx(1.5**0.5, rel=0.025)
    assert not Path("owned").exists()


def test_a_candidate_that_hangs_or_crashes_is_skipped_with_its_children():
    program = (
        "n = int(os.environ['n'])\n"
        "if n == 1:\n"
        "    print(subprocess.Popen(['sleep', '600']).pid, file=open('child', 'w'), flush=True)\n"
        "    time.sleep(60)\n"
        "if n == 2: sys.exit('out of luck')\n"
        "print(json.dumps({'qps': n}))"
    )
    fit = own_command("knobs: {n: [1, 2, 3, 4, 5]}\ntimeout: 5s", program, "--maximize", "qps").json
    assert (fit["params"], "2 candidates failed" in fit["warnings"][0]) == ({"n": 5}, True)
    errors = " ".join(
        json.loads(line).get("error", "")
        for line in Path("fit/evaluations.jsonl").read_text().splitlines()
    )
    assert "still running after 5 s" in errors
    assert "status 1: out of luck" in errors
    wait_until(lambda: not is_running(Path("child").read_text().strip()))


def test_identical_binaries_are_measured_once_and_a_failed_build_is_skipped(compiler):
    Path("b.c").write_text(
        '#include <stdio.h>\nint main(void) { printf("{\\"qps\\": %d}", 12 / (N / 2)); }'
    )
    Path("knobs.yaml").write_text(
        "knobs: {n: [0, 2, 3, 4]}\nresult: stdout\nbuild: cc -O2 -Werror -DN={n} -o {binary} b.c"
    )
    fit = perfprint(
        "tune",
        "--maximize",
        "qps",
        "--space",
        "knobs.yaml",
        "-o",
        "fit",
        "--json",
        "--",
        "{binary}",
    ).json
    stages = [
        json.loads(line).get("stage")
        for line in Path("fit/evaluations.jsonl").read_text().splitlines()
    ]
    assert (stages.count("duplicate"), fit["features"]["qps"]["value"]) == (1, 12)
    assert "the build exited with status 1" in fit["warnings"][0]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("knobs: {}", "the space is empty"),
        ("knobs: {n: [1, 2]}\nconstraints: [n > 5]", "knobs.yaml:3: no point meets"),
        ("knobs: {n: [1, 2]}\nconstraints: [m > 5]", '"m" is not known'),
        ("knobs: {n: {type: log, low: 0, high: 4}}", "above zero on a log scale"),
        ("knobs: {n: {low: 4, high: 1}}", "low must not be above high"),
        ("knobs: {nn: [1]}", 'Did you mean "nn"'),
    ],
)
def test_bad_spaces_are_refused_before_any_run(space, message):
    assert message in own_command(space, "open('ran', 'w')", "--maximize", "qps").refusal()
    assert not Path("ran").exists()
    assert not Path("fit").exists()


def test_a_target_with_nothing_measurable_is_refused():
    refusal = perfprint("tune", "--target", "meta-feed-grace", "--counters", "none").refusal()
    assert "No feature of the goal can be measured here (ipc" in refusal


@pytest.mark.parametrize("tolerance", [0.05, 0.9])
@pytest.mark.parametrize(("measured", "status"), [((0.145, 8), 1), ((0.103, 5.2), 0)])
def test_a_fit_has_converged_only_if_it_passes_a_match(measured, status, tolerance):
    Path("target.yaml").write_text("features: {llc_mpki: 0.1, dram_bytes_per_ki: 5}")
    program = "print(json.dumps(dict(llc_mpki={}, dram_bytes_per_ki={})))".format(*measured)
    options = ("--target", "target.yaml", "--tolerance", tolerance, "--check")
    tuned = own_command("knobs: {n: [1]}", program, *options)
    matched = perfprint("match", "fit", "--against", "target.yaml", "--check")
    assert (tuned.status, matched.status) == (status, status)
    assert ("looser than a match allows" in tuned.err) == (tolerance > 0.1)
