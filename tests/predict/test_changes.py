"""A what-if, a figure that is set, and an edited host file are one change, with one answer."""

import random
from pathlib import Path

import pytest
import yaml

from perfprint import InputError, load_host, predict_speeds
from tests.features.modelled import CURVES, store_run
from tests.predict.test_hosts import MLC, STREAMS
from tests.predict.test_model import KIB, MIB, SERVICE, STREAM, TOTAL, host, last, workload

MEMBENCH = (
    "size_kb,operation,bandwidth_mb_s,latency_ns,threads\n"
    + "".join(
        f"{2**n},latency,0,{1.5 if n < 6 else 4 if n < 10 else 16 if n < 14 else 100},1\n"
        for n in range(4, 19)
    )
    + "262144,read,40000,0,8\n"
)
CHASE = workload({0.25: 900, 1024: 900}, l1d_mpki=900, miss_parallelism=1, dtlb_mpki=0)
# A what-if, and the same as a host file spells it.
CHANGES = [
    ({"llc": "96MiB"}, {"llc_size": 96 * MIB}),
    ({"llc": "2MiB"}, {"llc_size": 2 * MIB}),
    ({"l2": "2MiB"}, {"l2_size": 2 * MIB}),
    ({"dram_latency": "60ns"}, {"dram_latency_ns": 60}),
    ({"dram_bandwidth": "500GB/s"}, {"dram_gbps": 500}),
    ({"dram_bandwidth": "5GB/s"}, {"dram_gbps": 5}),
    ({"cores": "32"}, {"cores": 32}),
    ({"pages": "huge"}, {"pages": "huge"}),
]


@pytest.fixture(params=["data sheet", "sweep", "membench", "stream and mlc"])
def baseline(request):
    if request.param == "data sheet":
        return host()
    if request.param == "sweep":
        run = store_run(Path("run"), CURVES, {"kernel": "read", "knobs": {"threads": 2}})
        return load_host(run, {"clock_ghz": 3})
    Path("tool.txt").write_text(MEMBENCH if request.param == "membench" else STREAMS + MLC)
    return load_host(
        "tool.txt", {} if request.param == "membench" else {"clock_ghz": 3, "llc_latency_ns": 20}
    )


def edited(figures, changes):
    figures.save("host.yaml", overwrite=True)
    Path("host.yaml").write_text(yaml.dump(yaml.safe_load(Path("host.yaml").read_text()) | changes))
    return "host.yaml"


def test_every_way_to_make_a_change_gives_the_same_speed(baseline):
    for what_if, figures in CHANGES:
        hosts = [baseline, load_host(baseline, figures), edited(baseline, figures)]
        for service, copies in ((SERVICE, 1), (SERVICE, 24), (STREAM, 1), (STREAM, 24)):
            found = predict_speeds(service, hosts, what_if=what_if, copies=copies).predictions
            assert [each.speed for each in found[1:3]] == pytest.approx([found[3].speed] * 2)


def test_setting_a_clock_is_the_same_as_asking_what_if(baseline):
    faster = load_host(baseline, {"clock_ghz": 4})
    _, by_host, by_change = predict_speeds(
        SERVICE, [baseline, faster], what_if={"clock": "4GHz"}
    ).predictions
    assert by_host.speed == pytest.approx(by_change.speed)


def test_a_typed_size_wins_over_the_curve():
    Path("tool.txt").write_text(MEMBENCH)
    measured = load_host("tool.txt")
    for large in (
        load_host(measured, {"llc_size": "128MiB"}),
        edited(measured, {"llc_size": "128MiB"}),
    ):
        found = last(SERVICE, [measured, large])
        assert (found.cache_bytes["llc"], found.features["llc_mpki"].value) == (128 * MIB, 1)


@pytest.mark.parametrize(
    ("figures", "copies", "gbps"),
    [
        ({"dram_gbps": 60}, 8, 60),
        ({"dram_gbps": 16}, 8, 16),
        ({"dram_gbps": 500}, 8, 8 * 10),
        ({"dram_thread_gbps": 2}, 1, 2),
        ({"dram_thread_gbps": 2}, 8, 8 * 2),
    ],
)
def test_a_typed_bandwidth_wins_over_the_curve(figures, copies, gbps):
    measured = host(cores=8, bandwidth=[(1, 10), (4, 30), (8, 40)])
    found = last(STREAM, load_host(measured, figures), copies=copies)
    assert found.features["dram_gbps"].value == pytest.approx(gbps)


def test_latency_under_load_follows_a_typed_peak():
    measured = host(loaded_latency=[(1e-3, 102), (40, 510)])
    wider = host(dram_gbps=80, loaded_latency=[(2e-3, 102), (80, 510)])
    speeds = [
        last(SERVICE, each, copies=16).speed
        for each in (load_host(measured, {"dram_gbps": 80}), wider)
    ]
    assert speeds[0] == pytest.approx(speeds[1])


