import errno
import os
from pathlib import Path

import pytest

from extractors.base.errors import InputError
from extractors.model import catalog, host
from extractors.model.counters import sysfs, tables
from extractors.model.host import Processor
from extractors.model.trace import Series
from extractors.sources.perf_events import access
from extractors.sources.perf_events.planner import Hardware, make_plan
from tests.counters import hosts
from tests.support import write_tree

TOPDOWN = [f"topdown_{each}" for each in ("frontend", "backend", "bad_speculation", "retiring")]


def plan_for(root, **given):
    table = tables.for_processor(host.detect(root, [0]).processor)
    return make_plan(table, Hardware(sysfs.pmus(root), **given))


def groups_of(plan):
    return [group for groups in plan.passes for group in groups]


def opened(plan, name):
    return sorted(
        {e for group in groups_of(plan) for e in group if e.name == name}, key=lambda e: e.type
    )


def test_two_socket_intel(tmp_path):
    plan = plan_for(hosts.two_socket_intel(tmp_path))
    assert (plan.table, plan.gaps) == ("sapphire-rapids", {})
    reads = [
        (e.type, e.config, e.cpus, e.scale * 2**20, e.unit) for e in opened(plan, "cas_count_read")
    ]
    assert reads == [(20 + n, 0xCF05, (0, 56), 64, "MiB") for n in range(8)]
    assert [e.config for e in opened(plan, "l2_lines_in.all")] == [0x1F25]
    for group in (each for each in groups_of(plan) if any("topdown" in e.name for e in each)):
        assert group[0].config == 0x400


def test_zen4(tmp_path):
    plan = plan_for(hosts.zen4(tmp_path))
    assert (plan.table, plan.gaps) == ("zen4", {})
    assert opened(plan, "de_no_dispatch_per_slot.backend_stalls")[0].config == 0x1_0000_1EA0
    writes = [(e.config, e.cpus, e.scale) for e in opened(plan, "umc_cas_cmd.wr")]
    assert writes == [(0x20A, (0,), 1)] * 2 + [(0x20A, (96,), 1)] * 2
    assert [(e.config, e.cpus) for e in opened(plan, "l3_lookup_state.l3_miss")] == [
        (0x104, (0, 8, 16))
    ]


def test_hybrid(tmp_path):
    plan = plan_for(hosts.hybrid(tmp_path))
    assert (plan.table, plan.gaps) == ("alder-lake", {})
    cycles = {(e.config, e.cpus) for e in opened(plan, "cycles")}
    assert cycles == {(4 << 32, tuple(range(16))), (10 << 32, tuple(range(16, 24)))}
    assert [e.config for e in opened(plan, "itlb_misses.walk_completed")] == [0x0E11, 0x0E85]
    assert [e.pmu for e in opened(plan, "l1d.replacement")] == ["cpu_core"]
    assert [e.config for e in opened(plan, "data_write")] == [0x30FF] * 2
    assert all(len({e.pmu for e in group}) == 1 for group in groups_of(plan))


def test_grace(tmp_path):
    plan = plan_for(hosts.grace(tmp_path))
    assert (plan.table, plan.gaps) == ("neoverse-v2", {})
    assert [(e.config, e.cpus) for e in opened(plan, "cmem_rd_data")] == [
        (0x1A5, (0,)),
        (0x1A5, (72,)),
    ]
    keys = {e.key for group in groups_of(plan) for e in group} | {"seconds"}
    formula = catalog.recipes(keys, "arm", plan.quantities)["dram_gbps"].formula
    assert formula.evaluate({"cmem_rd_data": 1e9, "cmem_wr_total_bytes": 1e9, "seconds": 1}) == 33


def plan_for_cores(table):
    formats = hosts.INTEL | {
        "event": "config:0-15" if table.vendor == "arm" else "config:0-7,32-35"
    }
    root = Path("root")
    write_tree(root, hosts.pmu("cpu", 4, formats, hosts.TOPDOWN))
    return make_plan(
        table, Hardware(sysfs.pmus(hosts.hybrid(Path("two")) if table.hybrid else root))
    )


