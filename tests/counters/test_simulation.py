import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import extractors
from extractors.sources.simulator import points as simulate
from extractors.sources.simulator import valgrind as callgrind
from tests.support import ROOT, needs, perfprint, values

SIMULATE = ("--counters", "simulate", "--llc-size", "16MiB")


@pytest.fixture(autouse=True)
def _valgrind():
    needs("valgrind", "cc")


def swept(text, *more):
    Path("sweep.yaml").write_text(f"repeats: 1\n{text}")
    return perfprint("sweep", "sweep.yaml", *SIMULATE, *more, "--json").json["points"]


@given(st.integers(16 << 10, 2000 << 20), st.integers(1, 32))
def test_any_cache_rounds_to_one_that_valgrind_accepts(size, ways):
    level = callgrind.accepted(size, ways)
    sets = level.bytes / level.ways / level.line
    assert sets == 2 ** int(sets).bit_length() / 2
    assert level.bytes == pytest.approx(size, rel=0.035)


def test_strides_past_and_within_the_llc():
    far, near, in_l1 = swept(
        "kernel: stride\nknobs: {size: [64MiB, 4MiB, 8KiB]}", "--extra-pass", "tlb"
    )
    assert far["features"]["llc_miss_ratio"]["value"] >= 0.95
    assert near["features"]["llc_miss_ratio"]["value"] <= 0.05
    assert "almost nothing" in in_l1["missing"]["llc_miss_ratio"]
    found = values(far["features"])
    assert found["dram_read_gbps"] == pytest.approx(8 * found["throughput_gbps"], rel=0.01)
    assert found["dtlb_mpki"] == pytest.approx(found["llc_mpki"] / 64, rel=0.02)
    assert far["features"]["dram_gbps"]["source"] == "simulated"
    assert far["features"]["throughput_gbps"]["source"] == "timed"
    assert "never simulated" in far["missing"]["topdown_backend"]


def test_non_temporal_stores_write_without_reading_or_evicting():
    ordinary, streaming, lever = swept(
        "sweeps:\n- {kernel: triad, knobs: {size: 96MiB, nontemporal: [no, yes]}}\n"
        "- {kernel: stride, knobs: {size: 4MiB, writes: 16, write_size: 64MiB, nontemporal: yes}}"
    )
    fractions = [
        each["features"]["dram_read_fraction"]["value"] for each in (ordinary, streaming, lever)
    ]
    assert fractions == pytest.approx([3 / 4, 2 / 3, 0], abs=0.005)


def test_hashed_reads_reach_their_steady_state():
    (point,) = swept("kernel: stride\nknobs: {size: 32MiB, order: hashed, reads: 1}")
    assert point["features"]["llc_miss_ratio"]["value"] == pytest.approx(0.5, abs=0.04)


def test_a_second_sweep_is_served_from_the_cache(monkeypatch):
    def sweep():
        run = extractors.run_sweep(kernel="chase", knobs={"size": "128KiB"}, counters="simulate")
        return run.points[0].features["l1d_mpki"].value

    first = sweep()
    monkeypatch.setattr(simulate, "Harness", None)
    assert sweep() == pytest.approx(first)


def test_sort_agrees_with_callgrind_run_by_hand():
    rng = random.Random(0)
    Path("words").write_text("".join(f"{rng.random()}\n" for _ in range(10_000)))
    sort = ["sort", "--parallel=1", "words"]
    found = perfprint(
        "record",
        "--counters",
        "simulate",
        "--llc-size",
        "1MiB",
        "--simulator",
        "callgrind",
        "--json",
        "--",
        *sort,
    ).json
    shape = {
        name: found["counters"]["simulation"]["geometry"][key]
        for name, key in (("I1", "l1i"), ("D1", "l1d"), ("LL", "llc"))
    }
    caches = [f"--{name}={each['bytes']},{each['ways']},64" for name, each in shape.items()]
    by_hand = [
        "valgrind",
        "--tool=callgrind",
        "--cache-sim=yes",
        "--branch-sim=yes",
        *caches,
        *sort,
    ]
    summary = subprocess.run(by_hand, capture_output=True, text=True).stderr

    def total(label):
        return int(re.search(rf"{label}: +([\d,]+)", summary)[1].replace(",", ""))

    labels = {
        "l1d_mpki": "D1 +misses",
        "l1i_mpki": "I1 +misses",
        "llc_mpki": "LL misses",
        "branch_mpki": "Mispredicts",
    }
    errors = {
        n: found["features"][n]["value"] / (1000 * total(label) / total("I +refs")) - 1
        for n, label in labels.items()
    }
    print(errors)
    assert errors == pytest.approx(dict.fromkeys(labels, 0), abs=0.02)
    assert "native run" in found["missing"]["dram_gbps"]


def instructions_of(simulator, *command):
    return perfprint("record", *SIMULATE, "--simulator", simulator, "--json", "--", *command).json[
        "counts"
    ]["sim.instructions"]


@pytest.mark.parametrize("simulator", ["builtin", "callgrind"])
def test_children_are_followed_and_a_fork_does_not_count_its_parent_again(simulator):
    # Not a shell loop, whose instructions vary by a sixth with the size of the environment.
    subprocess.run(["cc", ROOT / "tests/programs/family.c", "-o", "family"], check=True)
    once = instructions_of(simulator, "./family", "w")
    steps = "wfwvwse"
    assert instructions_of(simulator, "./family", steps) / once == pytest.approx(
        len(steps), abs=0.2
    )


def test_extra_passes_are_opt_in_and_announced():
    append = ("--simulator", "callgrind", "--json", "--", "sh", "-c", "echo run >> runs.txt")
    assert "--extra-pass l2" in perfprint("record", *SIMULATE, *append).json["missing"]["l2_mpki"]
    assert Path("runs.txt").read_text() == "run\n"
    result = perfprint("record", *SIMULATE, "--extra-pass", "l2,time", *append)
    assert result.json["features"].keys() >= {"l2_mpki", "llc_miss_ratio", "dram_gbps"}
    assert "Run 2 of 2" in result.err and "natively" in result.err
    assert Path("runs.txt").read_text() == "run\n" * 4


@pytest.mark.skipif(not Path("/lib/x86_64-linux-gnu").exists(), reason="needs x86-64")
def test_avx512_is_named_and_the_counts_so_far_are_kept():
    source = 'int main(void) { __asm__("vpxord %zmm0, %zmm0, %zmm0"); }'
    subprocess.run(["cc", "-x", "c", "-o", "wide", "-"], input=source, text=True, check=True)
    result = perfprint("record", *SIMULATE, "-o", "run", "--", "./wide")
    assert result.status == 3
    assert "AVX-512" in result.err
    assert "l1d_mpki" in extractors.load("run")[0].features


def test_without_valgrind_auto_says_why_and_simulate_refuses():
    env = {"PATH": str(Path(sys.executable).parent)}
    assert "apt install valgrind" in perfprint("sweep", *SIMULATE, env=env).refusal(3)
    assert "Give a unit" in perfprint("sweep", "--llc-size", "32").refusal()
