import csv
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import perfprint, values

PROD = (
    "1.000100000,4000,,cycles,1000000,100.00,,\n1.000100000,3000,,instructions,1000000,100.00,,\n"
)


@pytest.fixture(autouse=True)
def _files(_in_empty_folder):
    Path("prod.csv").write_text(PROD)
    Path("near.yaml").write_text("features: {ipc: 0.8, l1d_mpki: 5}")


def test_json_contract():
    (match,) = perfprint("match", "near.yaml", "--against", "prod.csv", "--json").json["matches"]
    assert (match["subject"], match["reference"], match["coverage"]) == ("near", "prod", 1)
    gap = match["features"]["ipc"]
    assert (gap["value"], gap["target"], gap["within"]) == (0.8, 0.75, True)
    assert gap["error"] == pytest.approx(0.8 / 0.75 - 1)


def test_table():
    printed = perfprint("match", "prod.csv", "--against", "near.yaml").out
    rows = [line.split() for line in printed.splitlines()]
    assert ["ipc", "0.75", "0.8", "-6.2%", "within", "counted"] in rows
    assert ["l1d_mpki", "-", "5", "-", "missing"] in rows


def test_check_fails_on_a_missing_feature_unless_it_is_left_out():
    check = ("match", "prod.csv", "--against", "near.yaml", "--check")
    assert perfprint(*check).status == 1
    assert perfprint(*check, "--features", "ipc").status == 0
    assert 'Did you mean "ipc"' in perfprint(*check, "--features", "ipcc").refusal()


def test_no_shared_feature_is_an_error():
    assert (
        "share no feature"
        in perfprint("match", "prod.csv", "--against", "meta-feed-2022").refusal()
    )


def test_a_folder_is_each_of_its_files():
    assert len(perfprint("match", "near.yaml", "--against", ".", "--json").json["matches"]) == 2


def test_names_stay_text():
    Path("odd.yaml").write_text('name: "=1+1 [red]x \\e[2J"\nfeatures: {ipc: 1}')
    result = perfprint("match", "odd.yaml", "--against", "prod.csv", "--csv", "out.csv")
    assert "=1+1 [red]x \\x1b[2J against prod" in result.out
    with Path("out.csv").open() as file:
        assert next(csv.DictReader(file))["subject"].startswith("'=1+1")


def test_extract_saves_a_fingerprint_and_overwrites_nothing_unasked():
    printed = perfprint("extract", "prod.csv", "-o", "prod.yaml", "--json").json
    assert values(printed["features"]) == {"ipc": 0.75}
    assert printed["features"]["ipc"]["definition"] == "instructions / cycles"
    assert perfprint("match", "prod.yaml", "--against", "prod.csv", "--check").status == 0
    assert "already exists" in perfprint("extract", "prod.csv", "-o", "near.yaml").refusal()


def test_list():
    printed = perfprint("list").out
    assert printed.index("production") < printed.index("meta-feed") < printed.index("benchmark")
    assert all(word in printed for word in ("feedsim", "triad", "write_stride"))
    assert "Caveat" in perfprint("list", "meta-feed-grace").out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "extractors", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imported
    assert not any(name in imported for name in ("pandas", "scipy", "numpy"))