@pytest.mark.parametrize("name", tables.all_tables())
def test_the_events_of_a_formula_share_a_group_that_fits(name):
    table = tables.named(name)
    plan = plan_for_cores(table)
    core = [{Series(e.name).key for e in g} for g in groups_of(plan) if not g[0].shared]
    for feature, recipe in catalog.recipes(
        set().union(*core), table.vendor, plan.quantities
    ).items():
        assert feature in plan.gaps or any(group >= set(recipe.events) for group in core), feature
    for group in groups_of(plan):
        assert sum(e.name not in table.fixed for e in group) <= table.counters
        assert sum(e.name in table.restricted for e in group) <= 4


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        (
            "skylake-sp",
            {
                "cycles": 100,
                "idq_uops_not_delivered_core": 40,
                "uops_retired_retire_slots": 160,
                "uops_issued_any": 220,
                "int_misc_recovery_cycles": 5,
            },
        ),
        (
            "icelake-sp",
            {
                "topdown_fe_bound": 12,
                "topdown_be_bound": 25,
                "topdown_bad_spec": 23,
                "topdown_retiring": 40,
                "int_misc_uop_dropping": 2,
                "int_misc_clears_count": 1,
            },
        ),
        (
            "zen5",
            {
                "cycles": 100,
                "de_no_dispatch_per_slot_no_ops_from_frontend": 80,
                "de_no_dispatch_per_slot_backend_stalls": 240,
                "ex_ret_ops": 320,
                "de_src_op_disp_all": 480,
            },
        ),
        (
            "neoverse-v2",
            {
                "cycles": 100,
                "br_mis_pred": 2.5,
                "stall_slot_frontend": 100,
                "stall_slot_backend": 300,
                "stall_slot": 400,
                "op_retired": 80,
                "op_spec": 100,
            },
        ),
    ],
)
def test_top_down_by_hand(name, counts):
    table = tables.named(name)
    recipes = catalog.recipes(counts, table.vendor, table.quantities)
    shares = [recipes[feature].formula.evaluate(counts) for feature in TOPDOWN]
    assert shares == pytest.approx([0.1, 0.3, 0.2, 0.4])


@pytest.mark.parametrize(
    ("processor", "name"),
    [
        (Processor(vendor="intel", family=6, model=0x55, stepping=7), "skylake-sp"),
        (Processor(vendor="intel", family=6, model=0xAD), "granite-rapids"),
        (Processor(vendor="intel", family=6, model=0x01), "intel"),
        (Processor(vendor="amd", family=0x19, model=0x01), "zen3"),
        (Processor(vendor="amd", family=0x1A, model=0x50), "amd"),
        (Processor(vendor="arm", family=0x41, model=0xD49, stepping=1), "neoverse-n2-r0p2"),
        (Processor(vendor="arm", family=0x41, model=0xD49, stepping=3), "neoverse-n2"),
        (Processor(vendor="other"), "generic"),
    ],
)
def test_identification(processor, name):
    assert tables.for_processor(processor).name == name


@pytest.mark.parametrize("name", ["amd", "arm", "generic"])
def test_an_unknown_cpu_gets_no_llc_figure_from_generic_events(name):
    gaps = plan_for_cores(tables.named(name)).gaps
    assert "llc_mpki" in gaps
    assert "ipc" not in gaps


def test_one_absent_pmu_or_event_costs_only_its_features(tmp_path):
    root = write_tree(
        tmp_path, hosts.x86("GenuineIntel", 6, 0x8F) | hosts.pmu("cpu", 4, hosts.INTEL)
    )
    plan = plan_for(root, barred={"l1d_replacement": "failed"})
    assert {name for name in plan.gaps if not name.startswith(("dram", "topdown"))} == {"l1d_mpki"}
    assert "no memory-controller PMU" in plan.gaps["dram_gbps"]


def test_one_refused_channel_voids_the_traffic_rather_than_lowering_it(tmp_path):
    root = hosts.two_socket_intel(tmp_path)
    plan = plan_for(root, try_group=lambda group: "busy" * (group[0].pmu == "uncore_imc_3"))
    assert plan.gaps["dram_gbps"] == "cas_count_read: busy"


def test_a_user_adds_a_cpu_with_one_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    table = (
        "inherits: zen5\nmatch: [{family: 0x1a, models: 0x50-0x5f}]\nevents:\n  ex_ret_brn_misp: %s"
    )
    write_tree(tmp_path, {"perfprint/events/zen6.yaml": table % "event=0xc4"})
    found = tables.for_processor(Processor(vendor="amd", family=0x1A, model=0x51))
    assert (found.name, found.events["ex_ret_brn_misp"]) == ("zen6", ["event=0xc4"])
    write_tree(tmp_path, {"perfprint/events/zen6.yaml": table % "event=c4"})
    with pytest.raises(InputError, match=r"zen6.yaml:4: .*cannot read the term"):
        tables.all_tables()


@pytest.mark.parametrize(
    ("code", "paranoid", "seccomp", "cause", "remedy"),
    [
        (errno.EACCES, 3, 0, "paranoid", "perf_event_paranoid=2"),
        (errno.EACCES, 3, 2, "paranoid", "perf_event_paranoid=2"),
        (errno.EPERM, 2, 2, "seccomp", "--cap-add PERFMON"),
        (errno.ENOENT, 2, 0, "no_pmu", "metal"),
    ],
)
def test_refusals_are_told_apart(code, paranoid, seccomp, cause, remedy):
    files = {
        "proc/sys/kernel/perf_event_paranoid": paranoid,
        "proc/self/status": f"Seccomp:\t{seccomp}",
    }
    obstacle = access.explain(code, 2, write_tree(Path.cwd(), files))
    assert obstacle.code == cause
    assert remedy in obstacle.remedy
    assert os.strerror(code) not in obstacle.what
