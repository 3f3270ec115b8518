"""A sweep homes in on its reference."""

from pathlib import Path

import pytest

import perfprint as api
from tests.support import needs, perfprint

SWEEP = (
    "sweep",
    "--kernel",
    "stride",
    "--set",
    "size=64MiB",
    "--repeats",
    1,
    "--against",
    "prod.yaml",
)
SIMULATE = ("--counters", "simulate", "--llc-size", "2MiB")
THREE = "llc_mpki,dram_bytes_per_ki,dram_read_fraction"


@pytest.fixture(autouse=True)
def _reference():
    needs("valgrind", "cc")
    Path("prod.yaml").write_text(
        "features: {llc_mpki: {value: 1.1, source: counted}, dram_bytes_per_ki: 300,\n"
        "  dram_read_fraction: 0.8, l1i_mpki: 30}"
    )


def test_refined_points_match_and_their_printed_settings_give_the_same_point():
    shown = perfprint(*SWEEP, *SIMULATE, "-o", "run")
    said = " ".join(shown.out.split())
    assert said.startswith("A stride point matches prod") and "could also match l1i_mpki" in said
    assert (
        perfprint("match", "run", "--against", "prod.yaml", "--features", THREE, "--check").status
        == 0
    )
    settings = said.partition("Stride settings for prod: ")[2].partition(" Feature")[0].split()
    flags = [word for each in settings for word in ("--set", each)]
    (planned,) = perfprint("sweep", "--kernel", "stride", *flags, "--dry-run", "--json").json[
        "points"
    ]
    assert planned["params"] == api.load_run("run").points[-1].params


def test_without_refining_the_first_line_says_that_nothing_is_close():
    shown = perfprint(*SWEEP, *SIMULATE, "--no-refine", "-o", "run")
    assert shown.out.startswith("No point is close to prod.") and "tune" in shown.out
    assert len(api.load_run("run").points) == 1


@pytest.mark.parametrize("service", ["django", "mediawiki", "tao-bench"])
def test_a_real_services_recording_is_matched(recordings, service):
    trace = recordings / f"perfspect/dcperf-{service}.csv"
    perfprint(
        *SWEEP[:-1], trace, "--set", "order=hashed", "--set", "work=0,99", *SIMULATE, "-o", "run"
    )
    assert api.compare("run", trace, features=THREE.split(",")).passes
