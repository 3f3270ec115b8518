"""Inputs that were once misread, read in place, against the answers that are kept beside them."""

import json

import pytest

from tests.support import missing, perfprint


def mistakes(folder, case):
    done = perfprint("extract", folder / case["file"], *case["args"], "--json")
    if done.status:
        return [done.err]
    features = done.json["features"]
    reported = {
        name: feature["value"]
        for name, feature in features.items()
        if feature.get("flag") != "suspect"
    }
    wrong = [f"{name} is reported" for name in case["absent"] if name in reported]
    for name, right in case["values"].items():
        is_excused = name not in reported and name in case.get("may_be_missing", ())
        if not is_excused and reported.get(name) != pytest.approx(right, rel=0.005):
            wrong.append(f"{name} is {reported.get(name)}, not {right}")
    return wrong


@pytest.mark.parametrize("name", ["traces", "readers"])
def test_every_trace_gives_its_right_values(recordings, name):
    folder = recordings.parent / "faults" / name
    if not (folder / "expected.json").is_file():
        missing(f"faults/{name}/expected.json, beside the folder in PERFPRINT_TRACES")
    cases = json.loads((folder / "expected.json").read_text())
    by_file = {
        case["file"]: mistakes(folder, case)
        for case in cases
        if case.get("command", "extract") == "extract"
    }
    assert by_file
    assert {file: wrong for file, wrong in by_file.items() if wrong} == {}
