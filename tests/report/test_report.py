import base64
import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

import extractors
from extractors.match import changes
from tests.features.modelled import CURVES, READ_GBPS, answer_for, store_run
from tests.support import ROOT, needs, needs_cpus, perfprint

HOSTILE = ["<script>alert(1)</script>", "[red]x", "$x^$"]


def fingerprint(name, path="prod.yaml", **features):
    features = features or {"dram_gbps": 5, "llc_miss_ratio": 0.5}
    Path(path).write_text(json.dumps({"name": name, "features": features}))
    return path


def section(report, title):
    return next(each["blocks"] for each in report["sections"] if each["title"] == title)


def rows(blocks):
    table = next(each for each in blocks if isinstance(each, dict) and "rows" in each)
    return {row[0]: dict(zip(table["columns"], row, strict=True)) for row in table["rows"]}


def noisy_run(path, seed, slowdown=1.0):
    """2% of noise in each slice, and 2% more that a point keeps for the whole run."""
    slices = Random(seed)

    def answer(point, _):
        noise = Random(f"{seed}{point.params}").gauss(0, 0.02) + slices.gauss(0, 0.02)
        return answer_for(point, slowdown * math.exp(noise))

    return store_run(path, CURVES, answer=answer)


@pytest.fixture
def run(tmp_path):
    return store_run(tmp_path / "run", CURVES)


@pytest.fixture(scope="module")
def default_sweep(tmp_path_factory):
    needs("cc")
    folder = tmp_path_factory.mktemp("default")
    result = perfprint("sweep", "--counters", "none", "--repeats", 1, "-o", folder)
    assert result.status == 0, result.err
    (folder.parent / "default.txt").write_text(result.out)
    return folder


def test_the_default_sweep_fits_about_a_screen(default_sweep):
    printed = (default_sweep.parent / "default.txt").read_text()
    for heading in ("Memory hierarchy", "Stride sweep", "Nearest point"):
        assert heading in printed
    assert len(printed.splitlines()) < 55
    assert max(map(len, printed.splitlines())) <= 80


