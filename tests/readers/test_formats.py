"""Each format and quirk, in a small file whose answer can be worked out by eye."""

import json
from pathlib import Path

import pytest

import extractors
from extractors.base.errors import InputError
from tests.support import values, write_tree

PERFSPECT = """\
TS,SKT,CPU,CID,CPU operating frequency (in GHz),CPI,giga_instructions_per_sec,\
L2 MPI (includes code+data+rfo w/ prefetches),memory bandwidth total (MB/sec),TMA_Retiring(%)
100,,,,2,1,30,0.001,1000,50
105,,,,2,3,10,0.005,3000,10
110,,,,2,2,0,+Inf,2000,NaN
"""


@pytest.mark.parametrize(
    "saved",
    [str, str.lower, lambda text: "Web tier\n" + text.replace(",", ";").replace(".", ",")],
)
def test_perfspect_ratios_are_weighted_by_instructions_and_cycles(extract_text, saved):
    result = extract_text(saved(PERFSPECT))
    assert values(result.features) == pytest.approx(
        {"ipc": 40 / 60, "l2_mpki": 2, "dram_gbps": 2, "topdown_retiring": 0.3}
        | {"dram_bytes_per_ki": 150, "dram_gbps_per_core": 0.2, "frequency_ghz": 2}
    )
    assert (result.duration_s, result.counts) == (15, {})


def test_perfspect_sockets_add_their_traffic(extract_text):
    rows = (f"{t},{s},,,{1 + s},10,{1000 * (1 + s)}\n" for t in (5, 10) for s in (0, 1))
    header = "TS,SKT,CPU,CID,CPI,giga_instructions_per_sec,memory bandwidth total (MB/sec)\n"
    result = extract_text(header + "".join(rows), by="socket")
    assert (result.features["dram_gbps"].value, result.features["ipc"].value) == pytest.approx(
        (3, 2 / 3)
    )
    assert result.parts["S1"].features["ipc"].value == 0.5


def test_a_corrupt_first_interval_is_left_out_and_told(extract_text):
    result = extract_text(PERFSPECT.replace("0.001,1000", "0.001,18446744073709"))
    assert result.features["dram_gbps"].value == pytest.approx(2.5)
    assert "in 1 of 3 intervals: dram_gbps would be 1.845e+10" in result.warnings[0]


def test_summaries(extract_text):
    perfspect = extract_text(
        "metric,mean,min,max,stddev\nIPC,0.8,0.7,0.9,0.1\nITLB (2nd level) MPI,NaN,NaN,NaN,NaN\n"
    )
    assert (values(perfspect.features), perfspect.duration_s) == ({"ipc": pytest.approx(0.8)}, None)
    means = {
        "Avg. IPC": 1.5,
        "LLC Miss %": 40,
        "LLC MPKI": 3,
        "dTLB MPKI": 9,
        "L2 dTLB MPKI": 1,
        "Total Memory Read BW (MB/s)": 5000,
    }
    rows = "".join(f"{name},{mean},0,0,99,99\n" for name, mean in means.items())
    assert values(
        extract_text(f"metric,mean,stddev,min,p95,max\n{rows}").features
    ) == pytest.approx(
        {"ipc": 1.5, "llc_miss_ratio": 0.4, "llc_mpki": 3, "dtlb_mpki": 1, "dram_read_gbps": 5}
    )


def perf_rows(counts, place="S0,96,"):
    return "".join(
        f"5.000000000,{place}{n},,{event},5000000000,100.00,,\n" for event, n in counts.items()
    )


def test_perfutils_event_names(extract_text):
    zen4 = {"cycles": 4000, "instructions": 2000, "l3_acceses": 40, "l3_misses": 10}
    zen4 |= {f"umc_{channel}_read_requests": 10**9 for channel in "abcdefghijkl"}
    assert values(extract_text(perf_rows(zen4)).features) == pytest.approx(
        {"ipc": 0.5, "llc_mpki": 5, "llc_miss_ratio": 0.25, "dram_read_gbps": 12 * 64 / 5}
    )
    grace = {"cycles": 10, "instructions": 1000, "r03": 7, "r37": 2, "nvidia_scf_pmu_0/cycles/": 99}
    grace |= {"nvidia_scf_pmu_0/cmem_rd_data/": 10**9, "cycles": 1000}
    assert values(extract_text(perf_rows(grace, "")).features) == pytest.approx(
        {"ipc": 1, "l1d_mpki": 7, "llc_mpki": 2, "dram_read_gbps": 6.4}
    )


