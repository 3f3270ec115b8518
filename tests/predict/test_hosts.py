"""Hosts from sweeps, host files and other tools."""

import json
import random
from collections import OrderedDict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfprint import InputError, load_host
from tests.features.modelled import CURVES, store_run
from tests.support import ROOT, perfprint

KIB, MIB = 1 << 10, 1 << 20
LMBENCH = """"stride=16
0.00049 1.200
0.12500 2.100
1024.00000 4.000

"stride=4096
0.00049 1.200
0.12500 4.100
8.00000 21.000
1024.00000 96.500
"""
MLC = """Intel(R) Memory Latency Checker - v3.11
Measuring idle latencies for sequential access (in ns)...
\t\tNuma node
Numa node\t     0\t     1\t
       0\t  88.0\t 141.2\t
       1\t 140.6\t  90.0\t

Measuring Peak Injection Memory Bandwidths for the system
Bandwidths are in MB/sec (1 MB/sec = 1,000,000 Bytes/sec)
ALL Reads        :\t221500.0\t
3:1 Reads-Writes :\t205000.0\t

Measuring Memory Bandwidths between nodes within system
\t\tNuma node
Numa node\t     0\t     1\t
       0\t110900.0\t34400.0\t
       1\t34400.0\t110600.0\t

Measuring Loaded Latencies for the system
Inject\tLatency\tBandwidth
Delay\t(ns)\tMB/sec
==========================
 00000\t240.50\t 220100.0
 00300\t110.00\t  98000.0
 20000\t 89.50\t   2400.0
"""
STREAM = """STREAM version $Revision: 5.10 $
Array size = 80000000 (elements), Offset = 0 (elements)
Total memory required = 1831.1 MiB (= 1.8 GiB).
Number of Threads requested = {threads}
Number of Threads counted = {threads}
Function    Best Rate MB/s  Avg time     Min time     Max time
Copy:           99999.0     0.012900     0.012800     0.013000
Triad:          {rate}     0.021000     0.020900     0.021100
Solution Validates: avg error less than 1.000000e-13 on all three arrays
"""
STREAMS = STREAM.format(threads=1, rate=14200.0) + STREAM.format(threads=8, rate=91800.0)
MEMBENCH = """size_kb,operation,bandwidth_mb_s,latency_ns,threads
16,latency,0,1.50,1
64,latency,0,3.28,1
4096,latency,0,16.00,1
131072,latency,0,101.00,1
16,read,250000.00,0,8
131072,read,50000.00,0,8
131072,write,30000.00,0,8
"""
TOOLS = {"lmbench": LMBENCH, "mlc": MLC, "stream": STREAMS, "membench": MEMBENCH}


def read(text, name="host.txt"):
    Path(name).write_bytes(text.encode())
    return load_host(name)


def test_lmbench_is_read_at_the_stride_that_prefetchers_helped_least():
    assert read(LMBENCH).latency.points[1:] == [(128 * KIB, 4.1), (8 * MIB, 21), (1 << 30, 96.5)]
    prefetched = read(LMBENCH.split("\n\n")[0] + "\n")
    assert prefetched.latency.points[-1] == (128 * KIB, 2.1)
    assert "Run it with -t" in prefetched.notes[0]


def test_mlc_gives_local_latency_the_peak_and_latency_under_load():
    host = read(MLC)
    assert (host.dram_latency_ns, host.dram_gbps) == (89, 221.5)
    assert host.loaded_latency.points == [(2.4, 89.5), (98, 110), (220.1, 240.5)]


def test_stream_gives_the_triad_by_threads():
    assert read(STREAMS).bandwidth.points == [(1, 14.2), (8, 91.8)]
    assert "may partly fit the caches" in read(STREAMS.replace("1831.1", "45.8")).notes[0]
    with pytest.raises(InputError, match=":9: STREAM failed its own check"):
        read(STREAMS.replace("Solution Validates", "Failed Validation"))


def test_membench_is_in_mebibytes_over_all_threads():
    host = read(MEMBENCH)
    assert (host.cpus, host.l1_size) == (8, 32 * KIB)
    assert host.bandwidth.points == [(8, pytest.approx(50000 * MIB / 1e9, rel=1e-3))]


def test_membenchs_partial_hits_are_undone():
    """Its chase, four nodes to a line, is run here through an LRU cache of half the buffer."""
    lines, cache, misses = [n // 4 for n in range(4 * 4096)], OrderedDict(), 0
    random.Random(0).shuffle(lines)
    for turn, line in enumerate(2 * lines):
        misses += cache.pop(line, turn >= len(lines))
        cache[line] = False
        if len(cache) > 2048:
            cache.popitem(last=False)
    seen = 1.5 + (4.5 - 1.5) * misses / len(lines)
    assert read(MEMBENCH.replace("3.28", f"{seen:.3f}")).l2_latency_ns == pytest.approx(4.5, 0.02)


def test_every_real_membench_file_is_plausible(recordings):
    if not (paths := sorted((recordings.parent / "hosts/membench").glob("*.csv"))):
        pytest.skip("needs sc-membench files, in hosts/membench beside the real recordings")
    for host in map(load_host, paths):
        assert 0.7 < host.latency.points[0][1] < 3, host.name
        assert 70 < host.latency.points[-1][1] < 500, host.name


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"Results for rack 4\n\n{text}",
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace("\n", "\r"),
        str.upper,
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tool, save):
    assert read(save(TOOLS[tool])) == read(TOOLS[tool])


