from extractors.kernels import config, expansion
from extractors.sweep import disturbance, variants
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