def test_cpu_settles_whose_cache_misses_and_names_raw_codes(extract_text):
    rows = perf_rows({"instructions": 1000, "cache-misses": 4, "cpu/event=0x51,umask=0x1/": 30})
    assert extract_text(rows).features["llc_mpki"].flag == "assumed"
    assert values(extract_text(rows, cpu="amd").features) == {"l2_mpki": 4}
    on_intel = extract_text(rows, cpu="Ice Lake")
    assert (values(on_intel.comparable)) == {"llc_mpki": 4, "l1d_mpki": 30}


def test_pcm_counts_once_what_system_sockets_and_cores_repeat(extract_text):
    titles = "EXEC;IPC;L3MISS;L3HIT;READ;WRITE;INST;ACYC;"
    owners = "System;;;;;;;;;;Socket0;;;;;;;;Socket1;;;;;;;;Core0 (Socket 0);;;;;;;;\n"
    cells = (
        "1;1.5;3;0.75;8;2;3000;2000;"
        + "1;1;1;0.75;6;1;1000;1000;"
        + "1;2;2;0.75;2;1;2000;1000;"
        + " 1;1;1;N/A;;;500;500;"
    )
    rows = "".join(f"2026-01-01;10:00:0{second}.000;{cells}\n" for second in (0, 2, 4))
    result = extract_text(f"{owners}Date;Time;{titles * 4}\n{rows}", by="socket")
    assert values(result.features) == pytest.approx(
        {"ipc": 1.5, "llc_mpki": 1, "llc_miss_ratio": 0.25, "dram_gbps": 5, "dram_read_gbps": 4}
        | {"dram_write_gbps": 1, "dram_read_fraction": 0.8, "dram_bytes_per_ki": 1e4 / 3}
    )
    assert [part.features["dram_gbps"].value for part in result.parts.values()] == [3.5, 1.5]


def test_pcm_memory(extract_text):
    result = extract_text(
        ",,SKT0,SKT0,SKT0,SKT0,System,System,System\n"
        "Date,Time,Ch0Read,Ch1Read,Mem Read (MB/s),Mem Write (MB/s),Read,Write,Memory\n"
        "2026-01-01,23:59:59.500,  3000.00,, 3000.00, 1000.00, 3000.00, 1000.00, 4000.00\n"
        "2026-01-02,00:00:00.500,  5000.00,, 5000.00, 1000.00, 5000.00, 1000.00, 6000.00\n"
        "2026-01-02,00:00:01.500,  50"
    )
    assert (result.features["dram_gbps"].value, result.duration_s) == pytest.approx((5, 2))
    assert "Skipped 1 line" in result.warnings[0]


LIKWID = """\
CPU name:\tSome Xeon
Instructions:\t999
Region solve, Group 1: MEM
|    Region Info    | HWThread 0 | HWThread 8 |
| RDTSC Runtime [s] |   2.000000 |   1.900000 |
+-------------------+------------+------------+
|         Event         | Counter | HWThread 0 | HWThread 8 |
|   INSTR_RETIRED_ANY   |  FIXC0  |       3000 |       1000 |
| CPU_CLK_UNHALTED_CORE |  FIXC1  |       1000 |       1000 |
|      CAS_COUNT_RD     | MBOX0C0 | 1000000000 |          0 |
|      CAS_COUNT_RD     | MBOX1C0 | 1000000000 |          0 |
|      CAS_COUNT_WR     | MBOX0C1 |      -     |      -     |
|          Event         | Counter |  Sum |  Min |  Max |  Avg |
| INSTR_RETIRED_ANY STAT |  FIXC0  | 4000 | 1000 | 3000 | 2000 |
|               Metric              | HWThread 0 | HWThread 8 |
|        Runtime (RDTSC) [s]        |     2.0000 |     1.9000 |
| Memory write bandwidth [MBytes/s] |          0 |          0 |
"""


