"""Stand-in devices with the geometry of real GPUs. Their figures are from the data sheets."""

import os
import subprocess
from pathlib import Path

import pytest

import extractors
from extractors.analysis import hierarchy
from extractors.base import paths
from extractors.kernels import config, expansion
from extractors.kernels.points import ON_DEVICE
from extractors.sources.gpu import devices, telemetry
from extractors.sources.gpu.devices import DeviceReport
from extractors.sources.harness import protocol
from extractors.sources.harness.protocol import Answer, Pace, Worker
from extractors.store import folder as store
from extractors.sweep import slices, variants
from tests.support import ROOT, model_host, needs, perfprint, values, write_tree

MIB, GIB = 1 << 20, 1 << 30
# Architecture, units, L2, last cache, memory clock in kHz, bus bits, and GB/s.
GPUS = {
    "A100": ("sm_80", 108, 40 * MIB, 40 * MIB, 1_593_000, 5120, 2039),
    "H100": ("sm_90", 132, 50 * MIB, 50 * MIB, 2_619_000, 5120, 3352),
    "B200": ("sm_100", 148, 126 * MIB, 126 * MIB, 3_996_000, 7680, 7672),
    "MI300X": ("gfx942", 304, 4 * MIB, 256 * MIB, 1_300_000, 8192, 5325),
    "MI355X": ("gfx950", 256, 4 * MIB, 256 * MIB, 2_000_000, 8192, 8192),
}
NODE = "sys/class/kfd/kfd/topology/nodes/2"
KFD = {
    f"{NODE}/properties": "gfx_target_version 90402\nlocation_id 3072\ndomain 0\nnum_xcc 8",
    f"{NODE}/gpu_id": 777,
    f"{NODE}/caches/0/properties": "level 2\nsize 4096",
    f"{NODE}/caches/1/properties": "level 3\nsize 262144",
}


def host_of(name, kfd=KFD, **changes):
    architecture, units, l2_bytes, _, memory_khz, bus_bits, _ = GPUS[name]
    report = DeviceReport(
        api="cuda" if "sm" in architecture else "hip",
        index=0,
        name=name,
        kind="gpu",
        architecture=architecture,
        pci_address="0000:0c:00.0",
        units=units,
        l2_bytes=l2_bytes,
        free_bytes=70 * GIB,
        memory_khz=memory_khz,
        bus_bits=bus_bits,
    ).model_copy(update=changes)
    return devices.as_host(report, model_host(), True, write_tree(Path("root"), kfd))


def default_points(host):
    return expansion.expand(config.load(None, None, None, "gpu"), host)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    needs("cc", "c++")
    folder, sources = tmp_path_factory.mktemp("replay"), paths.MICROBENCH
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{sources}/gpu", f"-I{sources}/harness"]
    own = [sources / f"gpu/{name}.c" for name in ("main", "points", "streams", "ceilings")]
    subprocess.run(
        ["cc", *flags, "-c", *own, sources / "harness/protocol.c"], cwd=folder, check=True
    )
    device = [ROOT / "tests/programs/replay_device.cc", *folder.glob("*.o")]
    subprocess.run(["c++", *flags, *device, "-o", folder / "harness"], check=True)

    def hit_share(point, host, real_cache):
        """Of the launch that is timed, after one that warms."""
        requests = protocol.start_request([], point.slab_bytes, ON_DEVICE)
        requests += protocol.run_request(point, Pace(iterations=0), 0)
        env = os.environ | {"UNITS": str(host.device.units), "CACHE": str(real_cache)}
        command = [folder / "harness", "0", str(host.caches[-1].bytes)]
        done = subprocess.run(command, input=requests, env=env, capture_output=True, text=True)
        hits, accesses = map(int, done.stderr.split()[-2:])
        return hits / accesses

    return hit_share


@pytest.mark.parametrize("name", GPUS)
def test_a_dram_point_lies_past_the_last_cache_and_does_not_hit_in_it(name, replay):
    host, last_cache = host_of(name), GPUS[name][3]
    assert host.device.bus_gbps == pytest.approx(GPUS[name][-1], abs=1)
    levels, points = hierarchy.infer([], host), default_points(host)
    streams = [each for each in points if hierarchy.level_of(each, levels, host) == "DRAM"]
    assert {each.kernel for each in streams} == {"read", "write", "copy", "triad", "memcpy"}
    least = host.smallest_dram_set([0])
    assert min(each.footprint for each in streams) >= least >= max(4 * last_cache, GIB)
    far = [each for each in points if each.footprint >= least and each.model.profiled]
    far = [each for each in far if each.params.get("stride") in (None, 64, 4096)]
    assert len(far) == 7
    for point in far:
        shaped = point.with_params({"block": 256, "blocks": 32})  # the most waves that are tried
        assert replay(shaped, host, last_cache) < 0.05, point.label


def test_the_replay_sees_hits_where_they_are_meant_and_none_just_past_the_cache(replay):
    host = host_of("H100")

    def share(kernel, size):
        knobs = {"size": size} | ({"block": 256, "blocks": 32} if kernel == "read" else {})
        (point,) = expansion.expand(config.load(None, kernel, knobs, "gpu"), host)
        return replay(point, host, 50 * MIB)

    assert share("read", "20MiB") == share("chase", "2MiB") == 1
    assert max(share("read", "70MiB"), share("chase", "100MiB")) < 0.05


