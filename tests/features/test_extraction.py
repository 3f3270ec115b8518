import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import extractors
from extractors.base.errors import InputError
from extractors.model import trace_builder
from tests.support import perfprint


def recording(*phases, noise=0.03, seed=0):
    """Each phase is a number of seconds, an IPC, and billions of cycles a second."""
    rng, rows, second = np.random.default_rng(seed), [], 0
    for seconds, ipc, load in phases:
        for cycles, jitter in rng.normal(1, noise, (seconds, 2)) * [1e9 * load, 1]:
            second += 1
            for event, count in (("cycles", cycles), ("instructions", cycles * ipc * jitter)):
                rows.append(f"{second}.000000000,{count:.0f},,{event},1000000000,100.00,,\n")
    return "".join(rows)


def test_phases_and_their_shares_of_time(extract_text):
    phases = extract_text(recording((40, 2, 1), (10, 0.5, 1), (50, 2, 1))).phases
    assert [(each.start_s, each.time_share) for each in phases] == [(0, 0.4), (40, 0.1), (50, 0.5)]
    assert [each.features["ipc"].value for each in phases] == pytest.approx([2, 0.5, 2], rel=0.03)


@given(st.integers(1, 700), st.sampled_from([0, 0.02, 0.1, 0.2]), st.integers(0, 1000))
def test_noise_is_no_phase(extract_text, seconds, noise, seed):
    assert extract_text(recording((seconds, 1, 1), noise=noise, seed=seed)).phases == []


def test_steady_drops_warm_up_and_idle(extract_text):
    found = extract_text(recording((10, 0.4, 1), (60, 2, 1), (100, 0.2, 0.01)), steady=True)
    assert (found.duration_s, found.features["ipc"].value) == (60, pytest.approx(2, rel=0.02))
    assert "left out 110 s of 170 s" in found.warnings[0]


def test_from_and_to(extract_text):
    text = recording((10, 1, 1), (10, 3, 1), noise=0)
    assert extract_text(text, start=5, end=15).features["ipc"].value == 2
    with pytest.raises(InputError, match="It ends at 20 s"):
        extract_text(text, start=30)


def test_match_takes_each_phase():
    Path("prod.csv").write_text(recording((30, 2, 1), (70, 0.7, 1)))
    best = perfprint(
        "match", "prod.csv", "--against", "meta-feed-bergamo", "--phases", "--json"
    ).json["matches"][0]
    assert (best["subject"], best["features"]["ipc"]["within"]) == (
        "prod phase2 (70% of the time)",
        True,
    )


@pytest.mark.parametrize("second_ipc", [1, 2])
def test_runs_are_parts_with_a_warning_only_when_they_differ(extract_text, second_ipc):
    found = extract_text(recording((3, 1, 1), noise=0) + recording((3, second_ipc, 1), noise=0))
    assert [part.features["ipc"].value for part in found.parts.values()] == [1, second_ipc]
    assert (found.runs, found.duration_s, bool(found.warnings)) == (2, 6, second_ipc == 2)


def test_splitting_by_what_a_trace_lacks_says_what_it_has(extract_text):
    with pytest.raises(InputError, match=r"no socket to split by\. It has: run"):
        extract_text(recording((3, 1, 1)), by="socket")


def test_fingerprints_and_their_pools_pool_again_to_a_ratio_of_sums():
    for name, seconds, ipc in (("a", 3, 2), ("b", 1, 1), ("c", 4, 0.5)):
        Path(f"{name}.csv").write_text(recording((seconds, ipc, 1), noise=0))
    whole = extractors.extract(
        [extractors.extract(["a.csv", "b.csv"]), extractors.extract("c.csv")]
    )
    assert whole.features["ipc"].value == pytest.approx((3 * 2 + 1 + 4 * 0.5) / 8)
    whole.save("whole.yaml")
    assert extractors.extract("whole.yaml").features == whole.features
    assert "divisor_total" not in whole.to_yaml() + str(whole.to_frame().columns)


def test_several_files_pool_to_a_ratio_of_sums_or_a_table():
    for name, (ipc, load) in {"a": (1, 3), "b": (2, 1), "c": (3, 1)}.items():
        Path(f"{name}.csv").write_text(recording((4, ipc, load), noise=0))
    ipc = extractors.extract(["a.csv", "b.csv", "c.csv"]).features["ipc"]
    assert (ipc.value, ipc.low, ipc.median, ipc.high) == pytest.approx((1.6, 1.1, 2, 2.9))
    assert perfprint("extract", "a.csv", "b.csv", "--each", "--csv", "table").status == 0
    with Path("table").open() as file:
        assert [(row["name"], row["ipc"]) for row in csv.DictReader(file)] == [
            ("a", "1.0"),
            ("b", "2.0"),
        ]
    assert "a.csv is an input" in perfprint("extract", "a.csv", "-o", "a.csv", "--force").refusal()


def test_merging_a_long_trace_keeps_its_sums(extract_text, monkeypatch):
    text = recording((3000, 1.5, 1)).replace(
        "\n77.000000000,", "\n77.000000000,<not counted>,,cycles,0,0.00,,", 1
    )
    exact = extract_text(text)
    monkeypatch.setattr(trace_builder, "MERGE_ABOVE", 2000)
    monkeypatch.setattr(trace_builder, "_FLUSH_AT", 500)
    merged = extract_text(text)
    assert merged.features["ipc"].value == pytest.approx(exact.features["ipc"].value, rel=1e-12)
    assert (merged.counts, merged.intervals) == (exact.counts, 3000)
    assert "intervals were merged" in merged.warnings[0]
