"""`report --check` as a gate for CI, and the files that it and `extract` write for other tools."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from prometheus_client import parser as prometheus
from prometheus_client.openmetrics import parser as openmetrics

import extractors
from extractors.report import markdown
from tests.support import perfprint

# Two seconds, with an IPC of 2 and then of 0.5. The second lacks its cache misses.
TRACE = """\
1.000,1000000000,,cycles,1000000000,100.00,,
1.000,2000000000,,instructions,1000000000,100.00,,
1.000,4000000,,LLC-load-misses,1000000000,100.00,,
2.000,2000000000,,cycles,1000000000,100.00,,
2.000,1000000000,,instructions,1000000000,100.00,,
2.000,<not counted>,,LLC-load-misses,0,0.00,,
"""


def typed(name, path=None, **features):
    Path(path := path or f"{name}.yaml").write_text(
        json.dumps({"name": name, "features": features})
    )
    return path


@pytest.mark.parametrize(
    ("after", "flags", "status"),
    [
        (30, ["--worse", "dram_gbps=higher"], 1),
        (10 / 3, ["--worse", "dram_gbps=higher"], 0),
        (10 / 3, ["--worse", "DRAM_GBPS=Lower"], 1),
        (30, ["--features", "ipc"], 0),
        (30, [], 0),
    ],
)
def test_a_feature_with_no_direction_fails_only_the_way_that_is_named(after, flags, status):
    pair = typed("a", dram_gbps=10, ipc=1), typed("b", dram_gbps=after, ipc=1)
    assert perfprint("report", *pair, "--check", *flags).status == status


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--features", "dram_gbs"], "dram_gbps"),
        (["--worse", "dram_gbs=higher"], "dram_gbps"),
        (["--worse", "dram_gbps=hihger"], "higher"),
        (["--worse", "dram_gbps"], "higher"),
        (["--features", "llc_mpki"], "lacks it"),
        (["--features", "dram_gbps"], "--worse dram_gbps=higher"),
    ],
)
def test_a_gate_that_could_never_fail_is_refused(flags, said):
    pair = typed("a", dram_gbps=10), typed("b", dram_gbps=30)
    assert said in perfprint("report", *pair, "--check", *flags).refusal()


def test_a_failed_gate_still_writes_its_markdown():
    pair = typed("a", ipc=2), typed("b|<b>", "b.yaml", ipc=1)
    assert perfprint("report", *pair, "--check", "--markdown", "pr.md").status == 1
    html = MarkdownIt().enable("table").render(Path("pr.md").read_text())
    assert "<b>" not in html
    assert ">-50%</td>" in html
    assert "<strong>worse</strong>" in html


@given(st.text("a1_*`[]()<>|~#&!\\-+.=:@/ ", min_size=1).filter(str.strip))
def test_markdown_shows_any_text_as_itself(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.render([text], []))
    assert [each.type for each in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    (shown,) = tokens[1].children
    assert shown.content.replace("\N{WORD JOINER}", "") == " ".join(text.split())


@pytest.mark.parametrize("parser", [prometheus, openmetrics])
@pytest.mark.parametrize("name", ["web", 'a"} 7 # \\n{é,\\'])
def test_the_official_parsers_read_the_gauges(parser, name):
    source = typed(name, "w.yaml", ipc=1.25, llc_mpki=3e-7)
    assert perfprint("extract", source, "--openmetrics", "w.prom").status == 0
    text = Path("w.prom").read_text()
    samples = {s.name: s for f in parser.text_string_to_metric_families(text) for s in f.samples}
    found = {key.removeprefix("perfprint_"): each.value for key, each in samples.items()}
    assert found == {"ipc": 1.25, "llc_mpki": 3e-7, "warnings": 0}
    assert samples["perfprint_ipc"].labels["workload"] == name
    assert extractors.to_openmetrics(source) == text


def test_each_interval_is_a_row_and_what_was_not_counted_is_empty():
    Path("=cmd.csv").write_text(TRACE)
    assert perfprint("extract", "=cmd.csv", "--intervals-csv", "rows.csv").status == 0
    rows = [*csv.DictReader(Path("rows.csv").read_text(encoding="utf-8-sig").splitlines())]
    assert [float(row["ipc"]) for row in rows] == [2, 0.5]
    assert (float(rows[0]["llc_mpki"]), rows[1]["llc_mpki"]) == (2, "")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert [row["ipc"] for row in extractors.extract_intervals("=cmd.csv")] == [2, 0.5]


def test_an_output_that_cannot_be_written_loses_nothing_else():
    Path("web.csv").write_text(TRACE)
    outputs = ["-o", "/proc/w.yaml", "--openmetrics", "w.prom", "--intervals-csv", "rows.csv"]
    result = perfprint("extract", "web.csv", *outputs)
    assert result.status > 1
    assert "/proc/w.yaml" in result.err
    assert "ipc" in result.out
    assert "perfprint_ipc" in Path("w.prom").read_text()
    assert len(Path("rows.csv").read_text().splitlines()) == 3
