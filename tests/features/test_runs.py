import pytest

import extractors
from extractors.base.errors import InputError
from tests.features.modelled import CURVES, answer_for, store_run
from tests.support import values


def points_of(path):
    return {point.name: point for point in extractors.load_run(path).points}


def test_the_hierarchy_is_what_the_curves_show_not_what_sysfs_claims(tmp_path):
    found = values(extractors.load_run(store_run(tmp_path, CURVES)).features)
    levels = ("l1", "l2", "l3", "dram")
    # Sizes double, so the L3 ends between two of them. No cache holds more than it claims.
    sizes = [found[f"{level}_capacity_bytes"] for level in levels[:3]]
    assert sizes == pytest.approx([32 << 10, 1 << 20, (4 << 20) * 2**0.5])
    assert found["l3_claimed_bytes"] == 32 << 20
    assert [found[f"{level}_latency_ns"] for level in levels] == pytest.approx([1, 4, 20, 100])
    assert [found[f"{level}_peak_gbps"] for level in levels] == pytest.approx([200, 100, 40, 10])


def test_a_peak_is_never_below_one_threads_speed(tmp_path):
    """The quickest read is one that fills the L1, which is too near its edge to be sure of."""

    def answer(point, repeat):
        return answer_for(point, 1.2 if point.params["size"] < 32 << 10 else 1)

    found = values(extractors.load_run(store_run(tmp_path, CURVES, answer=answer)).features)
    assert (found["l1_thread_gbps"], found["l1_peak_gbps"]) == pytest.approx((200, 200))


def test_each_kind_of_flag_is_in_the_runs_warnings(tmp_path):
    def answer(point, n):
        return answer_for(point, 1 + n / 4, off_cpu=0.5 * (point.kernel == "chase"))

    store_run(tmp_path, {"kernel": ["read", "chase"]}, answer=answer)
    unsteady, disturbed = extractors.load_run(tmp_path).warnings
    assert "Unsteady" in unsteady and "another task preempted it" in disturbed


def test_a_curve_that_stops_short_of_dram_names_no_l3(tmp_path):
    short = {"kernel": "chase", "knobs": {"size": "4KiB..16MiB"}}
    found = extractors.load_run(store_run(tmp_path, short)).features
    assert "l2_latency_ns" in found
    assert not {"l3_latency_ns", "l3_capacity_bytes", "dram_latency_ns"} & found.keys()


def test_dram_traffic_is_estimated_at_the_ends_and_missing_between(tmp_path):
    points = points_of(store_run(tmp_path, CURVES))
    far, near, cached = (points[f"read size={size}MiB"] for size in (256, 8, 2))
    assert values(far.features)["dram_gbps"] == pytest.approx(10)
    assert (far.features["dram_gbps"].source, far.features["throughput_gbps"].source) == (
        "estimated",
        "timed",
    )
    assert (far.features["llc_miss_ratio"].value, cached.features["llc_miss_ratio"].value) == (1, 0)
    assert "too near the cache size" in near.missing["dram_gbps"]
    assert "llc_miss_ratio" in points["read size=16KiB"].missing
    assert "ipc" in far.missing


def test_an_ordinary_store_also_reads_its_line(tmp_path):
    triads = {"kernel": "triad", "knobs": {"nontemporal": ["no", "yes"], "threads": "2"}}
    ordinary, streaming = (
        values(p.features) for p in points_of(store_run(tmp_path, triads)).values()
    )
    assert ordinary["dram_gbps"] == pytest.approx(ordinary["throughput_gbps"] * 4 / 3)
    assert streaming["dram_gbps"] == pytest.approx(streaming["throughput_gbps"])
    assert (ordinary["dram_read_fraction"], streaming["dram_read_fraction"]) == pytest.approx(
        (3 / 4, 2 / 3)
    )
    assert streaming["dram_gbps_per_core"] == pytest.approx(streaming["dram_gbps"] / 2)
    assert streaming["dram_utilization"] == pytest.approx(3 / 4)


def test_disturbed_slices_stay_out_and_a_point_with_few_others_is_flagged(tmp_path):
    def answer(point, repeat):
        disturbed = repeat < (2 if point.kernel == "read" else 4)
        return answer_for(point, 2, 0.5) if disturbed else answer_for(point)

    block = {"kernel": ["read", "chase"], "knobs": {"size": "8KiB"}}
    read, chase = points_of(store_run(tmp_path, block, answer=answer)).values()
    assert (read.features["throughput_gbps"].low, read.warnings) == (pytest.approx(200), [])
    assert chase.warnings == ["Disturbed in 4 of 5 slices: another task preempted it."]


def test_a_slice_that_one_thread_began_late_stays_out(tmp_path):
    def answer(point, repeat):
        found = answer_for(point)
        if repeat < 3:  # on its CPU from its own start to its end, but that start was 7 ms late
            found.workers[1] = found.workers[1].model_copy(update={"late_ns": 7_000_000})
            found.ns += 7_000_000
        return found

    block = {"kernel": "read", "knobs": {"size": "8KiB", "threads": 2}}
    (read,) = points_of(store_run(tmp_path, block, answer=answer)).values()
    assert read.features["throughput_gbps"].value == pytest.approx(2 * 200)
    assert "Disturbed in 3 of 5" in read.warnings[0]


def test_a_wide_spread_is_flagged(tmp_path):
    store_run(tmp_path, {"kernel": "read"}, answer=lambda point, n: answer_for(point, 1 + n / 4))
    assert "1 of 1 points are flagged" in extractors.load_run(tmp_path).warnings[0]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("manifest.json", lambda text: text[:100], "manifest.json: damaged"),
        ("manifest.json", lambda text: text.replace('"format": 1', '"format": 9'), "Upgrade"),
        ("trace.csv", lambda text: text.replace(",1,1,,0", ",x", 1), "trace.csv:2: damaged row"),
        ("trace.csv", lambda text: text[:2000], "does not hold the points"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, name, damage, message):
    path = store_run(tmp_path, CURVES) / name
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        extractors.load_run(tmp_path)
