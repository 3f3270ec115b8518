"""Inputs that were once misread, read in place, against the answers that are kept beside them."""

import json

import pytest

from tests.support import missing, perfprint


def mistakes(folder, case):
    done = perfprint("extract", folder / case["file"], *case["args"], "--json")
    if done.status:
        return [done.err]
    features = done.json["features"]
    found = {
        name: each["value"] for name, each in features.items() if each.get("flag") != "suspect"
    }
    wrong = [f"{name} is reported" for name in case["absent"] if name in found]
    for name, right in case["values"].items():
        is_excused = name not in found and name in case.get("may_be_missing", ())
        if not is_excused and found.get(name) != pytest.approx(right, rel=0.005):
            wrong.append(f"{name} is {found.get(name)}, not {right}")
    return wrong


@pytest.mark.parametrize("name", ["traces", "readers"])
def test_every_trace_gives_its_right_values(recordings, name):
    folder = recordings.parent / "faults" / name
    if not (folder / "expected.json").is_file():
        missing(f"faults/{name}/expected.json, beside the folder in PERFPRINT_TRACES")
    cases = json.loads((folder / "expected.json").read_text())
    found = {
        case["file"]: mistakes(folder, case)
        for case in cases
        if case.get("command", "extract") == "extract"
    }
    assert found
    assert {file: wrong for file, wrong in found.items() if wrong} == {}
