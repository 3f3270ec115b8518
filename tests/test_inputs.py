"""Every command agrees on what a path or name stands for."""

import json
import shutil
from pathlib import Path

import pytest

import extractors
from extractors.base.errors import InputError
from extractors.model import catalog
from tests.support import ROOT, perfprint, write_tree

STORED = ROOT / "tests/stored/6423767"


def trace(ipc):
    counts = (("cycles", 10**9), ("instructions", round(ipc * 10**9)))
    return "\n".join(f"1.000000000,{count},,{event},1000000000,100.00,," for event, count in counts)


def ipc(value):
    return f"features: {{ipc: {value}}}"


def test_a_report_matches_another_file_of_the_same_name():
    write_tree(Path(), {"new/svc.yaml": ipc(1), "old/svc.yaml": ipc(1.02), "old/db.yaml": ipc(3)})
    summary = perfprint("report", "new/svc.yaml", "--against", "old", "--json").json["summary"]
    best = perfprint("match", "new/svc.yaml", "--against", "old", "--json").json["matches"][0]
    assert best["reference"] == "svc"
    assert "This svc matches the reference" in summary[0]


@pytest.mark.parametrize("subject", ["refs/prod.csv", "refs/../refs/prod.csv", "link.csv"])
def test_a_report_does_not_match_a_file_with_itself(subject):
    write_tree(Path(), {"refs/prod.csv": trace(1), "refs/other.csv": trace(2)})
    Path("link.csv").symlink_to("refs/prod.csv")
    for given in (subject, extractors.extract("refs/prod.csv")):
        assert "does not match other:" in extractors.build_report(given, "refs").summary[0]


def test_a_report_does_not_match_a_built_in_with_itself():
    summary = extractors.build_report("meta-feed-grace").summary[0]
    assert "to the reference meta-feed-grace." not in summary


@pytest.mark.parametrize("top", [{}, {"tr/top.csv": trace(3)}])
def test_a_folder_is_read_to_any_depth_by_every_command(top):
    write_tree(
        Path(), top | {"tr/a/h1.csv": trace(1), "tr/b/c/h2.csv": trace(2), "h1.yaml": ipc(1)}
    )
    Path("tr/empty").mkdir()
    Path("tr/loop").symlink_to(Path("tr").absolute())
    names = {"h1", "h2", *(Path(name).stem for name in top)}
    assert perfprint("extract", "tr", "--json").json["parts"].keys() == names
    assert {each.name for each in extractors.load("tr")} == names
    assert perfprint("match", "tr", "--against", "h1.yaml", "--check").status == 0
    assert "This h1 matches the reference" in perfprint("report", "tr", "--against", "h1.yaml").out


def test_files_of_one_name_go_by_their_paths():
    write_tree(Path(), {"tr/a/h.csv": trace(1), "tr/b/h.csv": trace(2)})
    assert [each.name for each in extractors.load("tr")] == ["tr/a/h.csv", "tr/b/h.csv"]


def test_an_unreadable_file_in_a_folder_is_named_and_a_check_never_passes_for_lack_of_it():
    write_tree(Path(), {"tr/h1.csv": trace(1), "tr/junk.csv": "no counts", "h1.yaml": ipc(1)})
    as_subject = perfprint("match", "tr", "--against", "h1.yaml", "--check")
    assert (as_subject.status, as_subject.err.count("skipped: tr/junk.csv")) == (0, 1)
    assert perfprint("match", "h1.yaml", "--against", "tr", "--check").status == 1


def test_a_pool_that_was_saved_among_its_traces_is_not_pooled_again():
    write_tree(Path(), {"tr/h1.csv": trace(1), "tr/h2.csv": trace(2)})
    assert perfprint("extract", "tr", "-o", "tr/pool.yaml").status == 0
    again = perfprint("extract", "tr", "--json").json
    assert (again["hosts"], list(again["unreadable"])) == (2, ["tr/pool.yaml"])


def test_a_trace_whose_program_printed_a_features_line_is_still_a_trace():
    Path("prod.txt").write_text(f"Features: avx2\n{trace(2)}\n")
    for found in (extractors.extract("prod.txt"), *extractors.load("prod.txt")):
        assert found.features["ipc"].value == 2


@pytest.mark.parametrize("command", ["match", "report", "extract", "replay"])
def test_an_unfinished_search_is_to_be_resumed(command):
    shutil.copytree(STORED / "fit", "fit")
    Path("fit/features.json").unlink()
    manifest = Path("fit/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"complete": False}))
    assert "perfprint tune --resume -o fit" in perfprint(command, "fit").refusal()
    with pytest.raises(InputError, match=r"tune_to\(resume=True, output='fit'\)"):
        extractors.load("fit")


@pytest.mark.parametrize(
    "command",
    [
        "match typed.yaml --against meta-feed-grace",
        "match meta-feed-grace --against typed.yaml --json",
        "report meta-feed-grace --against typed.yaml",
        "extract typed.yaml",
    ],
)
def test_an_unknown_key_gets_one_warning_and_the_file_opens(command):
    Path("typed.yaml").write_text(f"{ipc(1)}\ncore: 88")
    result = perfprint(*command.split())
    warning = (
        'typed.yaml:2: unknown key "core", which is ignored. The nearest known key is "cores".'
    )
    assert (result.status, result.err.count(warning)) == (0, 1)
    (loaded,) = extractors.load("typed.yaml")
    assert (loaded.warnings, loaded.to_dict()["core"]) == ([warning], "88")


def test_no_key_that_perfprint_writes_is_unknown():
    for name in (
        "service.yaml",
        "pooled.yaml",
        "record/features.json",
        "../format1/fingerprint.yaml",
    ):
        assert "unknown key" not in " ".join(extractors.load(STORED / name)[0].warnings)
    assert extractors.load(STORED / "pooled.yaml")[0].hosts == 3


@pytest.fixture
def add_feature(monkeypatch):
    def add(name, **fields):
        spec = catalog.FeatureSpec(description=name, unit="", at_most=1e9, needs="more", **fields)
        monkeypatch.setitem(catalog.features(), name, spec)
        catalog._recipes.cache_clear()

    yield add
    catalog._recipes.cache_clear()


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({"direction": "higher"}, "better"), ({"direction": "lower"}, "worse"), ({}, "changed")],
)
def test_a_new_features_direction_is_its_data(add_feature, fields, verdict):
    add_feature("mips", formulas=["instructions / seconds / 1e6"], **fields)
    write_tree(Path(), {"m1.csv": trace(1), "m2.yaml": "features: {mips: 2000}"})
    report = extractors.build_report(["m1.csv", "m2.yaml"])
    assert report.sections[0].blocks[1].rows[0][-1] == verdict
    assert report.regressions == (["m2: mips +100%"] if verdict == "worse" else [])
    assert perfprint("report", "m1.csv", "m2.yaml", "--check").status == (verdict == "worse")


def test_a_new_feature_is_known_to_every_counter_source(add_feature):
    add_feature("fetch_share", kind="share", formulas=["l1i_misses / (l1i_misses + l1d_misses)"])
    found = extractors.run_doctor()
    assert found.features["fetch_share"].source == found.features["l1i_mpki"].source
