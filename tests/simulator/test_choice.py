"""Which simulator is used, and how its figures are compared with others."""

import pytest
from pytest import approx

import perfprint as api
from extractors.sources.simulator import valgrind_tool
from tests.support import needs, perfprint, values, write_tree

SIMULATE = ("--counters", "simulate")


@pytest.fixture
def record(built_program):
    needs("valgrind")
    command = (built_program("patterns"), "stream", 1 << 16, 2)
    return lambda name, *flags: perfprint(
        "record", *SIMULATE, "--llc-size", "1MiB", *flags, "--json", "-o", name, "--", *command
    )


def test_a_result_names_its_simulator_and_match_warns_if_they_differ(record):
    ours, theirs = record("ours").json, record("theirs", "--simulator", "callgrind").json
    assert (ours["simulator"], theirs["simulator"]) == ("builtin", "callgrind")
    assert "curves" not in theirs
    for name in ("llc_mpki", "l1d_mpki"):
        assert values(ours["features"])[name] == approx(values(theirs["features"])[name], rel=0.02)
    warnings = perfprint("match", "ours", "--against", "theirs", "--json").json["matches"][0][
        "warnings"
    ]
    assert any("simulators differ" in each for each in warnings)


@pytest.mark.parametrize("fault", ["headers", "source"])
def test_callgrind_stands_in_with_the_reason(record, monkeypatch, tmp_path, fault):
    if fault == "headers":
        monkeypatch.setattr(valgrind_tool, "_description", lambda: "")
    else:
        monkeypatch.setattr(valgrind_tool, "SOURCES", write_tree(tmp_path, {"tool.c": "#error no"}))
    cause = "headers" if fault == "headers" else "did not compile"
    found = record("run").json
    assert found["simulator"] == "callgrind" and cause in found["counters"]["reason"]
    assert "branch_mpki" not in found["features"] and "ten times" in found["missing"]["branch_mpki"]
    assert "branch_mpki" in record("asked", "--simulator", "callgrind").json["features"]
    refusal = record("other", "--simulator", "builtin").refusal(3)
    assert cause in refusal and "--simulator callgrind" in refusal


def test_a_counted_miss_rate_is_compared_with_demand_misses():
    def fingerprint(source, **features):
        return api.Fingerprint(
            name=source, features={n: {"value": v, "source": source} for n, v in features.items()}
        )

    simulated = fingerprint("simulated", llc_mpki=20, llc_demand_mpki=2)
    for pair in (
        [simulated, fingerprint("counted", llc_mpki=2)],
        [fingerprint("counted", llc_mpki=2), simulated],
    ):
        (match,) = api.compare(*pair).matches
        assert match.passes and any("llc_demand_mpki" in each for each in match.warnings)
    (alike,) = api.compare(simulated, fingerprint("simulated", llc_mpki=20)).matches
    assert alike.passes and not any("llc_demand_mpki" in each for each in alike.warnings)


@pytest.mark.parametrize("simulator", ["builtin", "callgrind"])
def test_a_point_that_fits_shows_no_misses(simulator):
    needs("valgrind", "cc")
    knobs = ("--set", "size=2MiB", "--set", "stride=192,512", "--set", "order=walk,hashed")
    flags = (*SIMULATE, "--simulator", simulator, "--llc-size", "16MiB", "--repeats", 1)
    run = perfprint("sweep", "--kernel", "stride", *knobs, *flags, "--json").json
    assert len(run["points"]) == 4
    for point in run["points"]:
        assert values(point["features"])["llc_mpki"] < 0.01
        assert point["features"]["ipc"]["source"] == "estimated"
    assert 0.2 < run["features"]["clock_ghz"]["value"] < 7
