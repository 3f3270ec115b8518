"""Simulated misses against the timings of a host that claims 32 MiB of LLC, and gives 4."""

import pytest

import extractors
from extractors import Fingerprint
from tests.features.modelled import CURVES, answer_for, store_run

MIB = 1 << 20
OUTER = {"llc_mpki", "llc_miss_ratio", "dram_gbps", "dram_bytes_per_ki", "dram_gbps_per_core"}


def dropped(run):
    """Each of those features goes, or none does."""
    for point in run.points:
        assert point.features.keys() >= OUTER or point.missing.keys() >= OUTER, point.name
    return {point.name for point in run.points if "llc_mpki" in point.missing}


def stored(path, *blocks, **options):
    return extractors.load_run(store_run(path, *blocks, **options))


def test_points_that_ran_at_drams_speed_never_show_no_misses(tmp_path):
    run = stored(tmp_path, CURVES, simulated_llc=32 * MIB)
    assert dropped(run) == {f"{k} size={n}MiB" for k in ("chase", "read") for n in (8, 16, 32)}
    chase = next(point for point in run.points if point.name == "chase size=8MiB")
    assert "it took 100 ns for each line" in chase.missing["llc_miss_ratio"]
    assert {"latency_ns", "l2_mpki"} <= chase.features.keys()
    assert "missing for 6 of 34 points" in run.warnings[0]


def test_a_stream_keeps_its_figures_at_a_size_that_a_chase_loses(tmp_path):
    def answer(point, repeat):
        keeps_more = point.kernel == "read" and 4 * MIB < point.params["size"] <= 32 * MIB
        return answer_for(point, 1 / 4 if keeps_more else 1)

    run = stored(tmp_path, CURVES, answer=answer, simulated_llc=32 * MIB)
    assert dropped(run) == {f"chase size={n}MiB" for n in (8, 16, 32)}


def test_points_that_ran_at_the_llcs_speed_never_show_misses(tmp_path):
    others = [
        {"kernel": "read", "knobs": {"size": ["6MiB", "256MiB"], "threads": 2}},
        {"kernel": "copy", "knobs": {"size": "4MiB"}},
        {"kernel": "chase", "knobs": {"size": "4MiB", "pages": "small"}},
    ]
    found = dropped(stored(tmp_path, CURVES, *others, simulated_llc=2 * MIB))
    assert {name.split()[0] for name in found} == {"chase", "read", "copy"}
    assert (len(found), [name for name in found if "256MiB" in name]) == (5, [])


def test_other_kernels_are_judged_by_the_curve_at_their_size(tmp_path):
    block = {"kernel": ["stride", "write"], "knobs": {"size": ["3MiB", "12MiB", "256MiB"]}}
    found = dropped(stored(tmp_path, CURVES, block, simulated_llc=32 * MIB))
    others = {" ".join(name.split()[:2]) for name in found if name.startswith(("stride", "write"))}
    assert others == {"stride size=12MiB", "write size=12MiB"}


def test_a_simulation_of_the_real_cache_loses_nothing(tmp_path):
    run = stored(tmp_path, CURVES, simulated_llc=4 * MIB)
    assert (dropped(run), run.warnings) == (set(), [])


@pytest.mark.parametrize(("llc", "lost"), [(32, {"chase size=16MiB"}), (128, set())])
def test_a_lone_chase_is_judged_unless_another_hosts_cache_was_asked_for(tmp_path, llc, lost):
    block = {"kernel": "chase", "knobs": {"size": ["2MiB", "16MiB"]}}
    assert dropped(stored(tmp_path, block, simulated_llc=llc * MIB)) == lost


def test_a_contradicted_point_enters_no_match(tmp_path):
    run = stored(tmp_path, CURVES, simulated_llc=32 * MIB)
    reference = Fingerprint(name="cached", features={"llc_miss_ratio": 0})
    matched = {each.subject.name for each in extractors.compare(run, reference).matches}
    assert "chase size=4MiB" in matched and not matched & dropped(run)
