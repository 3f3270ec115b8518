"""Run folders that came from someone else, or through a bad copy."""

import json
import os
import shutil
from pathlib import Path

import pytest

from extractors.model import host
from tests.support import ROOT, perfprint, write_tree

STORED = ROOT / "tests/stored/6423767"
SWEEP = ("sweep", "--kernel", "chase", "--set", "size=8KiB,16KiB", "--counters", "none")


def edit_manifest(folder, **changes):
    path = Path(folder, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def search():
    shutil.copytree(STORED / "own-fit", "fit")
    stored = json.loads(Path("fit/manifest.json").read_text())
    edit_manifest("fit", host=stored["host"] | {"processor": host.detect().processor.model_dump()})
    return stored


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_sweep_is_not_resumed_through_a_link(compiler, link):
    assert perfprint(*SWEEP, "-o", "run").status == 0
    edit_manifest("run", complete=False)
    victim = Path("victim.txt").absolute()
    victim.write_text("one\ntwo\nthree\n")
    Path("run/trace.csv").unlink()
    link(victim, "run/trace.csv")
    assert "trace.csv is a link" in perfprint("sweep", "--resume", "-o", "run").refusal()
    assert victim.read_text() == "one\ntwo\nthree\n"


@pytest.mark.parametrize(
    ("link", "target"), [("evaluations", "mine"), ("evaluations/001", "mine/001")]
)
def test_a_search_removes_nothing_through_a_link(search, link, target):
    write_tree(Path(), {"mine/001/keep.txt": "mine"})
    Path("fit/evaluations.jsonl").unlink()
    Path("fit", link).parent.mkdir(exist_ok=True)
    Path("fit", link).symlink_to(Path(target).absolute())
    assert "is a link" in perfprint("tune", "--resume", "-o", "fit").refusal()
    assert [each.name for each in Path("mine/001").iterdir()] == ["keep.txt"]


def test_a_stored_program_is_named_before_it_runs(search):
    edit_manifest("fit", config=search["config"] | {"command": ["echo", '{"qps": 1}']})
    said = perfprint("tune", "--resume", "-o", "fit").err
    assert said.startswith("Running the command that is stored in fit: echo ...\n")


@pytest.mark.parametrize("is_released", [False, True])
def test_a_finished_run_whose_trace_was_cut_is_damaged(compiler, is_released):
    if is_released:
        shutil.copytree(STORED / "sweep", "run")
    else:
        assert perfprint(*SWEEP, "-o", "run").status == 0
    whole = Path("run/trace.csv").read_text()
    Path("run/trace.csv").write_text(whole[: len(whole) // 2] if is_released else whole[:-20])
    assert "trace.csv: damaged" in perfprint("report", "run").refusal()


def test_match_says_that_a_sweep_was_interrupted():
    shutil.copytree(STORED / "sweep", "run")
    edit_manifest("run", complete=False)
    assert "run: The run was interrupted" in perfprint("match", "run").err


@pytest.mark.parametrize("command", ["extract", "match"])
def test_a_pipe_among_traces_is_listed_and_not_waited_for(command):
    shutil.copytree(STORED / "traces", "traces")
    os.mkfifo("traces/pipe")
    found = perfprint(command, "traces")
    assert (found.status, "a pipe or a device" in found.err) == (0, True)
