"""Blends, against workloads whose raw counts are added by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import perfprint as api
from extractors.base import formulas
from extractors.model import catalog
from tests.support import perfprint


def from_counts(name, counts):
    instructions, cycles, misses, accesses, reads, writes, l1i, branches = counts
    per_ki = {
        "llc_mpki": misses,
        "l1i_mpki": l1i,
        "branch_mpki": branches,
        "dram_bytes_per_ki": reads + writes,
    }
    ratios = {
        "ipc": instructions / cycles,
        "llc_miss_ratio": misses / accesses,
        "dram_read_fraction": reads / (reads + writes),
    }
    return {
        "name": name,
        "features": ratios | {key: 1000 * each / instructions for key, each in per_ki.items()},
    }


def suite(seed, size=6):
    """Counts for a thousand instructions of each."""
    rng = np.random.default_rng(seed)
    misses = 10 ** rng.uniform(-1, 1.3, size)
    reads = 64 * misses * rng.uniform(1, 3, size)
    others = (rng.uniform(0, 40, size), rng.uniform(0.5, 10, size))
    return np.array(
        [
            np.full(size, 1000),
            rng.uniform(300, 3000, size),
            misses,
            misses * rng.uniform(1.1, 6, size),
            reads,
            reads * rng.uniform(0, 0.8, size),
            *others,
        ]
    ).T


@pytest.mark.parametrize("seed", range(10))
def test_a_planted_blend_is_recovered(seed):
    counts, weights = suite(seed), np.array([0.55, 0, 0.3, 0, 0.15, 0])
    members = [api.Fingerprint(**from_counts(f"w{n}", each)) for n, each in enumerate(counts)]
    found = api.compare(members, api.Fingerprint(**from_counts("prod", weights @ counts)), mix=True)
    assert found.passes
    assert [found.mixes[0].weights.get(f"w{n}", 0) for n in range(6)] == approx(weights, abs=0.005)


def test_what_no_blend_gives_is_left_over():
    counts = suite(0, 3)
    for n, each in enumerate(counts):
        Path(f"w{n}.yaml").write_text(json.dumps(from_counts(f"w{n}", each)))
    Path("partial.yaml").write_text("features: {ipc: 1}")
    prod = from_counts("prod", counts.mean(0))
    prod["features"] |= {"branch_mpki": 500, "dtlb_mpki": 1}
    Path("prod.yaml").write_text(json.dumps(prod))
    words = (
        "match",
        "w0.yaml",
        "w1.yaml",
        "w2.yaml",
        "partial.yaml",
        "--against",
        "prod.yaml",
        "--mix",
    )
    found = perfprint(*words, "--json").json
    (mix,) = found["mixes"]
    assert sum(mix["weights"].values()) == approx(1) and [*mix["left_out"]] == ["partial"]
    assert mix["left_over"]["branch_mpki"] > 480 and [*found["matches"][0]["missing"]] == [
        "dtlb_mpki"
    ]
    shown = perfprint(*words, "--check")
    assert shown.status == 1 and "Share of the instructions" in shown.out


def blended(members, **wanted):
    named = [api.Fingerprint(name=name, features=given) for name, given in members.items()]
    return api.compare(named, api.Fingerprint(features=wanted), mix=True).mixes[0]


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        # Stalls add up: 10 + 1 of them, for 20 misses.
        (
            {"llc_mpki": 10, "miss_parallelism": 1},
            {"llc_mpki": 10, "miss_parallelism": 10},
            {"miss_parallelism": 20 / 11},
        ),
        # One with no misses has no parallelism, and still takes part.
        (
            {"llc_mpki": 10, "miss_parallelism": 4},
            {"llc_mpki": 0},
            {"llc_mpki": 5, "miss_parallelism": 4},
        ),
        # Busy time adds up: 1 + 40 CPUs, for 50 GB/s.
        (
            {"dram_gbps": 10, "dram_gbps_per_core": 10},
            {"dram_gbps": 40, "dram_gbps_per_core": 1},
            {"dram_gbps_per_core": 50 / 41},
        ),
        # The LLC's accesses add up: 10 + 2, for 2 misses. L2 misses count other requests too.
        (
            {"llc_mpki": 1, "llc_miss_ratio": 0.1, "l2_mpki": 12},
            {"llc_mpki": 1, "llc_miss_ratio": 0.5, "l2_mpki": 30},
            {"llc_miss_ratio": 2 / 12},
        ),
        # With no misses, they are all that is known of the accesses.
        (
            {"llc_mpki": 0, "llc_miss_ratio": 0, "l2_mpki": 6},
            {"llc_mpki": 1, "llc_miss_ratio": 0.5},
            {"llc_miss_ratio": 1 / 8},
        ),
    ],
)
def test_each_feature_blends_through_its_own_divisor(first, second, wanted):
    mix = blended({"a": first, "b": second}, **wanted)
    assert mix.weights == approx({"a": 0.5, "b": 0.5}, abs=1e-6)
    assert {name: gap.value for name, gap in mix.match.features.items()} == approx(wanted)


def test_any_value_in_a_range_will_do():
    members = {"a": {"l1i_mpki": 0, "branch_mpki": 1}, "b": {"l1i_mpki": 100, "branch_mpki": 2}}
    mix = blended(members, l1i_mpki=[1, 99], branch_mpki=1.02)
    assert mix.weights == approx({"a": 0.98, "b": 0.02}, abs=1e-6)


def test_the_ends_of_a_range_hold():
    members = {"a": {"l1i_mpki": 0}, "b": {"l1i_mpki": 100}}
    for low, high in ((10, 20), (80, 90)):
        mix = blended(members, l1i_mpki=[low, high])
        assert low <= round(100 * mix.weights["b"], 6) <= high


def test_a_rate_under_its_floor_does_not_pull_the_others_off():
    members = {"a": {"l1i_mpki": 0, "llc_mpki": 0}, "b": {"l1i_mpki": 20, "llc_mpki": 0.08}}
    assert blended(members, l1i_mpki=10, llc_mpki=0).match.passes


def test_every_divisor_names_only_what_a_workload_gives():
    """A misspelt name would be unknown in every workload, and so drop its feature silently."""
    features = catalog.features()
    texts = {text for spec in features.values() for text in spec.divisor}
    names = {name for text in texts for name in formulas.parse(text).names}
    assert names - features.keys() == {"instructions", "accesses", "ns", "cpus"}
