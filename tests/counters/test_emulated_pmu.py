"""The real harness on the kernel's Arm PMU driver, under QEMU.

QEMU counts instructions exactly. Its cache events open and read zero, like a wrong code.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import extractors
from extractors.analysis.reduce import reduce
from extractors.kernels import config, expansion
from extractors.model import host
from extractors.model.counters import sysfs, tables
from extractors.model.counters.plan import CounterPlan
from extractors.model.trace_builder import TraceBuilder
from extractors.sources.harness import build, probe
from extractors.sources.harness.process import Harness
from extractors.sources.harness.protocol import Pace, Slot, slots_for
from extractors.sources.perf_events import live
from extractors.sources.perf_events.planner import Hardware, make_plan
from extractors.sources.perf_events.syscall import Reading
from extractors.store import folder as store
from extractors.sweep import slices
from extractors.sweep.job import SweepJob
from tests.support import ROOT, model_host, needs

CC = "aarch64-linux-gnu-gcc"
HOST = model_host(cores=1, free=128 << 20, arch="aarch64")
LOOP = probe.idle_point(HOST)


@pytest.fixture(scope="module")
def guest(arm64, tmp_path_factory):
    """A program that boots the guest and speaks the harness's protocol."""
    needs(CC, "qemu-system-aarch64", "cpio")
    folder, programs = tmp_path_factory.mktemp("guest"), ROOT / "tests/programs"
    built = build.compile_harness([CC], ["-static"], "neon")
    shutil.copy(built.binary, folder / "harness")
    compile_init = [CC, "-D_GNU_SOURCE", "-static", programs / "guest_init.c", "-o", "init"]
    subprocess.run(compile_init, cwd=folder, check=True)
    pack = ["cpio", "--quiet", "-o", "-H", "newc", "-O", "initrd"]
    subprocess.run(pack, input=b"init\nharness\n", cwd=folder, check=True)
    words = [sys.executable, programs / "guest.py", next(arm64.glob("boot/vmlinuz-*"))]
    built.binary = folder / "boot"
    built.binary.write_text(
        f"#!/bin/sh\nexec {shlex.join(map(str, [*words, folder / 'initrd', folder]))}"
    )
    built.binary.chmod(0o755)
    return built


@pytest.fixture(scope="module")
def harness(guest):
    with Harness([guest.binary], [0], 1 << 20, LOOP.placement) as started:
        yield started


@pytest.fixture(scope="module")
def plan(guest, harness):
    root = guest.binary.parent
    table = tables.for_processor(host.detect(root, [0]).processor)
    assert table.name == "neoverse-n1"
    return make_plan(table, Hardware(sysfs.pmus(root)))


def events_of(plan):
    return {event.name: event for groups in plan.passes for group in groups for event in group}


def reduced(rows, plan):
    builder = TraceBuilder("guest")
    builder.notes = plan.notes()
    builder.begin("0", 0, 1)
    for row in rows:
        builder.add(*row)
    return reduce(builder.finish())


def test_a_sweep_counts_instructions_exactly_and_disbelieves_silent_events(
    guest, plan, monkeypatch
):
    monkeypatch.setattr(build, "build", lambda isa, codes: guest)
    planned = expansion.expand(config.load(None, "calibrate"), HOST)
    manifest = store.Manifest(
        name="guest", host=HOST, counters=plan, points=planned, repeats=3, slice_ms=5
    )
    SweepJob().carry_out(manifest, Path("run"))

    trace = store.read_trace(Path("run"), manifest)
    ratios = trace.total("instructions") / (100 * trace.total("kernel_iterations"))
    counted = ratios[ratios == ratios]
    print(f"worst instruction error {abs(counted - 1).max():.5%}")
    assert len(plan.passes) > 1
    assert len(counted) >= 3
    assert counted == pytest.approx(1, rel=0.001)
    (point,) = extractors.load_run("run").points
    assert (point.features["ipc"].value, point.features["ipc"].source) == (
        pytest.approx(1, rel=0.001),
        "counted",
    )
    for name in ("l1d_mpki", "l2_mpki", "llc_mpki", "branch_mpki", "topdown_backend"):
        assert "reads zero even under a kernel that must trigger it" in point.missing[name]
    assert point.features["dram_gbps"].source == "estimated"


def test_multiplexed_counts_are_scaled_to_within_a_percent(harness, plan, monkeypatch):
    instructions = events_of(plan)["instructions"]
    twelve = CounterPlan(passes=[[[instructions]]] * 12)
    slots = slots_for([groups[0] for groups in twelve.passes], [0])
    answer = harness.run(LOOP, Pace(iterations=2_000_000), 0, slots)
    readings = iter(answer.events)

    class Replayed:
        def __init__(self, *_):
            count = next(readings)
            self.read = lambda: Reading(count.enabled, count.running, (count.count,))

    monkeypatch.setattr(live, "OpenGroup", Replayed)
    rows = live.CounterReader(twelve, [live.Attachment(pid=0)]).sample()
    print(f"worst multiplexed error {max(abs(row.value / 2e8 - 1) for row in rows):.3%}")
    assert [row.value for row in rows] == pytest.approx([2e8] * 12, rel=0.01)
    assert [row.counted for row in rows] == pytest.approx([0.5] * 12, abs=0.1)


def test_a_starved_group_is_missing(harness, plan):
    events = events_of(plan)
    hogs = [Slot(events["itlb_walk"], 0, 100 + n, pinned=True) for n in range(5)]
    wanted = slots_for(
        [[events[name] for name in ("instructions", "cycles", "l1d_cache_refill")]], [0]
    )
    answer = harness.run(LOOP, Pace(iterations=200_000), 0, hogs + wanted)
    del answer.events[: len(hogs)]
    assert all(count.enabled and not count.running for count in answer.events)
    result = reduced(slices.counter_rows(wanted, answer, {}), plan)
    assert result.features == {}
    assert result.missing["ipc"] == "instructions: not counted; cycles: not counted"
