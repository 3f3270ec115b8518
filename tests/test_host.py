from extractors.model import host
from tests.support import write_tree


def two_cores_with_smt(root, **more):
    files = {"proc/meminfo": "MemAvailable: 8388608 kB", "proc/self/cgroup": "0::/pod/job"}
    for cpu in range(4):
        folder, siblings = f"sys/devices/system/cpu/cpu{cpu}", "0-1" if cpu < 2 else "2-3"
        files[f"{folder}/topology/thread_siblings_list"] = siblings
        for level, size, sharers in (
            (1, "48K", siblings),
            (2, "2048K", siblings),
            (3, "30M", "0-3"),
        ):
            described = {"level": level, "size": size, "type": "Data", "shared_cpu_list": sharers}
            files |= {f"{folder}/cache/index{level}/{key}": text for key, text in described.items()}
    return write_tree(root, files | more)


def test_threads_take_physical_cores_first_within_the_allowed_set(tmp_path):
    root = two_cores_with_smt(tmp_path)
    assert [cpu.id for cpu in host.detect(root, range(4)).cpus] == [0, 2, 1, 3]
    assert [cpu.id for cpu in host.detect(root, [1, 2, 3]).cpus] == [1, 2, 3]


def test_siblings_share_their_caches(tmp_path):
    found = host.detect(two_cores_with_smt(tmp_path), range(4))
    assert found.capacities([0, 1]) == {1: 48 << 10, 2: 2 << 20, 3: 30 << 20}
    assert found.capacities([0, 2]) == {1: 96 << 10, 2: 4 << 20, 3: 30 << 20}


def test_a_parent_cgroup_limits_free_memory(tmp_path):
    limits = {"memory.max": 1000 << 20, "memory.current": 400 << 20, "job/memory.max": "max"}
    root = two_cores_with_smt(tmp_path, **{f"sys/fs/cgroup/pod/{k}": v for k, v in limits.items()})
    found = host.detect(root, [0])
    assert (found.free_bytes, found.memory_limited_by) == (600 << 20, "cgroup")
