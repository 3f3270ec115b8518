"""A trace whose letter case was changed, as by a spreadsheet or a database, reads as before."""

import pytest

import extractors
from tests.readers.test_pasted import any_case, likwid
from tests.support import values


def rows(counts, place=""):
    return "".join(
        f"1.000000000,{place}{count},,{event},1000000000,100.00,,\n"
        for event, count in counts.items()
    )


@any_case
def test_kinds_of_core(extract_text, case):
    counts = {"cpu_core/cycles/": 3000, "cpu_core/instructions/": 7000}
    counts |= {"cpu_atom/cycles/": 1000, "cpu_atom/instructions/": 1000}
    result = extract_text(case(rows(counts)))
    assert values(result.features) == {"ipc": 2}
    assert sorted(result.parts) == ["cpu_atom", "cpu_core"]


@any_case
def test_privilege_modes_and_sockets(extract_text, case):
    counts = {"cycles:u": 1000, "instructions:u": 3000, "cycles:k": 1000}
    absent = {"branch-misses:u": "<not supported>"}
    result = extract_text(case(rows(counts | absent, "S0,4,") + rows(counts, "S1,4,")), by="socket")
    assert values(result.features) == {"ipc": 3}
    assert list(result.parts) == ["S0", "S1"]
    assert "not supported" in result.missing["branch_mpki"]


def test_the_hypervisor_is_not_the_host(extract_text):
    """perf's h and H are two modifiers."""
    of_host = extract_text(rows({"cycles:H": 1000, "instructions:H": 3000}))
    assert values(of_host.features) == {"ipc": 3}
    beside = extract_text(rows({"cycles": 1000, "cycles:h": 10, "instructions": 3000}))
    assert values(beside.features) == {"ipc": 3}
    assert "ipc" in extract_text(rows({"cycles:h": 10, "instructions": 3000})).missing


@any_case
def test_units_raw_codes_and_the_elapsed_time(extract_text, case):
    text = """ Performance counter stats for './service':

          4,000.00 msec task-clock
     8,000,000,000      cycles
     4,000,000,000      instructions
        20,000,000      cpu/event=0x51,umask=0x1/
          2,000.00 MiB  uncore_imc_0/cas_count_read/

       2.000000000 seconds time elapsed
"""
    result = extract_text(case(text), cpu="icelake-sp")
    wanted = {"ipc": 0.5, "l1d_mpki": 5, "dram_read_gbps": 1.048576, "frequency_ghz": 2}
    assert {name: result.features[name].value for name in wanted} == pytest.approx(wanted)
    assert (result.duration_s, result.cores) == (2, 2)


@any_case
def test_a_desktops_two_channels_are_all_that_it_has(extract_text, case):
    text = likwid("AMD Ryzen 9 3900X", DRAM_CHANNEL_0=10**8, DRAM_CHANNEL_1=10**8)
    assert values(extract_text(case(text)).comparable) == {"dram_gbps": pytest.approx(6.4)}


@any_case
def test_a_gpus_sum_is_not_added_to_its_channels(extract_text, case):
    text = "Dispatch_ID,Kernel_Name,TCC_HIT[0],TCC_HIT[1],TCC_HIT_sum,TCC_MISS_sum\n0,k,1,2,3,1\n"
    assert values(extract_text(case(text)).features) == {"llc_miss_ratio": 0.25}


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_real_recordings_of_perf(recordings, extract_text, case):
    paths = [path for path in recordings.glob("perf-*/*") if path.stat().st_size < 100_000]
    assert len(paths) > 20
    for path in paths:
        clean, changed = extractors.extract(path), extract_text(case(path.read_text()))
        assert values(changed.features) == values(clean.features), path.name
        assert (changed.duration_s, changed.cores) == (clean.duration_s, clean.cores), path.name


@pytest.mark.parametrize("intervals", [4, 3000])  # a long file is read in bulk
@pytest.mark.parametrize(
    ("usual", "edited"),
    [
        ("cycles", "CYCLES"),
        ("cycles", "cycles."),
        ("cycles", " cycles "),
        ("100.00", "1.00E+02"),
        ("100.00", "1e+02"),
    ],
)
def test_one_cell_in_another_form_costs_nothing(extract_text, intervals, usual, edited):
    lines = [
        f"{second}.000000000,{count},,{event},1000000000,100.00,,\n"
        for second in range(1, intervals + 1)
        for event, count in (("cycles", 1000 + 1000 * (second == 2)), ("instructions", 3000))
    ]
    lines[2] = lines[2].replace(usual, edited)
    result = extract_text("".join(lines))
    ipc = result.features["ipc"]
    assert ipc.value == pytest.approx(3 * intervals / (intervals + 1))
    assert (ipc.coverage, ipc.counted, result.warnings) == (None, None, [])
