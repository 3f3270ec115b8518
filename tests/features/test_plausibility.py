"""What cannot be true is left out of every feature, and what is left out is told."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import extractors
from benchmarks import traces
from extractors.base.errors import InputError
from tests.readers.perf_layouts import Layout
from tests.readers.test_perf_quirks import csv, text
from tests.support import values

G = 10**9
USUAL = {
    "cycles": 4 * G,
    "instructions": 2 * G,
    "LLC-loads": G // 50,
    "LLC-load-misses": G // 100,
    "unc_m_cas_count.rd": G // 4,
    "unc_m_cas_count.wr": G // 16,
}
RIGHT = {"ipc": 0.5, "llc_mpki": 5, "llc_miss_ratio": 0.5, "dram_read_gbps": 16}
RIGHT |= {
    "dram_write_gbps": 4,
    "dram_gbps": 20,
    "dram_read_fraction": 0.8,
    "dram_bytes_per_ki": 1e4,
}


def trace(**third):
    return csv(*((n, USUAL | (third if n == 3 else {})) for n in range(1, 6)))


@pytest.mark.parametrize("event", USUAL)
@pytest.mark.parametrize("count", [2**64 - 1, 2**48 - 5])
def test_a_wrapped_count_is_left_out_of_every_feature(extract_text, event, count):
    found = extract_text(trace(**{event: count}))
    assert values(found.features) == pytest.approx(RIGHT)
    assert found.warnings[0].startswith(f"Left out {event} in 1 of 5 intervals")
    assert {each.coverage for each in found.features.values()} == {None, 0.8}


@pytest.mark.parametrize("event", ["instructions", "LLC-load-misses", "unc_m_cas_count.wr"])
def test_a_count_that_makes_one_feature_impossible_is_left_out_of_the_others(extract_text, event):
    found = extract_text(trace(**{event: 10**13}))
    assert values(found.features) == pytest.approx(RIGHT)
    assert event in found.warnings[0]


@pytest.mark.parametrize(
    ("dead", "lost"),
    [
        (["LLC-loads", "LLC-load-misses"], "llc"),
        (["LLC-load-misses"], "llc"),
        (["unc_m_cas_count.rd", "unc_m_cas_count.wr"], "dram"),
    ],
)
def test_a_counter_stuck_at_zero_gives_no_feature(extract_text, dead, lost):
    found = extract_text(csv(*((n, USUAL | dict.fromkeys(dead, 0)) for n in (1, 2))))
    kept = {name: value for name, value in RIGHT.items() if not name.startswith(lost)}
    assert values(found.features) == pytest.approx(kept)
    assert "not working" in found.missing["llc_mpki" if lost == "llc" else "dram_gbps"]


def test_no_misses_in_a_moments_work_is_believed(extract_text):
    found = extract_text(text("9,000      instructions", "0      LLC-load-misses"))
    assert (values(found.features), found.warnings) == ({"llc_mpki": 0}, [])


@pytest.mark.parametrize("cause", ["LLC-loads", "L1-dcache-load-misses"])
def test_no_misses_in_a_cache_that_is_seldom_reached_is_believed(extract_text, cause):
    counts = {"instructions": 50 * G, cause: 40_000, "LLC-load-misses": 0}
    assert extract_text(csv((1, counts))).features["llc_mpki"].value == 0


def test_misses_a_few_counts_from_references_are_suspect_but_a_stream_is_not(extract_text):
    for misses, flag in ((G // 50 + 17, "suspect"), (G // 51, "")):
        found = extract_text(csv(*((n, USUAL | {"LLC-load-misses": misses}) for n in (1, 2))))
        assert found.features["llc_mpki"].flag == flag


def test_top_down_shares_that_add_up_to_too_much_are_refused(extract_text):
    shares = [f"#  60.0 %  tma_{name}" for name in ("retiring", "backend_bound", "frontend_bound")]
    found = extract_text(text("1,000      cycles", "2,000      instructions", *shares))
    assert values(found.features) == {"ipc": 2}
    assert "the sum of the top-down shares would be 1.8" in found.warnings[0]


@pytest.mark.parametrize("stamps", [(61, 62), (61, 62, 63), (1, 2, 4, 5, 6), (1, 3, 2, 4, 5, 6)])
def test_missing_or_swapped_intervals_do_not_dilute_a_rate(extract_text, stamps):
    found = extract_text(csv(*((n, USUAL) for n in stamps)))
    assert found.warnings
    assert values(found.comparable).get("dram_gbps", 20) == pytest.approx(20)


def test_an_interval_that_perf_ended_late_is_kept(extract_text):
    late = {event: 3 * count for event, count in USUAL.items()}
    found = extract_text(csv((1, USUAL), (2, USUAL), (5, late), (6, USUAL), (7, USUAL)))
    assert (found.duration_s, found.warnings) == (7, [])


def test_a_quiet_first_interval_before_a_short_last_one_is_kept(extract_text):
    found = extract_text(csv((1, USUAL), (1.25, USUAL)))
    assert (found.duration_s, found.warnings) == (1.25, [])


def test_one_late_stamp_gives_a_rate_only_where_it_is_known_to_be_the_first(extract_text):
    assert extract_text(csv((61, USUAL))).features["dram_gbps"].flag == "suspect"
    assert extract_text(f"# started on Mon\n\n{csv((61, USUAL))}").features["dram_gbps"].flag == ""


def pcm(*clocks):
    rows = "".join(f"2026-01-01,{clock},1,1,3,1\n" for clock in clocks)
    return f"System,,,,,\nDate,Time,EXEC,IPC,READ,WRITE\n{rows}"


@pytest.mark.parametrize(
    ("clocks", "seconds", "warning"),
    [
        ([f"10:00:{(n + 2) // 5:02}" for n in range(17)], 0.2, "are rounded"),
        ([f"10:{n // 6:02}" for n in range(20)], 10, "are rounded"),
        (["10:00:00", "10:00:04", "10:00:02", "10:00:06"], 2, "out of order"),
        (["10:00:00", "10:00:02", "10:00:06", "10:00:08"], 2, "Rows seem to be missing"),
        (["59:58.5", "59:59.5", "00:00.5"], 1, ""),
        (["11:59:59 AM", "12:00:01 PM"], 2, ""),
        (["10:00:00", "10:00:00"], None, "their length is unknown"),
    ],
)
def test_stamps_as_spreadsheets_leave_them(extract_text, clocks, seconds, warning):
    found = extract_text(pcm(*clocks))
    assert values(found.features).get("dram_gbps") == pytest.approx(seconds and 4 / seconds)
    assert warning in found.warnings[0] if warning else not found.warnings


def steady(layout):
    """Its places differ, and its intervals do not. A part of it is then right only by luck."""
    places = [
        [
            ("cycles", "", 4 * G),
            ("instructions", "", n * G),
            ("unc_m_cas_count.all", "", n * G // 8),
        ]
        for n in (2, 6)
    ]
    return layout.write([places] * 6)


STEADY = [
    *(steady(Layout(form, "en_US", by)) for form in (",", "text", "json") for by in ("", "socket")),
    pcm(*(f"10:00:0{n}" for n in range(6))).replace(",1\n", ",125\n"),
    "TS,SKT,CPI,memory bandwidth total (MB/sec)\n"
    + "".join(f"{t},{s},{1 + s},{1500 + 2000 * s}\n" for t in range(5, 35, 5) for s in (0, 1)),
]


def assert_unchanged_or_warned(extract_text, whole, damaged):
    right = values(extract_text(whole).features)
    try:
        found = extract_text(damaged)
    except InputError:
        return
    if not found.warnings:
        assert values(found.comparable) == pytest.approx({n: right[n] for n in found.comparable})


@settings(max_examples=400)
@given(st.sampled_from(STEADY), st.data())
def test_cutting_a_trace_never_changes_a_value_without_a_warning(extract_text, whole, data):
    """Cut inside its first interval, nothing could show that a socket is gone."""
    cut = data.draw(st.integers(len(whole) // 3, len(whole)))
    assert_unchanged_or_warned(extract_text, whole, whole[:cut])


@pytest.mark.parametrize("whole", STEADY, ids=range(len(STEADY)))
def test_dropping_a_line_never_changes_a_value_without_a_warning(extract_text, whole):
    lines = whole.splitlines(keepends=True)
    for index in range(len(lines)):
        assert_unchanged_or_warned(extract_text, whole, "".join(lines[:index] + lines[index + 1 :]))


@pytest.mark.parametrize("name", traces.LAYOUTS)
def test_every_layout_is_read_whole_across_blocks(tmp_path, name):
    traces.write(path := tmp_path / "trace", traces.LAYOUTS[name][0], 0.2)
    found = extractors.extract(path)
    assert found.features
    assert not [each for each in found.warnings if "weights" not in each]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"\n", "the file is empty"),
        (b"hello\n", "none of the forms"),
        (b"1.000000000,9,,cycles,1000000,100.00,,\n", "over and over"),
    ],
)
def test_one_line_over_and_over_is_refused(extract_text, line, message):
    with pytest.raises(InputError, match=message):
        extract_text(gzip.compress(line * 100_000))


def test_reported_faults(recordings):
    """Small files that once gave wrong numbers, kept beside the real recordings."""
    if not (listing := recordings.parent / "faults/traces/expected.json").is_file():
        pytest.skip("needs faults/traces, beside the real recordings")
    for case in json.loads(listing.read_text()):
        cpu = case["args"][1] if case["args"] else None
        features = extractors.extract(listing.with_name(case["file"]), cpu=cpu).features
        found = {name: each.value for name, each in features.items() if each.flag != "suspect"}
        shown = {name: found.get(name) for name in case["values"]}
        assert shown == pytest.approx(case["values"], rel=0.005), case["file"]
        assert not found.keys() & {*case["absent"]}, case["file"]
