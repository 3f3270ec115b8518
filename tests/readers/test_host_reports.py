"""Memory benchmarks' output as people have it: other builds, options, units and pastes."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfprint import InputError, load_host, predict_speeds
from tests.readers import host_reports as printed
from tests.readers.host_reports import MIB, mlc_idle, mlc_loaded, rates, stream_c, walk
from tests.support import missing, perfprint

READS = [(0, 310, 140), (100, 150, 118), (2500, 99, 12), (20000, 95, 2)]
READ_CURVE = [(2, 95), (12, 99), (118, 150), (140, 310)]
RANK_THREADS = "Number of Threads counted for rank 0 = 2\n"
CACHES = {1 / 64: 1.1, 1 / 8: 3.3, 4: 11}
SAMPLES = {
    "fortran": printed.STREAM_FORTRAN,
    "mpi": printed.STREAM_MPI,
    "hpcc": printed.HPCC,
    "babelstream": printed.BABELSTREAM,
    "babelstream-csv": printed.BABELSTREAM_CSV,
    "idle": mlc_idle("", 88, 1800),
    "loaded": mlc_loaded("", READS),
    "latencies": printed.LATENCY_MATRIX,
    "bandwidths": printed.BANDWIDTH_MATRIX,
    "walk": walk(CACHES | {1024: 90}),
    "summary": printed.LMBENCH_SUMMARY,
    "tinymembench": printed.tinymembench(8),
}


def saved(text, name="host.txt"):
    Path(name).write_bytes(text.encode())
    return name


def read(text):
    return load_host(saved(text))


def at(data, path):
    for key in path.split("."):
        data = (dict(enumerate(data)).get(int(key)) if key.isdigit() else data.get(key)) or {}
    return data


def test_the_reported_faults_are_mended(recordings):
    folder = recordings.parent / "faults/readers"
    if not (folder / "expected.json").is_file():
        missing("faults/readers/expected.json, beside the real recordings")
    all_cases = json.loads((folder / "expected.json").read_text())
    cases = [case for case in all_cases if case["command"] == "host"]
    assert cases
    for case in cases:
        host = perfprint("host", folder / case["file"], *case["args"], "--json").json
        values = {path: at(host, path) for path in case["values"]}
        assert values == pytest.approx(case["values"], rel=0.005), case["file"]
        assert not [path for path in case["absent"] if at(host, path)], case["file"]


@pytest.mark.parametrize(
    ("text", "points"),
    [
        (printed.STREAM_FORTRAN, [(12, 41)]),
        (printed.STREAM_FORTRAN.replace("Threads =", "processors ="), [(12, 41)]),
        (printed.STREAM_MPI, [(64, 310)]),
        (printed.STREAM_MPI.replace("Function", RANK_THREADS + "Function"), [(128, 310)]),
        (
            3 * "Printing one line per active thread....\n" + printed.stream_table(rates(30)),
            [(3, 30)],
        ),
        (stream_c(None, rates(17)), [(1, 17)]),
        (stream_c(4, rates(50)) + stream_c(4, rates(400), mib=22.9), [(4, 50)]),
        (printed.HPCC, [(2, 13.25), (24, 12 * 5.5)]),
        (
            printed.HPCC + printed.HPCC.replace("Procs=12", "Procs=4"),
            [(2, 13.25), (8, 22), (24, 66)],
        ),
    ],
)
def test_stream_is_placed_at_the_threads_that_ran(text, points):
    host = read(text)
    assert (host.bandwidth.points, host.dram_gbps, host.uncertainty) == (points, None, {})


@pytest.mark.parametrize(
    ("text", "gbps"),
    [
        ("STREAM version 5.10\n" + printed.stream_table(rates(95)), 95),
        (stream_c(None, rates(420)), 420),  # more than one thread can draw
        (stream_c(2, rates(25)) + printed.stream_table(rates(95)), 95),
        (printed.stream_table(rates(95), "Rate (GB/s)", 1), 95),
        (printed.stream_table(rates(95), "Best Rate MiB/s", 1e9 / MIB), 95),
        (printed.BABELSTREAM, 80 * 2**30 / 1e9),
        (printed.BABELSTREAM.replace("MiBytes/sec", "GB/s").replace("81920.0", "81.92"), 81.92),
        ("Using SYCL device Intel(R) Xeon(R) Gold 6230\n" + printed.BABELSTREAM_CSV, 79.2),
        (printed.BABELSTREAM_CSV.replace("mbytes", "mibytes"), 79200.5 * MIB / 1e9),
        ("BabelStream\nRunning triad 100 times\nBandwidth (GiB/s):  50.000\n", 50 * 2**30 / 1e9),
    ],
)
def test_a_rate_with_no_thread_count_is_the_hosts_in_the_files_unit(text, gbps):
    host = read(text)
    assert host.dram_gbps == pytest.approx(gbps, rel=1e-3)
    assert any("thread count is not in the file" in note for note in host.notes)


@pytest.mark.parametrize(
    "text",
    [
        printed.STREAM_FORTRAN.replace("1373 MB", "45 MB"),
        printed.STREAM_MPI.replace("9155.3", "915.5"),
        printed.HPCC.replace("0.8941", "0.0089"),
        printed.stream_table(rates(95), array_gb=0.016),
        printed.BABELSTREAM_CSV.replace("134217728", "1048576"),
    ],
)
def test_small_arrays_are_noticed_in_every_layout(text):
    assert any("may partly fit the caches" in note for note in read(text).notes)


def test_an_untimed_run_does_not_lose_the_others():
    host = read(stream_c(8, rates(60) | {"Triad": float("inf")}) + stream_c(2, rates(25)))
    assert host.bandwidth.points == [(2, 25)]
    assert "infinite" in host.notes[0]


def throughput(host):
    workload = saved("features: {llc_mpki: 40, dram_bytes_per_ki: 9000}", "service.yaml")
    common = {"cores": 32, "clock_ghz": 3, "dram_latency_ns": 100}
    hosts = [load_host(figures=common | {"dram_gbps": 120}), load_host(host, common)]
    predicted = predict_speeds(workload, hosts, copies=32).to_dict()["predictions"]
    return [prediction["speed"] / predicted[0]["speed"] for prediction in predicted[1:]]


@pytest.mark.parametrize(
    "gbps",
    [
        rates(120, reads_first=True),
        rates(120, reads_first=True) | {"Copy": 120, "Scale": 86},  # Copy became memcpy
        rates(120),  # non-temporal stores, or a core that skips the read
    ],
)
@pytest.mark.parametrize("threads", [32, None])
def test_one_memory_system_predicts_alike_however_streams_stores_were_made(gbps, threads):
    name = saved(stream_c(threads, gbps) if threads else printed.stream_table(gbps))
    host = load_host(name)
    assert (host.dram_gbps or host.bandwidth.points[0][1]) == gbps["Triad"]
    host.save("saved.yaml")
    assert throughput(name) == throughput("saved.yaml") == pytest.approx([1], rel=0.01)


def test_the_traffic_factor_goes_with_the_figure_that_it_is_for():
    name = saved(printed.stream_table(rates(120, reads_first=True)))
    assert load_host(name, {"dram_gbps": 120}).traffic_factor == {}
    assert load_host([name, saved(SAMPLES["loaded"], "mlc.txt")]).traffic_factor == {}
    assert 1.1 < read(printed.stream_table({"Triad": 90})).traffic_factor["dram_gbps"] < 1.2


def test_a_what_if_scales_streams_traffic_once():
    name = saved(stream_c(32, rates(12, reads_first=True)))  # so slow that bandwidth binds
    workload = saved("features: {llc_mpki: 40, dram_bytes_per_ki: 9000}", "service.yaml")
    host = load_host(name, {"cores": 32, "clock_ghz": 3, "dram_latency_ns": 100})
    predicted = predict_speeds(workload, host, copies=32, what_if={"dram_bandwidth": "1.5x"})
    before, after = (prediction["speed"] for prediction in predicted.to_dict()["predictions"])
    assert after / before == pytest.approx(1.5, rel=0.01)


def test_stream_files_make_one_curve_and_another_tools_replaces_it_aloud():
    names = [
        saved(stream_c(threads, gbps), f"{threads}.txt")
        for threads, gbps in ((16, rates(120, reads_first=True)), (1, rates(12)))
    ]
    host = load_host(names)
    assert host.bandwidth.points == [(1, 12), (16, 90)]
    assert host.traffic_factor == {"bandwidth": 1.333}
    replaced = load_host([*names, saved(printed.MEMBENCH)])
    assert not replaced.traffic_factor
    assert "which had threads=1." in replaced.notes[0]


@pytest.mark.parametrize(
    ("text", "ns", "gbps", "curve"),
    [
        (mlc_loaded("-d0", READS[:1]), None, 140, None),
        (mlc_loaded("", READS[:2]), None, 140, None),
        (mlc_loaded("-d20000", READS[3:]), 95, None, None),
        (mlc_loaded("-T", [(delay, 0, gbps) for delay, _, gbps in READS]), None, 140, None),
        (mlc_loaded("-k1-3", READS), 95, None, READ_CURVE),
        (mlc_loaded("-b1m", [(0, 60, 900), (20000, 50, 3)], mib=1), None, None, None),
        ("".join(mlc_loaded(f"-d{row[0]}", [row]) for row in READS), 95, 140, READ_CURVE),
        (
            mlc_loaded("-W3", [(0, 500, 150), (20000, 97, 3)]) + SAMPLES["loaded"],
            95,
            140,
            READ_CURVE,
        ),
        (
            mlc_idle("-b1g", 104, 1024) + mlc_idle("-b16m", 21, 16) + mlc_idle("", 70, 96),
            104,
            None,
            None,
        ),
        (mlc_idle("-b48m", 58, None), None, None, None),
        (mlc_idle("-c0 -j0", 88, 1800) + mlc_idle("-c0 -j1", 150, 1800), 88, None, None),
        (printed.LATENCY_MATRIX, 82.55, None, None),
        (printed.BANDWIDTH_MATRIX, None, 121, None),
        (printed.BANDWIDTH_MATRIX[:-4], None, None, None),
        (printed.BANDWIDTH_MATRIX.rsplit("\n", 2)[0] + "\n", None, 61, None),  # as with CXL memory
    ],
)
def test_mlc_gives_only_what_its_options_measured(text, ns, gbps, curve):
    host = read(text)
    points = host.loaded_latency and host.loaded_latency.points
    assert (host.dram_latency_ns, host.dram_gbps, points) == (ns, gbps, curve)
    assert host.notes or ns or gbps


@pytest.mark.parametrize(
    ("text", "last_mib"),
    [
        (walk(CACHES | {32: 6}), 1 / 8),
        (walk(CACHES | {192: 27}), 1 / 8),
        (walk(CACHES | {32: 14}), 32),
        ("$ ./lat_mem_rd -t 192\n" + walk(CACHES | {192: 33}), 192),  # a large LLC
        (SAMPLES["walk"] + "2147.48 11400.25\n", 1024),
        (SAMPLES["walk"] + '\n"read bandwidth\n0.000512 40100.125\n', 1024),
    ],
)
def test_a_walk_ends_where_its_latencies_do(text, last_mib):
    points = read(text).latency.points
    assert (points[0][1], points[-1][0]) == (1.1, last_mib * MIB)


def test_lmbenchs_summary_gives_the_random_walks_latency():
    assert read(printed.LMBENCH_SUMMARY).figures == {
        "clock_ghz": 2.994,
        "l1_latency_ns": 1.336,
        "l2_latency_ns": 4.68,
        "dram_latency_ns": 103,
    }
    assert read(printed.LMBENCH_SUMMARY.replace("2994", " 598")).clock_ghz is None


@pytest.mark.parametrize("llc_mib", [1, 6, 16])
def test_tinymembenchs_partial_hits_are_undone(llc_mib):
    assert read(printed.tinymembench(llc_mib)).dram_latency_ns == pytest.approx(96, rel=0.01)


def test_membench_keeps_the_largest_size_of_each_thread_count():
    host = read(printed.MEMBENCH)
    expected = {16: 95000 * MIB / 1e9, 32: 150000 * MIB / 1e9}
    assert dict(host.bandwidth.points) == pytest.approx(expected, rel=1e-3)
    assert "from line 6" in read(printed.MEMBENCH.replace("262144,read", "262144,raed")).notes[0]
    with_units = re.sub(r"(latency,0,[\d.]+)", r"\1 ns", printed.MEMBENCH)
    assert read(with_units.replace("00.00,0", "00.00 MB/s,0")) == host


@pytest.mark.parametrize("tool", SAMPLES)
@pytest.mark.parametrize("save", [str.rstrip, lambda text: f"```\n{text}```".replace("\n", "\r\n")])
def test_a_paste_reads_the_same(tool, save):
    assert read(save(SAMPLES[tool])) == read(SAMPLES[tool])


@given(st.sampled_from([*SAMPLES.values()]), st.data())
def test_a_cut_file_gives_a_host_or_one_message(text, data):
    try:
        read(text[: data.draw(st.integers(0, len(text)))])
    except InputError as refusal:
        assert str(refusal).startswith("host.txt")


def test_a_cut_number_is_left_out_aloud():
    host = read(SAMPLES["walk"].removesuffix("0.000\n"))
    assert host.latency.points[-1] == (4 * MIB, 11)
    assert 'its last number, "9", may be cut short' in host.notes[-1]


def test_one_tools_failure_does_not_lose_anothers_figures():
    host = read("STREAM version 5.10\nSegmentation fault\n" + SAMPLES["idle"])
    assert host.dram_latency_ns == 88
    assert "no rate for Triad" in host.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (printed.STREAM_FORTRAN.replace("41000.0000", "Infinity"), ":9: STREAM's rate for Triad"),
        (printed.stream_table(rates(9), "Rate (words)"), ":1: STREAM's rate has no known unit"),
        (printed.HPCC.split("End of")[0], "does not say how many ran"),
        (printed.BABELSTREAM.replace("OpenMP", "CUDA"), ":3: this BabelStream run is of a GPU"),
        ("Using HIP device AMD Instinct MI210\n" + printed.BABELSTREAM_CSV, ":1: this BabelStream"),
        (printed.BABELSTREAM + "Validation failed on a[]\n", ":13: BabelStream failed its check"),
        (printed.mlc("--c2c_latency", "Local Socket L2->L2 HIT  latency\t48.1"), "another mode"),
        ('"stride=64\n', "standard error"),
        (printed.LMBENCH_SUMMARY.replace("rack4", "rack5", 1), "several hosts, rack5, rack4"),
        (printed.tinymembench(32), "not well past this host's LLC"),
    ],
)
def test_output_with_no_figure_is_refused_with_its_cause(text, message):
    assert message in perfprint("host", saved(text)).refusal()


def test_yaml_in_a_markdown_fence_reads_or_names_the_fence():
    assert load_host(saved("\n```yaml\ncores: 6\n```\n", "h.yaml")).cores == 6
    with pytest.raises(InputError, match=r"h\.yaml:3: cores"):
        load_host(saved("```\nwatts: 9\ncores: many\n```", "h.yaml"))
    for text in ("Our host:\n```yaml\ncores: 6\n```\n", "Our host\n\n```yaml\ncores: 6\n```\n"):
        with pytest.raises(InputError, match="Markdown fence"):
            load_host(saved(text, "h.yaml"))
