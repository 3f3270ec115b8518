"""VTune, pqos, and PerfSpect on Arm."""

import pytest

from extractors.base.errors import InputError
from tests.readers.test_pasted import any_case
from tests.support import values

BANDWIDTH = """
    Bandwidth Domain             Platform Maximum  Observed Maximum  Average  % of Elapsed Time
    ---------------------------  ----------------  ----------------  -------  -----------------
    DRAM Single-Package, GB/sec  110                         31.000   14.000               0.0%
    DRAM, GB/sec                 220                         55.000   25.500               0.0%
"""
SNAPSHOT = """vtune: Executing actions 75 % Generating a report        Elapsed Time: 1,200.500s
    IPC: 0.640
    SP GFLOPS: 3.100
    Average CPU Frequency: 2900.000 MHz
    GPU
        IPC Rate: 1.900
Collection and Platform Info
        Frequency: 2.100 GHz
"""
TABLE = [
    ("Hierarchy Level", "Metric Name", "Metric Value"),
    ("0", "Elapsed Time", "1200.500000"),
    ("1", "IPC", "0.640000"),
    ("1", "Average CPU Frequency", "2900000000.000000"),
    ("1", "Bandwidth Domain", "Observed Maximum", "Average", "% of Elapsed Time"),
    ("1", '"DRAM, GB/sec"', "55.000000", "25.500000", "0.0"),
]


def delimited(separator):
    return "".join(separator.join(row) + "\n" for row in TABLE)


@any_case
@pytest.mark.parametrize(
    "text",
    [SNAPSHOT + BANDWIDTH, delimited(","), delimited("\t"), delimited(";").replace(".", ",")],
)
def test_vtunes_ipc_clock_and_dram_row(extract_text, text, case):
    result = extract_text(case(text))
    expected = {"ipc": 0.64, "frequency_ghz": 2.9, "dram_gbps": 25.5}
    assert (values(result.features), result.duration_s) == (pytest.approx(expected), 1200.5)


def test_each_part_of_a_vtune_summary_is_read_alone(extract_text):
    assert values(extract_text(BANDWIDTH.rstrip()).features) == {"dram_gbps": 25.5}
    assert values(extract_text(SNAPSHOT).features).keys() == {"ipc", "frequency_ghz"}


def test_a_vtune_summary_with_no_known_figure_is_told_what_to_collect(extract_text):
    with pytest.raises(InputError, match=r"VTune.*memory-access"):
        extract_text("Elapsed Time: 3.000s\n    Memory Bound: 12.0% of Pipeline Slots\n")


def test_a_programs_own_ipc_does_not_make_perfs_output_vtunes(extract_text):
    text = "Elapsed time: 3 s\nIPC: 9.0\n2000,,cycles,9,100.00,,\n3000,,instructions,9,100.00,,\n"
    assert values(extract_text(text).features) == {"ipc": 1.5}


def pqos(titles, *rows):
    lines = (f"2026-02-01 08:00:0{second},{row}\n" for second in range(4) for row in rows)
    return f"Time,Core,IPC,LLC Misses,{titles}\n{''.join(lines)}"


@pytest.mark.parametrize(
    ("titles", "cells"), [("MBT[MB/s]", "500.0"), ("MBL[MB/s],MBR[MB/s],MBT[MB/s]", "400,100,500")]
)
def test_pqos_total_bandwidth_counts_once(extract_text, titles, cells):
    idle = ",".join("0.0" for _ in cells.split(","))
    text = pqos(titles, f"0,1.5,8000000,{cells}", f"1,1.5,8000000,{cells}", f"2,1.5,900,{idle}")
    assert values(extract_text(text).features) == pytest.approx({"ipc": 1.5, "dram_gbps": 1.048576})


def test_pqos_from_a_spreadsheet(extract_text):
    text = pqos("MBT[MB/s]", '0,1.50,"8,000,000","2,000.0"') + 'Total,0,6.00,"32,000,000","8,000.0"'
    assert values(extract_text(text).features) == pytest.approx({"ipc": 1.5, "dram_gbps": 2.097152})


@pytest.mark.parametrize("other_core", ["0.0,0.0", "900.0,20.0"])
def test_pqos_bandwidth_stuck_at_zero_is_left_out(extract_text, other_core):
    text = pqos("MBL[MB/s],MBR[MB/s]", "0,0.5,15000000,0.0,0.0", f"1,0.5,15000000,{other_core}")
    result = extract_text(text)
    assert values(result.features) == {"ipc": 0.5}
    assert "zero throughout" in result.missing["dram_gbps"]


def test_pqos_with_only_dead_bandwidth_is_refused_with_its_cause(extract_text):
    with pytest.raises(InputError, match="zero throughout"):
        extract_text("TIME 2026-02-01 08:00:00\n CORE  MBT[MB/s]\n  0-7  0.0\n")


@any_case
def test_arms_tlb_metrics_are_walks_and_dcperfs_are_not(extract_text, case):
    arm = "metric,mean,min\nipc,1.1,1\ndtlb_mpki,0.3,0\nitlb_mpki,0.02,0\nl1d_tlb_mpki,9,0\n"
    assert values(extract_text(case(arm)).features) == pytest.approx(
        {"ipc": 1.1, "dtlb_mpki": 0.3, "itlb_mpki": 0.02}
    )
    dcperf = "metric,mean,p95\nIPC,1.1,1\ndTLB MPKI,9,10\n"
    assert values(extract_text(case(dcperf)).features) == {"ipc": 1.1}
