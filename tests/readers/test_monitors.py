"""DCGM, nvidia-smi and amd-smi. Every layout shows the same two GPUs over four samples."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from extractors.base.errors import InputError
from extractors.readers import formats
from tests.support import perfprint, values, write_tree

BUSY = np.array([[100, 80], [90, 70], [100, 60], [50, 90]])
MEMORY, DRAM, WATTS, MHZ = BUSY // 2, BUSY / 400, 3 * BUSY + 100, 1980 + 0 * BUSY
BASIC = {"gpu_busy_fraction": 0.8, "memory_busy_fraction": 0.4, "gpu_watts": 340}
CLOCKED = BASIC | {"gpu_clock_ghz": 1.98}
PROFILED = CLOCKED | {"dram_utilization": 0.2}


def rows(layout, header="", again=False):
    lines = [header]
    for t, g in np.ndindex(BUSY.shape):
        lines += [header] if again and t and not g else []
        cells = {"busy": BUSY, "mem": MEMORY, "dram": DRAM, "watts": WATTS, "mhz": MHZ}
        row = {name: table[t, g] for name, table in cells.items()}
        lines.append(layout.format(g=g, s=10 + 2 * t, epoch=1_700_000_000 + 2 * t, **row))
    return "\n".join(lines) + "\n"


OLD_NAMES = {"DEV_GPU_UTIL": BUSY, "DEV_MEM_COPY_UTIL": MEMORY, "PROF_DRAM_ACTIVE": DRAM}
OLD_NAMES |= {"DEV_POWER_USAGE": WATTS, "DEV_SM_CLOCK": MHZ, "DEV_GPU_TEMP": BUSY}
NEW_NAMES = {"DEV_GPU_UTIL_RATIO": BUSY / 100, "DEV_MEMORY_UTIL_RATIO": MEMORY / 100}
NEW_NAMES |= {"PROF_DRAM_UTIL_RATIO": DRAM, "DEV_BOARD_POWER_WATTS": WATTS}
NEW_NAMES |= {"DEV_SM_CLOCK_HERTZ": 1e6 * MHZ}
FIRST_NAMES = {"gpu_utilization": BUSY, "mem_copy_utilization": MEMORY, "power_usage": WATTS}


def scrapes(stamp="", metrics=OLD_NAMES):
    return [
        f'DCGM_FI_{name}{{gpu="{g}",modelName="NVIDIA H100",pod="a \\"b\\", c}}"}} {table[t, g]}'
        + stamp.format(1_700_000_000_000 + 2000 * t + 7 * g)
        + "\n"
        for t in range(4)
        for name, table in metrics.items()
        for g in range(2)
    ]


def amd_json():
    def gpu(t, g):
        shown = {"gfx_activity": BUSY, "umc_activity": MEMORY, "socket_power": WATTS}
        usage = {key: {"value": int(table[t, g]), "unit": "%"} for key, table in shown.items()}
        return {"timestamp": 1_700_000_000 + 2 * t, "gpu": g, "usage": usage}

    return json.dumps([gpu(t, g) for t, g in np.ndindex(BUSY.shape)], indent=4)


DCGM_HEADER = "#Entity   GPUTL  MCUTL  DRAMA  POWER  SMCLK\nID                             W"
DCGM = rows("GPU {g}     {busy}  {mem}  {dram:.3f}  {watts:.3f}  {mhz}", DCGM_HEADER, again=True)
QUERY = rows(
    "2026/01/31 23:59:{s}.00{g}, {g}, NVIDIA H100, {busy} %, {mem} %, {watts:.2f} W, {mhz} MHz",
    "timestamp, index, name, utilization.gpu [%], utilization.memory [%], power.draw [W], "
    "clocks.current.sm [MHz]",
)
# By name: the text, its features, and its length where it tells that.
LAYOUTS = {
    "dcgmi": (DCGM, PROFILED, None),
    "dcgmi 2": (DCGM.replace("#Entity", "# Entity").replace("\nID", "\n  Id"), PROFILED, None),
    "dcgmi with names": (
        rows("GPU {g}  NVIDIA H100 80GB  {dram}", "#Entity  DVNAM  DRAMA\nID"),
        {"dram_utilization": 0.2},
        None,
    ),
    "dcgmi as printed": ("# host gpu: H100\n# host interval: 2\n" + DCGM, PROFILED, 8),
    "scrapes": ("# TYPE DCGM_FI_DEV_GPU_UTIL gauge\n" + "".join(scrapes()), PROFILED, None),
    "stamped series": ("".join(sorted(scrapes(" {}"))), PROFILED, 8),
    "scrapes in lower case": ("".join(scrapes()).lower(), PROFILED, None),
    "scrapes of DCGM 4.7": ("".join(scrapes(metrics=NEW_NAMES)), PROFILED, None),
    "scrapes of DCGM 4.6": (
        "".join(scrapes()).replace("GPU_UTIL", "GPU_UTIL_RATIO"),
        PROFILED,
        None,
    ),
    "scrapes of the first exporter": (
        "".join(scrapes(metrics=FIRST_NAMES)).replace("DCGM_FI_", "dcgm_"),
        BASIC,
        None,
    ),
    "nvidia-smi dmon": (
        rows(
            "    {g}  {watts}  38  -  {busy}  {mem}  0  2619  {mhz}",
            "# gpu  pwr  gtemp  mtemp  sm  mem  enc  mclk  pclk\n# Idx  W  C  C  %  %  %  MHz  MHz",
        ),
        CLOCKED,
        None,
    ),
    "nvidia-smi dmon -o DT": (
        rows(
            " 20260131  10:00:{s}  {g}  {watts}  {busy}  {mem}  {mhz}",
            "#Date  Time  gpu  pwr  sm  mem  pclk\n#YYYYMMDD  HH:MM:SS  Idx  W  %  %  MHz",
        ),
        CLOCKED,
        8,
    ),
    "query": (QUERY, CLOCKED, 8),
    "query without index or units": (
        rows(
            "2026/01/31 10:00:{s}.00{g}, {busy}, {mem}, {watts}",
            "timestamp, utilization.gpu [%], utilization.memory [%], power.draw [W]",
        ),
        BASIC,
        8,
    ),
    "query from a spreadsheet": (
        "\ufeffLog\r\n" + QUERY.replace(", ", ";").replace(".00 W", ",00 W").replace("\n", "\r\n"),
        CLOCKED,
        8,
    ),
    "amd-smi monitor": (
        rows(
            "  {g}  0  {watts} W  41 \u00b0C  {mhz} MHz  {busy} %  {mem} %  N/A  0.3/ 48.0 GB",
            "GPU  XCP  POWER  GPU_T  GFX_CLK  GFX%  MEM%  ENC%  VRAM_USAGE",
            again=True,
        ),
        CLOCKED,
        None,
    ),
    "amd-smi metric": (
        rows(
            "GPU: {g}\n  USAGE:\n    GFX_ACTIVITY: {busy} %\n    UMC_ACTIVITY: {mem} %\n"
            "  POWER:\n    SOCKET_POWER: {watts} W"
        ),
        BASIC,
        None,
    ),
    "amd-smi metric --csv": (
        rows(
            '{epoch},{g},{busy},{mem},"[0, 0]",{watts},{mhz},65',
            "timestamp,gpu,gfx_activity,umc_activity,vcn_activity,socket_power,gfx_0_clk,mem",
        ),
        CLOCKED,
        8,
    ),
    "older amd-smi metric": (
        rows(
            "GPU: {g}\n  USAGE:\n    GFX_USAGE: {busy} %\n    MEM_USAGE: {mem} %\n"
            "  POWER:\n    AVERAGE_SOCKET_POWER: {watts} W\n  MEM_USAGE: N/A"
        ),
        BASIC,
        None,
    ),
    "older amd-smi metric --csv": (
        rows(
            "{g},[0, 0, 0],{busy},{mem},{watts},{mhz}",
            "gpu,mm_usage_list,gfx_usage,mem_usage,average_socket_power,gfx_cur_clk",
        ),
        CLOCKED,
        None,
    ),
    "amd-smi metric --json": (amd_json(), BASIC, 8),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_means_by_gpu_and_over_all(name, extract_text):
    text, features, seconds = LAYOUTS[name]
    result = extract_text(text)
    assert values(result.features) == pytest.approx(features)
    assert (result.device, result.duration_s, result.intervals) == ("gpu", seconds, 4)
    assert (result.warnings, [*result.parts]) == ([], ["GPU 0", "GPU 1"])
    feature = next(iter(features))
    assert result.parts["GPU 0"].features[feature].value == pytest.approx(
        features[feature] * 85 / 80
    )


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_reads_the_same_with_no_final_newline(name, extract_text):
    text, features, _ = LAYOUTS[name]
    assert values(extract_text(text.rstrip()).features) == pytest.approx(features)


def test_a_last_number_that_may_be_cut_costs_only_itself(extract_text):
    result = extract_text(DCGM[:-2])
    assert values(result.features) == pytest.approx(PROFILED)
    assert "cut short. It is left out" in " ".join(result.warnings)


@pytest.mark.parametrize(
    "stamp",
    [
        "17000000{s}.250 ",
        "17000000{s}000;",
        "Jan 31 10:00:{s} ",
        "[2026-01-31 10:00:{s}] ",
        "2026-01-31T10:00:{s}.5+01:00\t",
        "Sat Jan 31 10:00:{s} UTC 2026: ",
        "10:00:{s},",
    ],
)
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("{0}#Entity  GPUTL  POWER\n{0}ID   W", "GPU {g}  {busy}  {watts}"),
        ("#Entity  GPUTL  POWER\nID   W", "GPU {g}  {busy}  {watts}"),
        ("{0}# gpu  sm  pwr\n{0}# Idx  %  W", "    {g}  {busy}  {watts}"),
    ],
)
def test_a_time_before_each_line_gives_the_duration(extract_text, stamp, header, row):
    result = extract_text(rows(stamp + row, header.format(stamp.format(s="08"))))
    assert values(result.features) == pytest.approx({"gpu_busy_fraction": 0.8, "gpu_watts": 340})
    assert (result.duration_s, result.warnings, [*result.parts]) == (8, [], ["GPU 0", "GPU 1"])


def test_a_spreadsheets_thousands_and_its_row_of_totals(extract_text):
    text = rows("{g};{busy};{watts};1.980", "gpu;gfx_activity;socket_power;gfx_0_clk")
    result = extract_text(f"{text}Total;640;2.720;15.840\n")
    assert values(result.features) == pytest.approx(
        {"gpu_busy_fraction": 0.8, "gpu_watts": 340, "gpu_clock_ghz": 1.98}
    )
    assert result.warnings == ["Skipped 1 line that holds no counts, from line 10."]


def sample(name, value, host="a", gpu=0, more=""):
    return f'DCGM_FI_{name}{{gpu="{gpu}",hostname="{host}"{more}}} {value}\n'


def test_a_fleet_with_three_versions_of_dcgm_has_one_mean(extract_text):
    text = sample("DEV_GPU_UTIL", 20, "a") + sample("DEV_GPU_UTIL_RATIO", 0.9, "b")
    text += sample("DEV_GPU_UTIL_RATIO", 49, "c") + sample("DEV_GPU_UTIL_RATIO", 1, "c", gpu=1)
    assert values(extract_text(text).features) == pytest.approx({"gpu_busy_fraction": 0.4})


def test_a_utilization_of_one_is_read_only_where_its_unit_shows(extract_text):
    text = sample("DEV_GPU_UTIL_RATIO", 1) + sample("DEV_BOARD_POWER_WATTS", 300)
    unknown = extract_text(text)
    assert values(unknown.features) == {"gpu_watts": 300}
    assert "percentage in DCGM 4.6" in unknown.warnings[0]
    known = extract_text(text + sample("DEV_SM_CLOCK_HERTZ", "1.5e+09"))
    assert known.features["gpu_busy_fraction"].value == 1
    with pytest.raises(InputError, match=r"percentage in DCGM 4\.6"):
        extract_text(sample("DEV_GPU_UTIL_RATIO", 1))


def test_a_gpus_power_counts_once_however_many_slices_repeat_it(extract_text):
    slices = {(0, 1): (500, 0.1), (0, 2): (500, 0.2), (0, 3): (500, 0.3), (1, 1): (100, 0.6)}
    text = "".join(
        sample(name, value, gpu=gpu, more=f',GPU_I_ID="{part}"')
        for (gpu, part), readings in slices.items()
        for name, value in zip(
            ("DEV_BOARD_POWER_WATTS", "PROF_SM_UTIL_RATIO"), readings, strict=True
        )
    )
    result = extract_text(2 * text)
    assert values(result.features) == pytest.approx({"gpu_watts": 300, "sm_active_fraction": 0.3})
    assert values(result.parts["GPU 0"].features) == {"gpu_watts": 500}


def test_time_in_which_memory_was_touched_is_not_taken_for_bandwidth(extract_text):
    assert "share of time" in extract_text(QUERY).missing["dram_utilization"]


def test_a_tick_of_na_costs_only_itself(extract_text):
    result = extract_text(DCGM.replace("0.250", "N/A", 1).replace("0.200", "N/A", 1))
    dram = result.features["dram_utilization"]
    assert (dram.value, dram.coverage) == pytest.approx((DRAM[1:].mean(), 0.75))
    assert result.features["gpu_busy_fraction"].value == pytest.approx(0.8)


def test_a_field_that_is_always_na_and_a_blank_value_are_named(extract_text):
    text = rows("GPU {g}  {busy}  N/A", "#Entity  GPUTL  DRAMA").replace(" 50 ", " 2147483632 ")
    result = extract_text(text)
    assert "profiling module" in result.missing["dram_utilization"]
    assert result.features["gpu_busy_fraction"].value == pytest.approx((640 - 50) / 700)
    assert "impossible" in result.warnings[0] and "N/A throughout" in result.warnings[1]


def test_a_recording_of_nothing_but_na_is_refused_with_its_cause(extract_text):
    with pytest.raises(InputError, match=r"trace.txt: .* DRAMA is N/A throughout"):
        extract_text(rows("GPU {g}  N/A", "#Entity  DRAMA"))


def test_a_gpu_that_vanishes_is_named_and_is_not_taken_for_idle(extract_text):
    lines = DCGM.splitlines(keepends=True)
    gone = [line for n, line in enumerate(lines) if n < 8 or not line.startswith("GPU 1")]
    result = extract_text("".join(gone))
    assert result.features["gpu_busy_fraction"].value == pytest.approx(490 / 600)
    assert "lack GPU 1" in result.warnings[0]


def test_mig_slices_are_parts_and_not_further_gpus(extract_text):
    result = extract_text("#Entity  DRAMA\n" + "GPU 0  0.5\nGPU-I 1  0.1\nGPU-I 2  0.4\n" * 3)
    assert result.features["dram_utilization"].value == pytest.approx(0.5)
    assert result.parts["MIG instance 2"].features["dram_utilization"].value == pytest.approx(0.4)
    assert "MIG" in result.warnings[0]


def test_amd_json_in_another_order_is_not_given_to_the_wrong_gpu(extract_text):
    records = json.loads(amd_json())
    result = extract_text(json.dumps(records, sort_keys=True))
    assert values(result.features) == pytest.approx(BASIC)
    with pytest.raises(InputError, match=r"trace.txt:1: gfx_activity comes before"):
        extract_text(json.dumps([dict(reversed(record.items())) for record in records]))


def test_a_query_without_its_header_is_told_so(extract_text):
    with pytest.raises(InputError, match=r"nvidia-smi.*its header"):
        extract_text(QUERY.partition("\n")[2])


READINGS = {
    "gpu_busy_fraction": BUSY / 100,
    "memory_busy_fraction": MEMORY / 100,
    "dram_utilization": DRAM,
    "gpu_watts": WATTS,
    "gpu_clock_ghz": MHZ / 1000,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_cut_file_gives_its_first_readings_or_warns_of_the_cut_number(name, tmp_path):
    text, features, _ = LAYOUTS[name]
    path = tmp_path / "trace.txt"
    for end in range(len(text) - 60, len(text)):  # which passes through the last row's numbers
        path.write_bytes(text[:end].encode())
        trace = formats.read(path)
        warnings = " ".join(trace.notes.warnings)
        wrong = 0
        for feature in features:
            products, weights = (trace.by_key[f"{feature}_{n}"] for n in ("weighted", "weight"))
            read = trace.values[:, products] / trace.values[:, weights]
            assert not np.isnan(read[0]).any()
            wrong += (abs(read - READINGS[feature][: len(read)]) > 1e-9).sum()
        assert wrong <= ("may be cut short. It is used" in warnings), (end, warnings)


@pytest.mark.parametrize("lost", [1, 9, 14])
def test_a_reading_whose_stamp_is_cut_is_left_out(extract_text, lost):
    result = extract_text(LAYOUTS["stamped series"][0].rstrip()[:-lost])
    assert (result.intervals, result.duration_s) == (4, pytest.approx(8, rel=0.01))
    assert "may be cut short. It is left out." in result.warnings[0]


@pytest.mark.parametrize("has_dcgm", [True, False])
def test_the_printed_command_records_with_what_the_host_has(has_dcgm):
    dmon = LAYOUTS["nvidia-smi dmon -o DT"][0]
    tools = {
        "dcgmi": f"cat <<END\n{DCGM}END" if has_dcgm else "exit 1",
        "nvidia-smi": f'[ "$1" = dmon ] || exec echo H100\ncat <<END\n{dmon}END',
    }
    write_tree(Path("bin"), tools)
    for name in tools:
        Path("bin", name).chmod(0o755)
    printed = perfprint("record", "--print-perf-command", "--device", "cuda", "--interval", "2s")
    env = os.environ | {"PATH": f"bin:{os.environ['PATH']}"}
    subprocess.run(["sh"], input=printed.out, text=True, env=env, check=True)
    extracted = perfprint("extract", "prod.txt", "--json").json
    assert values(extracted["features"]) == pytest.approx(PROFILED if has_dcgm else CLOCKED)
    assert (extracted["hardware"], extracted["duration_s"]) == ("H100", 8)
