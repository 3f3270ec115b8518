"""Any edit of a stored file gives a result or one clear message."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from extractors.base.display import printable
from tests.support import ROOT, perfprint

STORED = ROOT / "tests/stored"
EDITS = int(os.environ.get("PERFPRINT_TEST_EDITS", 25))  # of each folder
ODD_VALUES = [None, 0, -1, 1e-320, 1e308, 2**70, "", "16KiB", "inf", "\ud800", [], {}, True, [0]]
ODD_CELLS = ["", "0", "-1", "inf", "nan", "1e308", "1e-320", "99", "x", '"']
USES = {
    "format1/sweep": ["report run", "match run", "host run", "report run run --json"],
    "format1/einsum": ["report run", "match run --json"],
    "format1/record": ["report run", "extract run --json", "match run --json"],
    "format1/tune": ["report run", "replay run --export out", "match run --json"],
    "format1/fleet": ["report run", "match run"],
    "6423767/sampled": ["report run", "extract run --json"],
}


def places_in(document):
    keys = document if isinstance(document, dict) else range(min(2, len(document)))
    for key in keys:
        yield document, key
        if isinstance(document[key], dict | list):
            yield from places_in(document[key])


def edit_one_file(folder, choose):
    is_read = ("manifest.json", "trace.csv", "fleet.json")
    is_fit = (folder / "evaluations.jsonl").exists()
    paths = [path for path in sorted(folder.rglob("*.*")) if is_fit or path.name in is_read]
    path = choose.choice(paths + [each for each in paths if each.suffix == ".json"] * 2)
    lines = path.read_text().splitlines()
    number = choose.randrange(len(lines))
    if path.suffix == ".csv":
        cells = lines[number].split(",")
        cells[choose.randrange(len(cells))] = choose.choice(ODD_CELLS)
        lines[number] = what = ",".join(cells)
    else:
        lines, number = (["".join(lines)], 0) if path.suffix == ".json" else (lines, number)
        document = json.loads(lines[number])
        holder, key = choose.choice([*places_in(document)])
        holder[key] = what = choose.choice(ODD_VALUES)
        if what is None and choose.random() < 0.7:
            del holder[key]
        lines[number], what = json.dumps(document), f"{key}={what!r}"
    path.write_text("\n".join(lines) + "\n")
    return f"{path}: {what}"


@pytest.mark.parametrize("name", USES)
def test_no_edit_ends_in_a_traceback(name):
    faults = []
    for seed in range(EDITS):
        for folder in ("run", "out"):
            shutil.rmtree(folder, ignore_errors=True)
        choose = random.Random(f"{name} {seed}")
        edit = edit_one_file(shutil.copytree(STORED / name, Path("run")), choose)
        use = choose.choice(USES[name])
        done = perfprint(*use.split())
        if done.status not in (0, 2, 3) or "Traceback" in done.err or "Warning" in done.err:
            where = [line.strip() for line in done.err.splitlines() if "extractors/" in line]
            faults.append(f"{use}; {edit}; {where[-1:]} {done.err.splitlines()[-1:]}")
    assert not faults, printable("\n".join(faults))
