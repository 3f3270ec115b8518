"""Blends, against workloads whose raw counts are added by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import perfprint as api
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
