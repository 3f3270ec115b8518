"""One set of counts in every layout and locale gives one answer."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extractors.errors import InputError
from extractors.readers.perf import bulk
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
    found = extract_text(layout.write(rows))
    totals = counts.sum(axis=(0, 1))
    assert found.counts == {
        "cycles": totals[0],
        "instructions": totals[1],
        "branch-misses": totals[2],
        "event=0x3c,umask=0x1": totals[3],
        "cas_count_read": pytest.approx(mebibytes.sum()),
    }
    assert found.features["ipc"].value == pytest.approx(totals[1] / totals[0])
    assert found.features["ipc"].counted == 0.5
    assert "different modes" in found.missing["branch_mpki"]
    if layout.timed or layout.form == "text":
        assert values(found.features)["dram_read_gbps"] == pytest.approx(
            mebibytes.sum() * 2**20 / 1.5e9
        )
    else:
        assert "elapsed time" in found.missing["dram_read_gbps"]
    assert found.warnings == []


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
        found = extract_text(bytes(data))
    except InputError as error:
        assert "trace.txt" in str(error)
    else:
        assert all(np.isfinite(value) and value >= 0 for value in values(found.features).values())


@pytest.mark.parametrize(
    "layout",
    [
        Layout(by="socket"),
        Layout(";", "de_DE", "cpu"),
        Layout("\t", by="cgroup"),
        Layout(),
    ],
)
def test_long_files_are_read_in_bulk_to_the_same_answer(extract_text, monkeypatch, layout):
    rows, counts, _ = recording(1, intervals=16_000)
    lines = layout.write(rows).splitlines()
    sep = layout.form
    skipped = len(lines) // 16_000 * 9_000  # cycles of the first place, in one interval
    lines[skipped] = lines[skipped].replace(
        f"{sep}{counts[9_000, : 1 if layout.by else 2, 0].sum()}{sep}", f"{sep}<not counted>{sep}"
    )
    lines.insert(-50, "program output")
    parsed, parse = [], bulk._parse
    monkeypatch.setattr(bulk, "_parse", lambda *given: parsed.append(parse(*given)) or parsed[-1])

    found = extract_text("\n".join(lines))
    counts[9_000, : 1 if layout.by else 2, :2] = 0
    ipc = counts[:, :, 1].sum() / counts[:, :, 0].sum()
    assert sum(each.lines for each in parsed) > len(lines) / 3
    assert found.features["ipc"].value == pytest.approx(ipc, rel=1e-12)
    assert (found.intervals, found.duration_s, found.features["ipc"].counted) == (
        16_000,
        8_000,
        0.5,
    )
    assert found.warnings == [
        f'Skipped 1 line that holds no counts, from line {len(lines) - 50}: "program output".'
    ]