def test_the_default_page_is_small_and_opens_cleanly_with_no_request(default_sweep, tmp_path):
    needs("chromium")
    against = fingerprint(HOSTILE[0])
    assert perfprint("report", default_sweep, "--against", against, "-o", "r.html").status == 0
    page = tmp_path / "r.html"
    assert page.stat().st_size < 2e6
    links = re.findall(r'(?:src|href)="([^"]*)"', page.read_text())
    assert [each for each in links if not each.startswith(("data:", "#"))] == []

    def open_in_browser(path):
        flags = ["--headless", "--no-sandbox", "--enable-logging=stderr", "--dump-dom"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", path.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, timeout=90, check=True)

    shown = open_in_browser(page)
    assert "CONSOLE" not in shown.stderr
    assert "<script" not in shown.stdout
    assert "&lt;script&gt;alert(1)" in shown.stdout
    assert shown.stdout.count("<figure>") == 6
    # The page's policy turns any request into a console error, and this test would see one.
    page.write_text(page.read_text().replace("<nav>", '<img src="absent.png"><nav>'))
    assert "CONSOLE" in open_in_browser(page).stderr


def test_a_point_is_held_against_the_roof_of_its_own_precision():
    needs("cc", "valgrind")
    Path("s.yaml").write_text(
        "sweeps:\n- {kernel: fma, knobs: {precision: [fp32, fp64]}}\n- {kernel: read}"
    )
    assert perfprint("sweep", "s.yaml", "--counters", "simulate", "-o", "run").status == 0
    found = rows(section(perfprint("report", "run", "--json").json, "Roofline"))
    peaks = [row["Of its roof"] for name, row in found.items() if "fma" in name]
    assert peaks == ["100%", "100%"]


@pytest.mark.parametrize("kind", ["sweep", "record", "fit", "fleet", "prediction"])
def test_each_kind_of_page_names_its_host_date_command_and_version(kind):
    stored = ROOT / "tests/stored/6423767"
    command = ["report", stored / kind]
    if kind == "prediction":
        command = ["predict", stored / "record", "--host", stored / "sweep"]
    assert perfprint(*command, "-o", "page.html").status == 0
    top = Path("page.html").read_text().partition("<nav>")[0]
    for fact in ("vm (AMD EPYC", "2026-12-26", f"perfprint {command[0]}", extractors.__version__):
        assert fact in top


def test_the_roofline_places_triad_at_its_analytic_intensity(default_sweep):
    placed = rows(section(perfprint("report", default_sweep, "--json").json, "Roofline"))
    (triad,) = (row for name, row in placed.items() if name.startswith("triad"))
    # Two FLOPs for three doubles, or four where a store first reads its line.
    assert float(triad["FLOP/byte"]) in [pytest.approx(2 / n, rel=0.01) for n in (24, 32)]
    assert triad["Bound by"] == "DRAM"


def test_the_terminal_fits_80_columns_and_is_plain_when_piped(default_sweep):
    shown = perfprint("report", default_sweep, default_sweep).out
    assert max(map(len, shown.splitlines())) <= 80
    assert "\x1b" not in shown
    assert {"Speed of light", "Hierarchy", "Memory chart", "Roofline"} <= {*shown.splitlines()}


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(run, name):
    report = extractors.build_report([fingerprint(name, "subject.yaml"), run], fingerprint(name))
    page = report.to_html()
    assert "<script" not in page
    for image in re.findall(r"base64,([^\"]+)", page):
        assert ElementTree.fromstring(base64.b64decode(image)).tag.endswith("svg")
    assert name in perfprint("report", "subject.yaml", "--against", "prod.yaml").out


def test_speed_of_light_sets_a_fingerprint_against_a_sweeps_peak(tmp_path):
    block = {"kernel": "read", "knobs": {"size": "DRAM", "threads": 2}}
    host = store_run(tmp_path / "host", CURVES, block)
    report = perfprint("report", fingerprint("prod"), host, "--json").json
    dram = rows(section(report, "Speed of light"))["DRAM"]
    assert float(dram["Peak"]) == 2 * READ_GBPS[-1]
    assert (dram["Value"], dram["Of peak"]) == ("5", "25.0%")
    assert rows(section(report, "Memory chart"))["L1 to L2"]["Traffic"] == "unknown"


def test_a_section_with_no_data_says_why():
    report = perfprint("report", fingerprint("prod", ipc=1), "--json").json
    assert "Add a sweep" in section(report, "Speed of light")[0]
    assert "Only a sweep" in section(report, "Hierarchy")[0]
    assert "Every link is unknown" in section(report, "Memory chart")[0]
    assert "needs measured DRAM" in section(report, "Roofline")[0]
    assert "intervals" in section(report, "Timeline")[0]


def test_an_omniperf_folder_supplies_its_ceilings(recordings):
    folder = recordings / "rocprof/mi200-vcopy"
    header, first = (
        line.split(",") for line in (folder / "roofline.csv").read_text().splitlines()[:2]
    )
    shown = rows(section(perfprint("report", folder, "--json").json, "Speed of light"))
    assert float(shown["DRAM"]["Peak"]) == pytest.approx(float(first[header.index("HBMBw")]), 1e-3)


def test_a_recording_has_a_timeline_and_scaled_counts():
    lines = [
        f"{second}.0,{count},,{event},1000000000,100.00,,"
        for second in range(1, 21)
        for event, count in (("cycles", 10**9), ("instructions", 10**9 * (1 + 2 * (second > 10))))
    ]
    Path("t.csv").write_text("\n".join(lines) + "\n")
    report = perfprint("report", "t.csv", "--per", "ki", "--json").json
    phases = rows(section(report, "Timeline")).values()
    assert [(each["From, s"], each["ipc"]) for each in phases] == [("0", "1"), ("10", "3")]
    assert rows(section(report, "Features")[1:])["cycles"]["Per 1,000 instructions"] == "500"


def test_headroom_is_read_from_the_loaded_curve():
    needs("cc")
    needs_cpus(2)
    knobs = ("--set", "threads=2", "--set", "work=0,512", "--set", "write_share=0")
    swept = perfprint(
        "sweep", "--kernel", "loaded", *knobs, "--counters", "none", "-o", "l", "--json"
    )
    # On a busy host, either point may be the faster.
    most = max(each["features"]["dram_gbps"]["value"] for each in swept.json["points"])
    prod = fingerprint("prod", dram_gbps=most / 4)
    blocks = section(perfprint("report", "l", "--against", prod, "--json").json, "Match")
    assert rows(blocks[-1:])["0% writes"]["Headroom"] == "75%"


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_plots_are_saved_and_never_overwritten(run, kind, start):
    arguments = ("report", run, "--plots", "plots", "--plot-format", kind)
    assert perfprint(*arguments).status == 0
    assert Path(f"plots/chase.{kind}").read_bytes().startswith(start)
    again = perfprint(*arguments)
    assert (again.status, "--force" in again.err) == (2, True)


def test_the_api_returns_the_plotted_figures(run):
    (line, *_) = extractors.build_report(run).figures["read"].axes[0].lines
    assert sorted({round(y) for y in line.get_ydata()}, reverse=True) == list(READ_GBPS)


def test_filters_keep_one_kernel_or_name_the_choices(run):
    points = rows(section(perfprint("report", run, "--kernel", "chase", "--json").json, "Points"))
    assert {name.split()[0] for name in points} == {"chase"}
    assert "chase" in perfprint("report", run, "--kernel", "chace").refusal()
    assert "scope" in perfprint("report", run, "--scope", "S9").refusal()


@pytest.mark.parametrize("name", ["manifest.json", "trace.csv"])
@pytest.mark.parametrize("content", [None, b"", b"\x00\xff{garbage\n" * 9])
def test_a_damaged_run_gets_one_message(run, name, content):
    (run / name).unlink() if content is None else (run / name).write_bytes(content)
    assert str(run) in perfprint("report", run, "-o", "r.html").refusal()
    assert not Path("r.html").exists()


def test_noise_is_not_called_a_change(tmp_path):
    runs = [extractors.load(noisy_run(tmp_path / str(seed), seed)) for seed in range(11)]
    found = [each for n in range(10) for each in changes.between(runs[n], runs[n + 1])]
    assert len(found) == 10 * len(runs[0])
    assert sum(each.verdict != "noise" for each in found) <= 0.05 * len(found)


def test_check_fails_on_a_slower_run_and_passes_on_a_faster_one(tmp_path):
    quick, slow = noisy_run(tmp_path / "quick", 1), noisy_run(tmp_path / "slow", 2, 1.2)
    assert perfprint("report", quick, slow, "--check").status == 1
    assert perfprint("report", quick, slow, "--check", "--threshold", "50%").status == 0
    assert perfprint("report", slow, quick, "--check").status == 0
    assert "second run" in perfprint("report", quick, "--check").refusal()


def test_a_comparison_lists_how_the_hosts_differ(run):
    manifest = Path(shutil.copytree(run, "other"), "manifest.json")
    manifest.write_text(manifest.read_text().replace("Model CPU", "Other CPU"))
    blocks = section(perfprint("report", run, "other", "--json").json, "other against run")
    assert blocks[-1]["rows"] == [["Processor", "Model CPU", "Other CPU"]]