@pytest.mark.parametrize("as_csv", [False, True])
def test_likwid(extract_text, as_csv):
    text = LIKWID + LIKWID.replace("solve", "setup").replace("3000", "1000")
    if as_csv:
        rows = (
            ",".join(map(str.strip, line.strip("|").split("|"))) + "," for line in text.splitlines()
        )
        text = (
            "\n".join(rows)
            .replace("Region s", "TABLE,Region s")
            .replace(", Group 1: ", ",Group 1 Raw,")
        )
    result = extract_text(text)
    assert values(result.features) == pytest.approx({"ipc": 1.5, "dram_read_gbps": 64})
    assert {name: part.features["ipc"].value for name, part in result.parts.items()} == {
        "solve": 2,
        "setup": 1,
    }
    assert "not measured" in result.missing["dram_write_gbps"]
    assert "regions differ" in result.warnings[-1]


def test_toplev(extract_text):
    text = "# 5.0 on Some CPU [spr]\nFE  Frontend_Bound  % Slots  30.5 <\n"
    text += "BE  Backend_Bound  % Slots  50.0  <==\n"
    deeper = "BE/Mem  Backend_Bound.Memory_Bound  % Slots  41.0\nMUX  %  33.3\n"
    result = extract_text(text + deeper)
    assert (values(result.features), result.hardware) == (
        {"topdown_frontend": 0.305, "topdown_backend": 0.5},
        "Some CPU",
    )
    rows = (f"{t}.001,Retiring,{value},% Slots,,\n" for t, value in ((1, 20.0), (2, 40.0)))
    assert extract_text("".join(rows)).features["topdown_retiring"].value == pytest.approx(
        0.3, abs=1e-3
    )


def test_impossible_top_down_is_refused_whole(extract_text):
    shares = {"Retiring": 27.3, "Bad_Speculation": 9000.0, "Backend_Bound": -8980.0}
    result = extract_text(
        "".join(f"C0,{name},{value},% Slots,,\n" for name, value in shares.items())
    )
    assert result.features == {}
    assert "which is impossible" in result.missing["topdown_bad_speculation"]


def test_uprof(extract_text):
    preamble = "AMDuProfPcm Report\nProcessor Name:,Some EPYC\nSample interval (ms):,500\n"
    cumulative = (
        "CORE METRICS\nMetric,System (Aggregated),Package (Aggregated)-0\n"
        "Retired Instructions,4000.00,4000.00\n"
        "Cycles Not in Halt,2000.00,2000.00\nL2 Miss (pti),6.5,6.5\n"
        "L3 METRICS\nMetric,CCX-0,CCX-1\nL3 Access,100,300\nL3 Miss,20,60\nL3 Miss %,20,20\n"
    )
    assert values(extract_text(preamble + cumulative).features) == pytest.approx(
        {"ipc": 2, "l2_mpki": 6.5, "llc_mpki": 20, "llc_miss_ratio": 0.2}
    )
    series = (
        "DF METRICS,,,\nPackage-0,,Package-1,\n"
        + "Total Mem RdBw (GB/s),Total Mem WrBw (GB/s)," * 2
    )
    result = extract_text(f"{preamble}{series}\n4.0,1.0,2.0,1.0,\n6.0,1.0,4.0,1.0,\n")
    assert (result.features["dram_gbps"].value, result.duration_s) == (10, 1)


def quoted_rows(*rows):
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(("big", "rate"), [("1,500.00", "75.00"), ("1.500,00", "75,00")])
def test_ncu_details_in_scaled_units_and_any_locale(extract_text, big, rate):
    metrics = [
        ("dram__bytes_read.sum", "Mbyte", big),
        ("Duration", "msecond", "3"),
        ("L2 Hit Rate", "%", rate),
        ("Memory Throughput", "%", "21"),
        ("", "", "", "a rule"),
    ]
    header = [
        "ID",
        "Process Name",
        "Kernel Name",
        "Metric Name",
        "Metric Unit",
        "Metric Value",
        "Rule Name",
    ]
    rows = ([n, "app", f"add<{n}, float>", *metric] for n in (0, 1) for metric in metrics)
    result = extract_text("\ufeff==PROF== Connected\nhello, world\n" + quoted_rows(header, *rows))
    assert values(result.features) == pytest.approx({"dram_read_gbps": 500, "llc_miss_ratio": 0.25})
    assert (result.kernels, result.device, list(result.parts)) == (
        2,
        "gpu",
        ["add<0, float>", "add<1, float>"],
    )