def test_amds_hierarchy_comes_from_its_driver_or_else_from_its_architecture():
    assert host_of("MI300X", kfd={}).capacities([0]) == {2: 4 * MIB, 3: 256 * MIB}
    radeon = host_of(
        "MI300X",
        KFD | {f"{NODE}/caches/1/properties": "level 3\nsize 98304"},
        architecture="gfx1100",
    )
    assert (radeon.caches[-1].bytes, radeon.device.l2_count) == (96 * MIB, 8)
    assert radeon.device.bus_gbps is None


def test_shapes_for_dram_are_tried_at_the_largest_size():
    host, tried = host_of("H100"), set()
    reads = [each for each in default_points(host) if each.kernel == "read"]
    variants.settle(reads, host, lambda point: tried.add(point.footprint) or 1)
    assert {size for size in tried if size > 50 * MIB} == {2 * GIB}


def stored_sweep(host, dram_gbps, **changes):
    """Each level is twice as fast as the next, and has half its latency."""
    points = [each for each in default_points(host) if not expansion.lacking(each, host)]
    variants.settle(points, host, lambda _: 1)
    manifest = store.Manifest(name="gpu", host=host, counters={}, points=points)
    run = store.RunWriter(Path("run"), manifest)
    for index, point in enumerate(points):
        faster = 2 ** sum(point.footprint <= each.bytes for each in host.caches)
        ns = 10**9 * 600 // faster if point.model.dependent else 10**9
        size = 10**9 * (1 if point.model.dependent else dram_gbps * faster)
        work = {"bytes": size, "accesses": 10**9 if point.model.dependent else size / 16}
        work["flops"] = {"gemm": 8e14, "fma": 6e13}.get(point.kernel, 0)
        workers = [Worker(ns=ns, cpu_ns=ns, preemptions=0, verified=True)]
        sizes = {"read_footprint": 0, "write_footprint": 0, "pass": 1}
        answer = Answer(iterations=1, ns=ns, work=work, workers=workers, events=[], **sizes)
        rows = slices.work_rows(point, answer) + slices.telemetry_rows(
            telemetry.GpuState(**changes)
        )
        run.trace.append(index, 0, index, ns / 1e9, rows)
    run.finish()
    run.close()
    return extractors.load_run("run")


def test_each_of_amds_levels_gets_its_own_figures_and_a_fleets_trace_matches_the_sweep():
    found = values(stored_sweep(host_of("MI300X"), 4000).features)
    assert [found[f"{level}_peak_gbps"] for level in ("l2", "l3", "dram")] == [16000, 8000, 4000]
    assert [found[f"{level}_latency_ns"] for level in ("l2", "l3", "dram")] == [150, 300, 600]
    assert (found["bf16_peak_gflops"], found["fp64_peak_gflops"]) == (8e5, 6e4)
    assert found["fp64_matrix_peak_gflops"] == 8e5
    Path("prod.txt").write_text("#Entity DRAMA\n" + "GPU 0  0.75\n" * 3)
    best = perfprint("match", "run", "--against", "prod.txt", "--json").json["matches"][0]
    assert best["features"]["dram_utilization"]["value"] == pytest.approx(4000 / 5325, rel=1e-3)
    assert perfprint("report", "run", "--against", "prod.txt", "-o", "page.html").status == 0


def test_a_peak_that_the_bus_cannot_carry_is_refused():
    run = stored_sweep(host_of("H100"), 3400)
    assert not {"dram_peak_gbps", "dram_thread_gbps"} & run.features.keys()
    assert "the memory bus carries 3352" in run.warnings[0]


def test_opencl_on_a_gpu_is_not_believed_of_its_l2():
    run = stored_sweep(host_of("H100", api="opencl", l2_bytes=917_504, architecture=""), 3000)
    assert not [name for name in run.features if name.startswith("l2")]
    assert run.hierarchy.peaks["DRAM"].point.footprint >= GIB


def test_a_mig_slice_with_little_memory_gets_no_dram_figure_and_is_told_why():
    host = host_of("A100", free_bytes=GIB)
    host.device.name = "NVIDIA A100 MIG 1g.5gb"
    run = stored_sweep(host, 200)
    assert not [name for name in run.features if name.startswith("dram")]
    assert "MIG slice" in run.warnings[0] and "figures need 2GiB" in run.warnings[1]


@pytest.mark.parametrize(
    ("reading", "warning"),
    [
        ({"throttled": True}, "throttled"),
        ({"other_processes": 1}, "another process"),
        ({"power_capped": True}, "power limit"),
    ],
)
def test_a_throttled_or_shared_slice_is_flagged(reading, warning):
    point = stored_sweep(host_of("H100"), 3000, ghz=1.5, watts=400, **reading).points[0]
    assert warning in point.warnings[0]
    assert (point.features["gpu_clock_ghz"].value, point.features["gpu_watts"].value) == (1.5, 400)


def test_amds_sensors_are_read_from_sysfs():
    sensors = "sys/bus/pci/devices/0000:0c:00.0/hwmon/hwmon3"
    files = {f"{sensors}/freq1_input": 2_100_000_000, f"{sensors}/power1_input": 650_000_000}
    files |= {f"sys/class/kfd/kfd/proc/{pid}/vram_777": n for pid, n in enumerate((9, 0, 9))}
    read = telemetry.reader(host_of("MI300X", KFD | files).device, Path("root"))
    assert read() == telemetry.GpuState(ghz=2.1, watts=650, other_processes=1)
