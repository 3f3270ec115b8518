"""Every table's codes against libpfm4's, for the CPUs and events that it knows."""

import os
import platform
import subprocess

import pytest

from extractors.model.counters import events, portable, tables
from tests.support import ROOT, missing, needs

# Table, and the libpfm4 PMU for each of its own.
MODELS = {
    "skylake-sp": {"core": "skx"},
    "icelake-sp": {"core": "icx"},
    "sapphire-rapids": {"core": "spr"},
    "granite-rapids": {"core": "spr"},
    "alder-lake": {"core": "spr", "cpu_core": "spr"},
    "zen2": {"core": "amd64_fam17h_zen2"},
    "zen3": {"core": "amd64_fam19h_zen3", "amd_l3": "amd64_fam19h_zen3_l3"},
    "zen4": {"core": "amd64_fam19h_zen4"},
    "neoverse-n1": {"core": "arm_n1"},
    "neoverse-v1": {"core": "arm_v1"},
    "neoverse-n2": {"core": "arm_n2"},
    "neoverse-v2": {"core": "arm_v2"},
}
L2_REQUESTS = "REQUESTS_TO_L2_GROUP1"
L2_STATUS = "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS"
PREFETCHERS = {
    "zen2": "ANY",
    "zen3": "L2_HW_PREFETCHER:L1_HW_PREFETCHER",
    "zen4": "L2_STREAM:L2_NEXT_LINE:L2_UP_DOWN:L2_BURST:L2_STRIDE:L1_STREAM:L1_STRIDE:L1_REGION",
}
PAGE_SIZES = ("1G_L2", "2M_L2", "4K_L2", "COALESCED_PAGE")
UNKNOWN_TO_LIBPFM = {"zen3": ["l3_lookup_state.l3_miss"]}
# libpfm4 gives it the fixed counter's event code. test_pmu_events.py checks ours.
WRONG_IN_LIBPFM = {"topdown.backend_bound_slots"}


def spellings(table):
    """Where libpfm4 names an event differently."""
    fills = "DRAM_IO_NEAR:DRAM_IO_FAR" if table == "zen4" else "MEM_IO_LCL:MEM_IO_RMT"
    return {
        "longest_lat_cache.reference": "LONGEST_LAT_CACHE:REFERENCE"
        + "S" * (table == "icelake-sp"),
        "cpu_clk_unhalted.thread_any": "CPU_CLK_UNHALTED:THREAD_P:t=1",
        "icache.misses": "L2_RQSTS:ALL_CODE_RD",
        "l2_request_g1.all_dc": f"{L2_REQUESTS}:RD_BLK_L:RD_BLK_X:CHANGE_TO_X"
        + ":LS_RD_BLK_C_S" * (table != "zen2"),
        "l2_request_g1.cacheable_ic_read": f"{L2_REQUESTS}:CACHEABLE_IC_READ",
        "l2_cache_req_stat.ic_dc_miss_in_l2": f"{L2_STATUS}:LS_RD_BLK_C:IC_FILL_MISS",
        "l2_pf_miss_l2_hit_l3": f"L2_PREFETCH_HIT_L3:{PREFETCHERS.get(table)}",
        "l2_pf_miss_l2_l3": f"L2_PREFETCH_MISS_L3:{PREFETCHERS.get(table)}",
        "ls_l1_d_tlb_miss.all_l2_miss": ":".join(
            ["L1_DTLB_MISS", *(f"TLB_RELOAD_{size}_MISS" for size in PAGE_SIZES)]
        ),
        "bp_l1_tlb_miss_l2_tlb_miss.all": "L1_ITLB_MISS_L2_ITLB_MISS:IF1G:IF2M:IF4K"
        + ":COALESCED4K" * (table == "zen4"),
        "ex_ret_brn_misp": "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED",
        "ls_refills_from_sys.dram_io": "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM"
        ":LS_MABRESP_RMT_DRAM",
        "ex_ret_ops": "RETIRED_OPS",
        "ls_any_fills_from_sys.dram_io_all": f"ANY_DATA_CACHE_FILLS_FROM_SYSTEM:{fills}",
        "de_no_dispatch_per_slot.no_ops_from_frontend": "DISPATCH_STALLS_1:FE_NO_OPS",
        "de_no_dispatch_per_slot.backend_stalls": "DISPATCH_STALLS_1:BE_STALLS",
        "de_src_op_disp.all": "OPS_SOURCE_DISPATCHED_FROM_DECODER:DECODER:OPCACHE:LOOP_BUFFER",
        "l3_lookup_state.all_coherent_accesses_to_l3": "UNC_L3_REQUESTS:ALL",
    }


@pytest.fixture(scope="module")
def encoders(arm64, tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("needs libpfm4's x86 tables, which only its x86 build has")
    needs("cc", "aarch64-linux-gnu-gcc", "qemu-aarch64")
    folder, source = tmp_path_factory.mktemp("pfm"), ROOT / "tests/programs/pfm_encode.c"
    if subprocess.run(["cc", source, "-lpfm", "-o", folder / "x86"]).returncode:
        missing("libpfm4-dev")
    library = next(arm64.glob("usr/lib/*/libpfm.a"))
    cross = ["aarch64-linux-gnu-gcc", "-static", f"-I{arm64}/usr/include", source, library]
    subprocess.run([*cross, "-o", folder / "arm"], check=True)
    return {"x86": [folder / "x86"], "arm": ["qemu-aarch64", folder / "arm"]}


@pytest.mark.parametrize("name", MODELS)
def test_codes_agree(encoders, name):
    table = tables.named(name)
    encoder = encoders["arm" if table.vendor == "arm" else "x86"]
    ours, theirs = {}, {}
    for event, specs in table.events.items():
        for pmu, terms in map(events.split_spec, specs):
            if pmu in MODELS[name] and "=" in terms and event not in WRONG_IN_LIBPFM:
                model = MODELS[name][pmu]
                spelt = spellings(name).get(event, event)
                env = os.environ | {"LIBPFM_FORCE_PMU": model}
                done = subprocess.run(
                    [*encoder, f"{model}::{spelt}"], env=env, capture_output=True, text=True
                )
                ours[event] = hex(portable.raw_config(terms, table.vendor))
                theirs[event] = done.stdout.strip()
    assert len(ours) >= 8
    assert theirs == ours | dict.fromkeys(UNKNOWN_TO_LIBPFM.get(name, ()), "-")
