"""--force replaces an earlier output, with its mode, and never an input or a part of a run."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import extractors
from tests.support import ROOT, perfprint, write_tree

STORED = ROOT / "tests/stored/6423767"


@pytest.fixture(autouse=True)
def _inputs():
    for name in ("sweep", "record", "fit", "traces"):
        shutil.copytree(STORED / name, name)
    shutil.copy("traces/web.csv", "web.csv")
    shutil.copy("traces/web.csv", "outside.csv")
    Path("link.csv").symlink_to("web.csv")
    Path("traces/linked.csv").symlink_to("../outside.csv")
    Path("counts.csv").symlink_to("record/trace.csv")
    Path("alias").symlink_to("record")
    shutil.copy(ROOT / "examples/large-cache.yaml", "host.yaml")
    for name in ("hash_probe.c", "hash_probe.yaml"):
        shutil.copy(ROOT / "examples/kernels" / name, name)
    write_tree(Path(), {"fleet/fleet.json": '{"kind": "sweep"}', "step.mlir": "module {}"})
    Path("empty").mkdir()


def everything():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def refusal(line, **options):
    before = everything()
    said = perfprint(*line.split(), "--force", **options).refusal()
    assert everything() == before
    return said


@pytest.mark.parametrize(
    "line",
    [
        "extract web.csv --csv traces/../web.csv",
        "extract web.csv --intervals-csv link.csv",
        "extract link.csv --openmetrics web.csv",
        "extract traces --csv traces/web.csv",
        "extract traces -o outside.csv",
        "match web.csv --against traces --csv web.csv",
        "match web.csv --against traces --csv traces/web.csv",
        "report web.csv -o web.csv",
        "report sweep --against web.csv --markdown web.csv",
        "predict web.csv --host host.yaml --csv web.csv",
        "predict web.csv --host host.yaml -o host.yaml",
        "host host.yaml --set cores=2 -o host.yaml",
        "sweep --against web.csv --csv web.csv",
        "sweep --kernel hash_probe.c --csv hash_probe.yaml",
        "graph step.mlir --host sweep --fingerprint step.mlir",
    ],
)
def test_an_input_is_never_replaced(line):
    assert "is an input of this command" in refusal(line)


def test_nor_is_the_file_on_standard_input():
    with Path("web.csv").open() as file:
        assert "is an input" in refusal("extract - --csv web.csv", stdin=file)


@pytest.mark.parametrize(
    "line",
    [
        "extract record --csv record/trace.csv",
        "extract web.csv --csv alias/trace.csv",
        "extract web.csv --csv counts.csv",
        "extract web.csv -o fleet/fleet.json",
        "extract web.csv -o record/fleet.json",
        "match web.csv --csv fit/evaluations.jsonl",
        "report web.csv -o sweep/features.json",
        "report sweep --plots fit/evaluations/plots",
        "host host.yaml -o sweep/manifest.json",
        "doctor -o sweep/manifest.json",
        "graph step.mlir --host sweep -o sweep/features.json",
        "sweep -o empty --csv empty/trace.csv",
    ],
)
def test_a_part_of_a_run_is_never_written(line):
    assert "is part of the run in" in refusal(line)


def test_every_file_that_a_run_is_made_of_is_guarded_in_python_too(compiler):
    extractors.record_run(["true", "an argument"], counters="none", output="new/record")
    extractors.run_sweep(
        kernel="hash_probe.c", knobs={"size": "64KiB"}, repeats=1, counters="none", output="new/own"
    )
    fingerprint, before = extractors.extract("web.csv"), everything()
    parts = [
        path for folder in ("new", "fit") for path in Path(folder).rglob("*") if path.is_file()
    ]
    assert len(parts) > 10
    for path in parts:
        with pytest.raises(extractors.InputError, match="part of the run"):
            fingerprint.save(path, overwrite=True)
    assert everything() == before


def test_a_page_beside_a_run_is_the_users_own():
    for _ in range(2):
        assert perfprint("report", "record", "--markdown", "record/a.md", "--force").status == 0


@pytest.mark.parametrize(
    "line",
    [
        "extract web.csv -o same --csv traces/../same",
        "report sweep -o same --plots same",
        "sweep -o same --csv same",
    ],
)
def test_two_outputs_need_two_names(line):
    assert "same name" in refusal(line)


def test_plots_are_checked_before_any_file_is_written():
    first, *_ = extractors.build_report("sweep").save_plots("plots")
    assert "same name" in refusal(f"report sweep --plots plots -o {first}")
    shutil.copy("web.csv", first)
    assert "is an input" in refusal(f"report sweep --against {first} --plots plots -o page.html")
    unforced = perfprint("report", "sweep", "--plots", "plots", "-o", "page.html")
    assert "already exists" in unforced.refusal()
    assert not Path("page.html").exists()


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(mode):
    report = extractors.build_report("sweep")
    paths = [write_tree(Path(), {"old.csv": "old"}) / "old.csv", report.save_plots("plots")[0]]
    for path in paths:
        path.write_text("old")
        path.chmod(mode)
    assert (
        perfprint("extract", "web.csv", "--csv", "old.csv", "-o", "new.yaml", "--force").status == 0
    )
    report.save_plots("plots", overwrite=True)
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [mode, mode]
    assert "old" not in [path.read_text() for path in paths]
    os.umask(umask := os.umask(0))
    assert stat.S_IMODE(Path("new.yaml").stat().st_mode) == 0o666 & ~umask
