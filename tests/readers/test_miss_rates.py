"""Recent perf's -d, -dd and -ddd, which print a miss rate in place of one of two counts."""

import json

import pytest

from tests.support import values

COUNTS = [
    ("cpu-cycles", 4_000_000_000, "2.0", "GHz  cycles_frequency"),
    ("instructions", 8_000_000_000, "2.0", "instructions  insn_per_cycle"),
    ("L1-dcache-load-misses", 80_000_000, "4.0", "%  l1d_miss_rate"),
    ("L1-icache-loads", 1_600_000_000, "1.5", "%  l1i_miss_rate"),
    ("LLC-loads", 64_000_000, "12.5", "%  llc_miss_rate"),
    ("dTLB-loads", 200_000_000, "2.0", "%  dtlb_miss_rate"),
    ("iTLB-loads", 1_000_000, "160.0", "%  itlb_miss_rate"),
]
FEATURES = {"ipc": 2, "l1d_mpki": 10, "l1i_mpki": 3, "llc_mpki": 1, "llc_miss_ratio": 0.125}
FEATURES |= {"dtlb_mpki": 0.5, "itlb_mpki": 0.2}


def as_text(event, count, rate, label):
    return f"{count:>18,}      {event:<32} # {rate:>8} {label:<24} (50.00%)\n"


def as_csv(event, count, rate, label):
    return f"{count},,{event},1000000000,50.00,{rate},{label}\n"


def as_german_csv(*row):
    return as_csv(*row).replace(",", ";").replace(".", ",")


def as_json(event, count, rate, label):
    fields = {"counter-value": f"{count}.000000", "unit": "", "event": event}
    return json.dumps(fields | {"metric-value": rate, "metric-unit": label}) + "\n"


def written(form, counts):
    return "".join(form(*row) for row in counts)


any_form = pytest.mark.parametrize("form", [as_text, as_csv, as_german_csv, as_json])


@any_form
@pytest.mark.parametrize("name", ["{}", "{}:u", "cpu_core/{}/"])
def test_the_hidden_counts_give_their_features(extract_text, form, name):
    result = extract_text(written(form, [(name.format(event), *rest) for event, *rest in COUNTS]))
    assert values(result.features) == pytest.approx(FEATURES)
    assert "LLC-loads * llc_miss_rate" in result.features["llc_mpki"].definition
    assert len(result.counts) == len(COUNTS)  # only what perf printed


@any_form
@pytest.mark.parametrize("rate", ["0.0", "0.1", "nan"])
def test_a_rate_with_too_few_digits_gives_nothing(extract_text, form, rate):
    counts = [*COUNTS[:2], ("dTLB-loads", 3_000_000_000, rate, "%  dtlb_miss_rate")]
    result = extract_text(written(form, counts))
    assert values(result.features) == {"ipc": 2}
    assert rate == "nan" or "too few digits" in result.missing["dtlb_mpki"]


def test_a_printed_count_comes_before_the_rate(extract_text):
    counts = [*COUNTS, ("LLC-load-misses", 8_016_000, "", "")]
    assert extract_text(written(as_csv, counts)).features["llc_mpki"].value == pytest.approx(1.002)


def test_the_rate_beside_the_misses_gives_the_ratio(extract_text):
    counts = [*COUNTS[:2], ("LLC-load-misses", 16_000_000, "40.0", "%  llc_miss_rate")]
    assert values(extract_text(written(as_text, counts)).features) == pytest.approx(
        {"ipc": 2, "llc_mpki": 2, "llc_miss_ratio": 0.4}
    )


def test_a_long_recording_uses_every_intervals_rate(extract_text):
    text = "".join(
        f"{second:6}.000000000,{as_csv(*row)}"
        for second in range(1, 2001)
        for row in (*COUNTS[:2], ("LLC-loads", 10**8, 10.0 + 20 * (second > 500), COUNTS[4][3]))
    )
    ratio = extract_text(text).features["llc_miss_ratio"]
    assert (ratio.value, ratio.coverage) == (pytest.approx(0.25), None)


@pytest.mark.parametrize("form", [as_csv, as_json])
def test_one_decimal_of_cpus_utilized_does_not_give_the_elapsed_time(extract_text, form):
    def duration(cpus, label):
        counts = [("task-clock", 1_000_000_000, cpus, label), *COUNTS[:2]]
        return extract_text(written(form, counts)).duration_s

    assert duration("0.250", "CPUs utilized") == 4
    assert duration("0.2", "CPUs  CPUs_utilized") is None
    assert duration("50.0", "CPUs  CPUs_utilized") == 0.02


@pytest.mark.parametrize("tlb", [COUNTS[5:], [("iTLB-load-misses", 1_600_000, "", "")]])
def test_on_arm_generic_tlb_misses_are_not_page_walks(extract_text, tlb):
    text = written(as_csv, [*COUNTS[:2], *tlb])
    assert extract_text(text, cpu="zen4").comparable["itlb_mpki"].value == pytest.approx(0.2)
    for result in extract_text(text, cpu="arm"), extract_text(f"Architecture:  aarch64\n{text}"):
        assert values(result.comparable) == {"ipc": 2}
        itlb = result.features["itlb_mpki"]
        assert itlb.flag == "suspect" and "first-level refills" in itlb.note
    walks = extract_text(text + as_csv("itlb_walk", 80_000, "", ""))
    assert values(walks.comparable) == pytest.approx({"ipc": 2, "itlb_mpki": 0.01})
