"""What an earlier release stored must open, and give the figures that it gave then."""

import json

import pytest

import extractors
from tests.support import ROOT, perfprint, values

STORED = ROOT / "tests/stored/format1"


def saved(folder):
    return json.loads((STORED / folder / "features.json").read_text())


def assert_keeps(now, then):
    assert then
    assert {name: now[name].value for name in then} == pytest.approx(values(then))


@pytest.mark.parametrize("name", ["sweep", "einsum"])
def test_a_sweep(name):
    run = extractors.load_run(STORED / name)
    for now, then in zip(run.points, saved(name)["points"], strict=True):
        assert (now.name, now.params) == (then["name"], then["params"])
        assert_keeps(now.features, then["features"])


def test_a_recording_and_its_fingerprint():
    for name in ("record", "fingerprint.yaml"):
        (now,) = extractors.load(STORED / name)
        assert_keeps(now.features, saved("record")["features"])


def test_a_fit():
    assert extractors.load_fit(STORED / "tune").params == saved("tune")["params"]


def test_a_fleet():
    (pooled,) = extractors.load(STORED / "fleet")
    speeds = [values(saved(f"fleet/vm-{host}")["points"][0]["features"]) for host in "ab"]
    middle = sum(each["throughput_gbps"] for each in speeds) / 2
    assert pooled.features["throughput_gbps"].median == pytest.approx(middle)


@pytest.mark.parametrize("name", ["sweep", "einsum", "record", "tune", "fingerprint.yaml"])
def test_each_can_be_reported(name):
    assert "simulated" in perfprint("report", STORED / name).out
