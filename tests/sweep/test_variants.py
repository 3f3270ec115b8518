import random

from extractors.analysis import disturbance
from extractors.kernels import config, expansion
from extractors.sweep import schedule, variants
from tests.support import model_host, write_tree


def settled(speed, **knobs):
    found = expansion.expand(config.load(None, "triad", knobs), model_host())
    return found, variants.settle(found, model_host(), speed)


def test_each_level_gets_its_own_fastest_variant():
    def speed(point):
        best = 4 if point.params["size"] > 1 << 26 else 2
        return 10 + 3 * (point.params["streams"] == best) + 2 * point.params["nontemporal"]

    (in_l1, in_dram), trials = settled(speed, size=["16KiB", "1GiB"])
    assert (in_l1.params["streams"], in_l1.params["nontemporal"]) == (2, False)
    assert (in_dram.params["streams"], in_dram.params["nontemporal"]) == (4, True)
    assert [trial["level"] for trial in trials] == ["L1", "DRAM"]


def test_a_knob_that_the_user_set_is_left_alone():
    (point,), _ = settled(lambda point: point.params["streams"], size="1GiB", streams=2)
    assert point.params["streams"] == 2


def test_steal_time_and_throttling_are_read_between_slices(tmp_path):
    def set_to(steal, throttled):
        files = {"proc/stat": f"cpu0 1 2 3 4 5 6 7 {steal} 0 0\ncpu1 1 2 3 4 5 6 7 {9 * steal} 0 0"}
        files |= {
            "proc/self/cgroup": "0::/job",
            "sys/fs/cgroup/job/cpu.stat": f"nr_throttled {throttled}",
        }
        return write_tree(tmp_path, files)

    watch = disturbance.Watch([0], set_to(10, 4))
    set_to(13, 5)
    assert watch.since_last() == disturbance.Interference(steal_seconds=0.02, throttled_periods=1)


def test_knobs_that_only_help_together_are_found_through_noise():
    def speed(point):
        lead = 1.05 if (point.params["streams"], point.params["prefetch"]) == (4, 2048) else 1
        return lead * rng.gauss(1, 0.01) * (0.5 if rng.random() < 0.05 else 1)

    rng = random.Random(0)
    chosen = [settled(speed, size="1GiB")[0][0].params for _ in range(40)]
    assert sum((each["streams"], each["prefetch"]) == (4, 2048) for each in chosen) >= 35


def test_extra_slices_go_to_the_least_certain_points():
    rng, scatter = random.Random(0), [0.001] * 6 + [0.05, 0.3]
    tallies = {index: schedule._Tally() for index in range(len(scatter))}
    while due := schedule._next_round(tallies, 6):
        for index in due:
            tallies[index].note(0, rng.gauss(1, scatter[index]), False)
    *steady, uneven, wild = (each.taken for each in tallies.values())
    assert steady == [6] * 6
    assert 6 < uneven <= wild
    assert uneven + wild + sum(steady) <= 1.5 * 6 * len(scatter)