def test_more_channels_do_nothing_for_one_thread():
    found = last(STREAM, host(), what_if={"dram_bandwidth": "2x"})
    assert (found.speed, found.low) == (1, 1)


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({"dram_thread_gbps": 90}, "above the host's dram_gbps"),
        ({"dram_latency_ns": 9}, "is above"),
    ],
)
def test_a_figure_that_cannot_take_effect_is_refused(figures, message):
    Path("tool.txt").write_text(MEMBENCH)
    with pytest.raises(InputError, match=message):
        load_host(["tool.txt", load_host(figures={"dram_gbps": 40})], figures)


def test_a_slower_clock_slows_even_a_chase():
    assert last(CHASE, host(), what_if={"clock": "0.5x"}).speed < 1
    assert last(SERVICE, host(), what_if={"clock": "0.5x"}).speed == pytest.approx(
        TOTAL / (TOTAL + 200 + 25 + 20 + 50 + 10 / 2 * 5)
    )


def any_workload(rng):
    """With a curve, or with one point and so a wide range. Some have a counted IPC."""
    misses = sorted((rng.uniform(0, 40) for _ in range(4)), reverse=True)
    found = workload(dict(zip((0.25, 2, 32, 1024), misses, strict=True)), l1d_mpki=60)
    fields = {
        "name": "any",
        "hardware": "CPU 0",
        "features": found.features | {"llc_mpki": misses[2]},
    }
    fields["features"] |= {"ipc": rng.uniform(0.3, 2)} if rng.random() < 0.5 else {}
    return type(found)(**fields, curves=rng.choice([found.curves, {}]))


def any_host(rng, name):
    def perhaps(value):
        return rng.choice([value, value, None])

    return host(
        name=name,
        cpu=f"CPU {rng.randrange(3)}",
        cores=perhaps(rng.randint(1, 96)),
        clock_ghz=perhaps(rng.uniform(1.5, 4.5)),
        core_speed=perhaps(rng.uniform(50, 200)),
        l2_size=rng.randint(256 * KIB, 2 * MIB),
        llc_size=rng.randint(4 * MIB, 256 * MIB),
        dram_latency_ns=rng.uniform(70, 200),
        dram_gbps=perhaps(rng.uniform(20, 400)),
        price_per_hour=perhaps(rng.uniform(0.1, 9)),
        watts=perhaps(rng.uniform(50, 500)),
    )


@pytest.mark.parametrize("seed", range(40))
def test_other_hosts_change_nothing_of_a_pairs_figures(seed):
    rng = random.Random(seed)
    service, (first, second, *others) = any_workload(rng), (any_host(rng, n) for n in "abcde")
    options = {"copies": rng.choice([None, None, 6]), "what_if": {"llc": "2x"}}
    listed = rng.sample([second, *others], 4)
    alone = predict_speeds(service, [first, second], **options).predictions
    among = predict_speeds(service, [first, *listed], **options).predictions
    assert [among[0], among[1 + listed.index(second)], among[-1]] == alone


def test_a_host_with_no_cores_does_not_reverse_the_ranking_by_price():
    idle = workload({0.25: 0, 1024: 0}, l1d_mpki=0)
    hosts = [
        host(cores=8, price_per_hour=1),
        host(name="large", cores=64, price_per_hour=4),
        host(name="vague", cores=None, price_per_hour=1),
    ]
    small, large, vague = predict_speeds(idle, hosts).predictions
    assert (small.work_per_dollar, large.work_per_dollar) == pytest.approx((8, 16), rel=0.01)
    assert (vague.work_per_dollar, "Give cores" in vague.cost_reason) == (None, True)


@pytest.mark.parametrize("seed", range(25))
def test_ranges_hold_only_what_is_possible(seed):
    rng = random.Random(seed)
    service, first = any_workload(rng), load_host(any_host(rng, "a"), {"dram_gbps": 60})
    second = load_host(any_host(rng, "b"), {"dram_gbps": 90})

    def ends(*hosts, **options):
        found = last(service, hosts, **options)
        assert found.low <= found.speed <= found.high
        return found.low, found.high

    slack = 1e-9
    for key in ("llc", "l2", "clock", "dram_bandwidth"):
        assert ends(first, what_if={key: "0.25x"})[1] <= 1 + slack, key
        assert ends(first, what_if={key: "4x"})[0] >= 1 - slack, key
    assert ends(first, what_if={"clock": "2x"})[1] <= 2 + slack
    assert ends(first, what_if={"dram_latency": "2x"})[1] <= 1 + slack
    assert ends(first, what_if={"pages": "huge"})[0] >= 1 - slack
    assert ends(first, what_if={"neighbour": "stream"})[1] <= 1 + slack
    assert ends(first, copies=8)[1] <= 1 + slack
    assert ends(first, second, copies=8)[1] <= ends(first, second)[1] + slack