@pytest.mark.parametrize("text", [LMBENCH, MLC, STREAMS])
def test_a_whole_last_number_needs_no_newline(text):
    assert read(text.rstrip()) == read(text)


@given(st.sampled_from([*TOOLS.values()]), st.data())
def test_a_file_cut_anywhere_never_gives_a_changed_value(text, data):
    whole = read(text)
    try:
        cut = read(text[: data.draw(st.integers(0, len(text)))])
    except InputError:
        return
    assert cut.dram_gbps in (None, whole.dram_gbps)
    for name in cut.curves.keys() - {"latency"}:
        assert set(cut.curves[name].points) <= set(whole.curves[name].points)


def test_a_sweep_gives_the_modelled_hosts_figures():
    run = store_run(Path("run"), CURVES, {"kernel": "read", "knobs": {"threads": 2}})
    host = load_host(run)
    latencies = (host.l1_latency_ns, host.l2_latency_ns, host.llc_latency_ns, host.dram_latency_ns)
    assert (host.name, host.cores, latencies) == ("run", 2, (1, 4, 20, 100))
    assert host.bandwidth.points == [(1, 10), (2, 20)]
    Path("service.yaml").write_text("features: {llc_mpki: 2}")
    found = perfprint("predict", "service.yaml", "--host", run, "--json").json
    assert 4 * MIB <= found["predictions"][0]["cache_bytes"]["llc"] <= 8 * MIB  # it claims 32


def test_a_released_sweep_gives_the_figures_that_it_stored():
    path = ROOT / "tests/stored/6423767/sweep"
    host, stored = load_host(path), json.loads((path / "features.json").read_text())["features"]
    names = {name: name for name in ("l1_latency_ns", "l2_latency_ns", "dram_latency_ns")}
    names |= {"llc_latency_ns": "l3_latency_ns", "dram_gbps": "dram_peak_gbps"}
    for figure, feature in names.items():
        assert host.figures[figure] == pytest.approx(stored[feature]["value"], rel=1e-3), figure
    assert (host.cores, host.claimed["llc_size"], host.missing) == (2, 32 * MIB, {})
    assert [size / KIB for size, _ in host.latency.points] == [16, 128, 512, 2048, 256 * 1024]
    assert host.bandwidth.points == [(1, 38.1), (2, 49.27)]


def test_the_host_sweep_runs_here_and_its_export_reads_back(compiler):
    swept = perfprint("sweep", "host", "--repeats", 3, "--counters", "none", "-o", "here")
    assert "perfprint predict" in swept.out
    host = perfprint("host", "here", "--set", "price_per_hour=1.5", "-o", "h.yaml", "--json").json
    measured = host.keys() | host.get("missing", {}).keys()  # this host may be busy
    assert measured >= {"clock_ghz", "issue_width", "l1_latency_ns", "l2_latency_ns", "latency"}
    assert measured >= {"dram_latency_ns", "dram_gbps", "dram_thread_gbps", "bandwidth"}
    assert all("when the host is quieter" in why for why in host.get("missing", {}).values())
    assert json.loads(json.dumps(load_host("h.yaml").to_dict())) == host
    assert "already exists" in perfprint("host", "here", "-o", "h.yaml").refusal()


def test_measurements_merge_and_the_later_one_wins():
    for name, text in TOOLS.items():
        Path(name).write_text(text)
    host = load_host(["lmbench", "stream", "mlc"], {"name": "rack", "dram_gbps": "0.2 TB/s"})
    assert (host.name, host.dram_gbps, host.dram_latency_ns) == ("rack", 200, 89)
    assert host.curves.keys() == {"latency", "bandwidth", "loaded_latency"}


def test_a_data_sheet_is_typed_with_units():
    text = "Clock_GHz: 3500 MHz\nLLC_size: 96 MB\nwatts: 0.4kW\ndram_latency_ns: 95,5\n"
    host = read(text, "next.yaml")
    figures = (host.name, host.clock_ghz, host.llc_size, host.watts, host.dram_latency_ns)
    assert figures == ("next", 3.5, 96_000_000, 400, 95.5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("h.yaml", "cores: 4\nllc_size: 32", 'h.yaml:2: llc_size: "32" is not between'),
        ("h.yaml", "clock_hz: 3", 'Did you mean "clock_ghz"?'),
        ("h.yaml", "L3_size: 96MiB", '"L3_size" is not a figure. Write llc_size'),
        ("h.yaml", "clock_ghz: .nan", "expected a number of GHz"),
        ("h.yaml", "dram_gbps: 1,200", "not clear as a number"),
        ("h.yaml", "l2_latency_ns: 90\nllc_latency_ns: 20", "l2_latency_ns is above llc_latency"),
        ("h.yaml", "latency: [[1, 2], [64, 90]]", "Give each a unit"),
        ("h.yaml", "cores:\xa04\nwatts: 9", "There is a no-break space"),
        ("h.txt", "hello", "this does not describe a host"),
        ("h.txt", "STREAM version 5\n", "h.txt:1: STREAM's output has no rate for Triad"),
    ],
)
def test_a_bad_host_gets_one_message(name, text, message):
    Path(name).write_text(text)
    assert message in perfprint("predict", "meta-feed-grace", "--host", name).refusal()
