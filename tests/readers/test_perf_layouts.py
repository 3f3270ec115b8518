"""One set of counts in every layout and locale gives one answer."""

import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from extractors.base.errors import InputError
from extractors.readers.perf import bulk
from extractors.readers.perf.assembler import Assembler
from tests.readers.perf_layouts import FORMS, LOCALES, PLACES, Layout
from tests.support import values

layouts = st.builds(
    Layout,
    form=st.sampled_from(FORMS),
    locale=st.sampled_from(list(LOCALES)),
    by=st.sampled_from(list(PLACES)),
    timed=st.booleans(),
    repeated=st.booleans(),
)
EVENTS = ("cycles", "instructions", "branch-misses:u", "cpu/event=0x3c,umask=0x1/")


def recording(seed, intervals=3):
    """Magnitudes vary, so that counts have from no to four grouping marks."""
    rng = random.Random(seed)
    scale = 10 ** rng.randrange(2, 13)
    counts = np.array([rng.randrange(scale, 4 * scale) for _ in range(intervals * 8)])
    counts = counts.reshape(intervals, 2, 4)
    mebibytes = np.array([rng.randrange(1, 40_000) / 4 for _ in range(intervals * 2)]).reshape(
        -1, 2
    )
    rows = [
        [
            [(event, "", int(count)) for event, count in zip(EVENTS, counts[n, place], strict=True)]
            + [("uncore_imc/cas_count_read/", "MiB", float(mebibytes[n, place]))]
            for place in (0, 1)
        ]
        for n in range(intervals)
    ]
    return rows, counts, mebibytes


@settings(max_examples=500)
@given(layouts, st.integers(0, 10**6))
def test_every_layout_gives_the_same_answer(extract_text, layout, seed):
    rows, counts, mebibytes = recording(seed)
    result = extract_text(layout.write(rows))
    totals = counts.sum(axis=(0, 1))
    assert result.counts == {
        "cycles": totals[0],
        "instructions": totals[1],
        "branch-misses": totals[2],
        "event=0x3c,umask=0x1": totals[3],
        "cas_count_read": pytest.approx(mebibytes.sum()),
    }
    assert result.features["ipc"].value == pytest.approx(totals[1] / totals[0])
    assert result.features["ipc"].counted == 0.5
    assert "different modes" in result.missing["branch_mpki"]
    if layout.timed or layout.form == "text":
        assert values(result.features)["dram_read_gbps"] == pytest.approx(
            mebibytes.sum() * 2**20 / 1.5e9
        )
    else:
        assert "elapsed time" in result.missing["dram_read_gbps"]
    assert result.warnings == []


@settings(max_examples=300)
@given(layouts, st.integers(0, 10**6))
def test_damage_gives_a_result_or_a_refusal(extract_text, layout, seed):
    rng = random.Random(seed)
    data = bytearray(layout.write(recording(seed)[0]).encode())
    for _ in range(rng.randrange(1, 12)):
        at = rng.randrange(len(data) + 1)
        junk = rng.choice([b"", b"\n", b",", b"-", b"9" * 40, b"nan", b"e999", b'"', b"\xff", b"#"])
        data[at : at + rng.choice([0, 1, 9, 200])] = junk
    try:
        result = extract_text(bytes(data))
    except InputError as error:
        assert "trace.txt" in str(error)
    else:
        assert all(np.isfinite(value) and value >= 0 for value in values(result.features).values())


@pytest.mark.parametrize(
    "layout",
    [
        Layout(by="socket"),
        Layout(";", "de_DE", "cpu"),
        Layout("\t", by="cgroup"),
        Layout(),
        Layout("text", "en_US", "cpu"),
        Layout("text", "de_DE", "cgroup"),
        Layout("json", by="core"),
    ],
)
def test_long_files_are_read_in_bulk_to_the_same_answer(extract_text, monkeypatch, layout):
    rows, counts, _ = recording(1, intervals=1200)
    lines = layout.write(rows).splitlines()
    skipped = len(lines) // 1200 * 900  # cycles of the first place, in one interval
    count = int(counts[900, : 1 if layout.by else 2, 0].sum())
    text = layout.number(float(count) if layout.form == "json" else count, layout.form == "text")
    width = 18 * (layout.form == "text")
    lines[skipped] = lines[skipped].replace(text.rjust(width), "<not counted>".rjust(width))
    lines.insert(-50, "program output")
    one_by_one, add = [], Assembler.add
    monkeypatch.setattr(Assembler, "add", lambda *given: one_by_one.append(add(*given)))

    result = extract_text("\n".join(lines))
    assert len(one_by_one) < len(lines) / 20
    counts[900, : 1 if layout.by else 2, :2] = 0
    ipc = result.features["ipc"]
    assert ipc.value == pytest.approx(counts[:, :, 1].sum() / counts[:, :, 0].sum(), rel=1e-12)
    assert (result.intervals, result.duration_s, ipc.counted) == (1200, 600, 0.5)
    assert ipc.coverage == (0.9995 if layout.by else 0.9991)
    assert result.warnings[0] == (
        f"Skipped 1 line that holds no counts, from line {len(lines) - 50}."
    )


def test_a_long_file_samples_the_share_of_time_on_a_counter(extract_text):
    """The pattern is learnt from the last interval, whose share alone must not stand for all."""
    line = "{:16.9f},1000,,{},1000000000,{}.00,,\n"
    events, shares = ("cycles", "instructions"), [40] * 3998 + [100] * 2
    lines = (line.format(n, event, share) for n, share in enumerate(shares, 1) for event in events)
    assert extract_text("".join(lines)).features["ipc"].counted == pytest.approx(0.7)


@settings(max_examples=150)
@given(layouts, st.integers(0, 10**6))
@example(Layout("text", "C", "", True, False), 385268)  # cut just after a time stamp
def test_bulk_and_line_by_line_agree_on_damaged_files(extract_text, layout, seed):
    layout.timed, rng = True, random.Random(seed)
    lines = layout.write(recording(seed, intervals=12)[0]).splitlines()
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(lines))
        lines[at : at + 1] = rng.choice(
            [[], [lines[at]] * 2, [lines[at], "hello"], [lines[at][:22]]]
        )
    slowly = extract_text("\n".join(lines))
    with mock.patch.object(bulk, "_BULK_FROM", 0):
        quickly = extract_text("\n".join(lines))
    assert quickly.counts == pytest.approx(slowly.counts)
    assert values(quickly.features) == pytest.approx(values(slowly.features))
    assert quickly.warnings == slowly.warnings
