import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.fleet import write_hosts
from extractors.model.host import Processor
from extractors.store import fleets
from tests.features.modelled import CURVES, READ_GBPS, answer_for, store_run
from tests.support import model_host, perfprint


def test_a_planted_slow_host_is_the_one_outlier_of_hundreds(tmp_path):
    paths = write_hosts(tmp_path / "hosts", 250, slow=117)
    Path("hosts/junk.csv").write_text("not a trace\n")
    found = perfprint("extract", "hosts", "-o", "fleet.yaml", "--json").json
    assert [(each["name"], each["feature"]) for each in found["outliers"]] == [("host117", "ipc")]
    assert (found["hosts"], list(found["unreadable"])) == (250, ["hosts/junk.csv"])

    def total(path, event):
        rows = (line.split(",") for line in path.read_text().splitlines())
        return sum(int(row[1]) for row in rows if row[3] == event)

    work, cycles = (np.array([total(p, e) for p in paths]) for e in ("instructions", "cycles"))
    ipc = found["features"]["ipc"]
    assert ipc["value"] == pytest.approx(work.sum() / cycles.sum())
    percentiles = np.percentile(work / cycles, [5, 50, 95])
    assert [ipc["low"], ipc["median"], ipc["high"]] == pytest.approx(percentiles)
    assert perfprint("match", paths[0], "--against", "fleet.yaml").status == 0


def test_hosts_are_judged_within_their_label(tmp_path):
    write_hosts(tmp_path / "hosts/web", 9)
    write_hosts(tmp_path / "hosts/db", 3, ipc=0.5)
    assert len(perfprint("extract", "hosts", "--json").json["outliers"]) == 3
    found = perfprint("extract", "hosts", "--group-by", "folder", "--json").json
    assert found["outliers"] == []
    assert {name: each["hosts"] for name, each in found["groups"].items()} == {"db": 3, "web": 9}
    assert found["groups"]["db"]["features"]["ipc"]["value"] == pytest.approx(0.5, rel=0.05)


@pytest.fixture
def fleet(tmp_path):
    """Four old hosts, one of them short of a memory channel, and a new one twice as fast."""
    peak = {"kernel": "read", "knobs": {"size": "DRAM", "threads": 2}}
    roster = fleets.Roster(kind="sweep")
    for name, slowdown in {"old1": 1, "old2": 1.01, "old3": 1, "old4": 4 / 3, "new": 0.5}.items():
        host = model_host(cores=2).model_copy(update={"processor": Processor(name=name[:3])})

        def answer(point, _, slowdown=slowdown):
            return answer_for(point, slowdown if point.threads == 2 else 1)

        store_run(tmp_path / "fleet" / name, CURVES, peak, answer=answer, host=host)
        roster.hosts[name] = fleets.Entry(hostname=name, folder=name)
    fleets.save_roster(tmp_path / "fleet", roster)
    Path("prod.yaml").write_text("features: {dram_gbps: 10}")
    return tmp_path / "fleet"


def test_match_names_the_type_that_suits_and_the_host_that_lags(fleet):
    found = perfprint("match", fleet, "--against", "prod.yaml", "--json").json
    assert [(e["name"], e["feature"]) for e in found["outliers"]] == [("old4", "dram_peak_gbps")]
    assert [each["host_type"] for each in found["suitability"]] == ["new x2", "old x2"]
    assert found["suitability"][0]["headroom"] == pytest.approx(1 - 10 / (4 * READ_GBPS[-1]))


def test_report_takes_a_fleet_and_lists_a_damaged_host(fleet):
    (fleet / "old3/manifest.json").write_text("{")
    shown = perfprint("report", fleet, "--against", "prod.yaml").out
    assert "Hosts: 4 measured, 1 failed, and 1 unlike the others" in shown
    assert "old3 failed" in shown


def test_a_roster_cannot_point_outside_its_folder(fleet):
    roster = json.loads((fleet / "fleet.json").read_text())
    roster["hosts"]["new"]["folder"] = "../elsewhere"
    (fleet / "fleet.json").write_text(json.dumps(roster))
    assert "fleet.json" in perfprint("report", fleet).refusal()