def test_ncu_raw_page_and_summary(extract_text):
    names = ["ID", "Host Name", "Kernel Name", "dram__bytes_op_write.sum", "gpu__time_duration.sum"]
    raw = extract_text(
        quoted_rows(names, ["", "", "", "Kbyte", "us"], [0, "h", "k", "2,000", "10"])
    )
    assert values(raw.features) == pytest.approx({"dram_write_gbps": 200})
    names = [
        "Process ID",
        "Host Name",
        "Kernel Name",
        "Invocations",
        "Metric Name",
        "Metric Unit",
        "Average",
    ]
    summary = extract_text(
        quoted_rows(names, [1, "h", "k", 100, "dram__sectors_read.sum", "sector", "1,000.50"])
    )
    assert (summary.counts["dram_read_bytes"], summary.kernels, summary.features) == (
        3_201_600,
        100,
        {},
    )


@pytest.mark.parametrize(
    ("counters", "read_bytes"),
    [
        ({"TCC_EA_RDREQ_sum": 1000, "TCC_EA_RDREQ_32B_sum": 100, "TCC_EA_RDREQ[0]": 500}, 60_800),
        ({"TCC_EA0_RDREQ_sum": 1000, "TCC_EA0_RDREQ_32B_sum": 100, "TCC_BUBBLE_sum": 200}, 73_600),
    ],
)
def test_omniperf_folder(counters, read_bytes):
    start = 2**62
    launch = {
        "Dispatch_ID": 0,
        "Kernel_Name": "copy(int, int)",
        "Start_Timestamp": start,
        "End_Timestamp": start + 100,
    }
    folder = write_tree(
        Path("workload"),
        {"pmc_perf.csv": quoted_rows(launch | counters, (launch | counters).values())},
    )
    write_tree(
        folder,
        {"sysinfo.csv": "gpu_model,hbm_bw\nMI1,1600", "roofline.csv": "device,HBMBw\n0,1400.5"},
    )
    result = extractors.extract(folder)
    assert values(result.features) == pytest.approx({"dram_read_gbps": read_bytes / 100})
    assert (result.hardware, result.ceilings) == ("MI1", {"dram_peak_gbps": 1400.5})
    write_tree(folder, {"sysinfo.csv": "gpu_model,hbm_bw\nMI1,100"})
    assert "impossible" in extractors.extract(folder).missing["dram_read_gbps"]


def test_rocprofv3(extract_text):
    rows = [
        [n, "k", name, count]
        for n in (1, 2)
        for name, count in (("TCC_HIT_sum", 30), ("TCC_MISS_sum", 10))
    ]
    result = extract_text(
        quoted_rows(["Dispatch_Id", "Kernel_Name", "Counter_Name", "Counter_Value"], *rows)
    )
    assert (values(result.features), result.kernels) == ({"llc_miss_ratio": 0.25}, 2)


def test_google_benchmark_is_a_sweep(extract_text):
    def entry(name, rate, **more):
        return {"name": name, "real_time": 2, "time_unit": "us", "bytes_per_second": rate} | more

    old = [
        entry("copy/8", 1e9),
        entry("copy/8", 3e9),
        entry("copy/8_mean", 2e9),
        entry("copy/8_stddev", 1e9),
    ]
    new = [
        entry(f"scan/n:4/real_time_{kind}", rate, run_type="aggregate", aggregate_name=kind)
        for kind, rate in (("mean", 5e9), ("cv", 0.1))
    ]
    text = json.dumps(
        {"context": {}, "benchmarks": [*old, *new, entry("bad", 0, error_occurred=True)]}
    )
    result = extract_text(text)
    points = [
        (point.kernel, point.params, point.features["throughput_gbps"].value)
        for point in result.points
    ]
    assert points == [("copy", {"arg0": 8}, pytest.approx(2)), ("scan", {"n": 4}, pytest.approx(5))]
    assert len(extractors.load("trace.txt")) == 2
    with pytest.raises(InputError, match="not valid JSON"):
        extract_text(text[:-20])
