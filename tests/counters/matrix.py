"""Guests and bare metal, for tests/programs/mock_pmu.c. All of them run one imagined workload.

The event codes are typed from the vendors' lists, and not taken from perfprint's tables.
"""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.counters.hosts import INTEL, TOPDOWN, pmu, x86
from tests.support import write_tree

CPUS = os.cpu_count()
CYCLES, INSTRUCTIONS = 2.0, 3.0  # on each CPU, in a nanosecond
READ_GBPS, WRITE_GBPS = 6.0, 2.0
WORKLOAD = {
    "ipc": 1.5,
    "branch_mpki": 3,
    "l1d_mpki": 20,
    "l1i_mpki": 4,
    "l2_mpki": 10,
    "llc_mpki": 2,
    "llc_miss_ratio": 0.25,
    "dtlb_mpki": 0.5,
    "itlb_mpki": 0.2,
    "topdown_frontend": 0.2,
    "topdown_backend": 0.4,
    "topdown_bad_speculation": 0.1,
    "topdown_retiring": 0.3,
    "dram_gbps": 8,
    "dram_read_gbps": READ_GBPS,
    "dram_write_gbps": WRITE_GBPS,
    "dram_read_fraction": 0.75,
    "dram_bytes_per_ki": 1000 * 8 / (INSTRUCTIONS * CPUS),
    "package_watts": 200,
    "dram_watts": 25,
    "frequency_ghz": 3.0,
}
GENERIC, SOFTWARE, CORE, REFUSED = 0, 1, 4, -1
_GROUP_LIMIT = 2**32 - 1


def named(*starts):
    return {name for name in WORKLOAD if name.startswith(starts)}


BASIC = {"ipc", "branch_mpki"}
ON_CORE = BASIC | named("l", "dtlb", "itlb", "topdown")
DRAM = named("dram_") - {"dram_watts"}


@dataclass(frozen=True)
class MockHost:
    files: dict
    rates: dict  # by type and config, counts in a nanosecond
    features: set  # what it can count for the whole host
    counters: dict = field(default_factory=dict)  # by type, the largest group that opens

    def plus(self, files=(), rates=(), gains=(), loses=()):
        features = (self.features | {*gains}) - {*loses}
        return MockHost(self.files | dict(files), self.rates | dict(rates), features, self.counters)

    def environment(self, library):
        root = Path("mock").absolute()
        rates = self.rates | {(_GROUP_LIMIT, kind): most for kind, most in self.counters.items()}
        lines = (f"{kind} {config} {rate!r}" for (kind, config), rate in rates.items())
        files = {"rates": "\n".join(lines), "sys/devices/system/cpu/smt/active": 0} | self.files
        files |= pmu("software", SOFTWARE, {})  # a new perf finds task-clock only through it
        write_tree(root, files)
        for each in (root / "sys/bus/event_source/devices").iterdir():
            (root / "sys/devices" / each.name).symlink_to(each)
        for each in Path("/sys/devices/system/cpu").iterdir():
            if each.name != "smt":
                (root / "sys/devices/system/cpu" / each.name).symlink_to(each)
        return {"MOCK_HOST": str(root), "SYSFS_PATH": f"{root}/sys", "LD_PRELOAD": library}


def mpki(each):
    return INSTRUCTIONS * each / 1000


def core(codes, kind=CORE):
    generic = {0: CYCLES, 1: INSTRUCTIONS, 5: mpki(3)}
    return {(GENERIC, code): rate for code, rate in generic.items()} | {
        (each, code): rate for code, rate in codes.items() for each in (CORE, kind)
    }


def channels(name, first_type, count, formats, codes, aliases=None):
    """Memory controllers, which share the traffic. `codes` gives the GB/s of each event."""
    files, rates = {}, {}
    for n in range(count):
        files |= pmu(f"{name}_{n}", first_type + n, formats, aliases, bool(aliases), cpumask=0)
        rates |= {(first_type + n, code): gbps / 64 / count for code, gbps in codes.items()}
    return files, rates


def with_meters(host, dram=True):
    domains = {"energy-pkg": (2, 200), "energy-ram": (3, 25)} if dram else {"energy-pkg": (2, 200)}
    files = pmu("msr", 91, {"event": "config:0-63"}, {"tsc": "event=0", "aperf": "event=1"})
    files |= pmu("msr", 91, {}, {"mperf": "event=2"})
    rates = {(91, 0): 2.5, (91, 1): 1.2, (91, 2): 1.0}
    for name, (code, watts) in domains.items():
        about = {f"events/{name}.scale": 2.0**-32, f"events/{name}.unit": "Joules"}
        files |= pmu("power", 90, {"event": "config:0-7"}, {name: f"event={code}"}, **about)
        rates[90, code] = watts * 2**32 / 1e9
    files |= pmu("power", 90, {}, cpumask=0)
    return host.plus(files, rates, ["package_watts", "frequency_ghz", *["dram_watts"] * dram])


def intel(model, codes, features, aliases=None):
    files = x86("GenuineIntel", 6, model) | pmu("cpu", CORE, INTEL, aliases)
    architectural = {0x412E: mpki(2), 0x4F2E: mpki(8), 0xC5: mpki(3)}
    return MockHost(files, core(architectural | codes), features)


def slots(width, **shares):
    return {int(code[1:], 16): width * CYCLES * share for code, share in shares.items()}


_XEON = {0x0151: mpki(20), 0xE424: mpki(4)}
_SKYLAKE_MISSES = _XEON | {0x1FF1: mpki(10), 0x0E08: mpki(0.5), 0x0E85: mpki(0.2)}
_RAPIDS_MISSES = _XEON | {0x1F25: mpki(10), 0x0E12: mpki(0.5), 0x0E11: mpki(0.2)}
_RAPIDS = _RAPIDS_MISSES | slots(6, x01a4=1, x02a4=0.4, x02c2=0.3, x019c=0.21, x10ad=0.01)
_FIXED_TOPDOWN = slots(6, x0400=1, x8000=0.3, x8100=0.09, x8200=0.21, x8300=0.4)
_CAS = {"cas_count_read": "event=0x05,umask=0xcf", "cas_count_write": "event=0x05,umask=0xf0"}
_HALVES = {0xCF05: 3, 0xCF06: 3, 0xF005: 1, 0xF006: 1}
_imc = channels("uncore_imc", 20, 2, INTEL, {0xCF05: READ_GBPS, 0xF005: WRITE_GBPS}, _CAS)
_imc_in_halves = channels("uncore_imc", 20, 2, INTEL, _HALVES)
_skylake = slots(4, x019c=0.2, x02c2=0.3, x010e=0.36) | {0x010D: 0.04 * CYCLES}
_skylake |= {0x20003C: CYCLES, 0x20010D: 0.04 * CYCLES}  # of the whole core, with SMT off
_forest = {0x0280: mpki(4), 0x0E08: mpki(0.5), 0x0E85: mpki(0.2), 0x4F2E: mpki(8)}
_forest |= slots(6, x71=0.2, x72=0.3, x73=0.1, x74=0.4)


def amd(family, model, width, requests, prefetches):
    formats = INTEL | {"event": "config:0-7,32-35"}
    codes = {requests << 8 | 0x60: mpki(20), 0x1060: mpki(4), 0x0964: mpki(5), 0xC3: mpki(3)}
    codes |= {prefetches << 8 | 0x71: mpki(3), prefetches << 8 | 0x72: mpki(2)}
    codes |= {0xF045: mpki(0.5), 0x0F85: mpki(0.2), 0x4844: mpki(2)}
    codes |= slots(width, x1000001a0=0.2, x100001ea0=0.4, xc1=0.3, x07aa=0.4)
    files = x86("AuthenticAMD", family, model) | pmu("cpu", CORE, formats)
    return MockHost(files, core(codes), ON_CORE - {"llc_miss_ratio"})


_genoa = amd(0x19, 0x11, 6, 0xE8, 0xFF)
_turin = amd(0x1A, 0x02, 8, 0xE0, 0x1F)
_L3_RATES = {(12, 0x104): CPUS * mpki(2), (12, 0xFF04): CPUS * mpki(8)}
_l3 = pmu("amd_l3", 12, INTEL, cpumask=0), _L3_RATES
_UMC = {"event": "config:0-7", "rdwrmask": "config:8-9"}
_umc = channels("amd_umc", 13, 2, _UMC, {0x10A: READ_GBPS, 0x20A: WRITE_GBPS})


def _fabric():
    formats = {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}
    rates = {}
    for event in range(0x1F, 0x300, 0x40):
        for umask, gbps in {0x7FE: 5, 0xBFE: 1, 0x7FF: 1.5, 0xBFF: 0.5}.items():
            config = event & 0xFF | event >> 8 << 32 | (umask & 0xFF) << 8 | umask >> 8 << 24
            rates[11, config] = gbps / 64 / 12
    return pmu("amd_df", 11, formats, cpumask=0), rates


def arm(part, codes, features):
    lines = {"implementer": "0x41", "variant": "0x0", "part": hex(part), "revision": 1}
    files = {"proc/cpuinfo": "\n".join(f"CPU {key}\t: {text}" for key, text in lines.items())}
    files |= pmu("armv8_pmuv3_0", 8, {"event": "config:0-15"}, cpus=f"0-{CPUS - 1}")
    common = {0x22: 3, 0x03: 20, 0x01: 4, 0x17: 10, 0x34: 0.5, 0x35: 0.2}
    return MockHost(files, core({k: mpki(v) for k, v in common.items()} | codes, 8), features)


# One slot in a hundred is flushed, and the front and back end's stall counts include it.
_v2 = slots(8, x3f=0.64, x3e=0.21, x3d=0.43) | {0x10: 0.01 * CYCLES, 0x3A: 3.0, 0x3B: 3.6}
_graviton4 = arm(0xD4F, _v2 | {0x36: mpki(8), 0x37: mpki(2)}, ON_CORE)
_v3 = slots(10, x3f=0.61, x3e=0.21, x3d=0.4) | {0x8162: 0.01 * CYCLES, 0x3A: 3.0, 0x3B: 3.9}
_CMN = {"type": "config:0-15", "eventid": "config:16-26"}


def _mesh(requests, retries, node):
    aliases = {requests: f"type={node},eventid=0xd", retries: f"type={node},eventid=0xc"}
    rates = {(30, 0xD0000 | node): 9 / 64, (30, 0xC0000 | node): 1 / 64}
    return pmu("arm_cmn_0", 30, _CMN, aliases, cpumask=0), rates, {"dram_gbps", "dram_bytes_per_ki"}


_granite_guest = intel(0xAD, _RAPIDS, ON_CORE)
_rapids_metal = intel(0x8F, _RAPIDS | _FIXED_TOPDOWN, ON_CORE, TOPDOWN).plus(*_imc, DRAM)
_ARCHITECTURAL = BASIC | named("llc")

HOSTS = {
    "granite-rapids-guest": _granite_guest,
    "granite-rapids-metal": with_meters(_granite_guest.plus(*_imc_in_halves, DRAM)),
    "sapphire-rapids-metal": with_meters(_rapids_metal),
    # KVM accepts an event that its filter bars, and never counts it.
    "sapphire-rapids-filtered-guest": intel(0x8F, {0x412E: 0, 0x4F2E: 0}, BASIC),
    "cascade-lake-without-smt": intel(0x55, _SKYLAKE_MISSES | _skylake, ON_CORE),
    "sierra-forest-metal": intel(0xAF, _forest, ON_CORE - {"l1d_mpki"}).plus(*_imc_in_halves, DRAM),
    "future-xeon-metal": intel(
        0xFE, slots(6, x0400=1, x8000=0.3, x8100=0.1, x8200=0.2, x8300=0.4), _ARCHITECTURAL, TOPDOWN
    ).plus(*_imc, DRAM | named("topdown")),
    "zen5-guest": _turin,
    "zen5-metal": with_meters(_turin.plus(*_l3, ["llc_miss_ratio"]).plus(*_umc, DRAM), dram=False),
    "genoa-on-linux-6.1": _genoa.plus(*_l3, ["llc_miss_ratio"]).plus(*_fabric(), DRAM),
    "graviton4-guest-with-3-counters": replace(_graviton4, counters={GENERIC: 3, CORE: 3, 8: 3}),
    # The mesh has room for one event in a group.
    "graviton4-metal": replace(
        _graviton4.plus(*_mesh("hnf_mc_reqs", "hnf_mc_retries", 5)), counters={30: 1}
    ),
    "graviton5-metal": arm(0xD84, _v3, ON_CORE - named("llc")).plus(
        *_mesh("hns_mc_reqs_local_all", "hns_mc_retries_local", 0x200)
    ),
    "guest-that-refuses-some-events": _turin.plus(
        rates={(CORE, 0x1000001A0): REFUSED, (CORE, 0x1F71): REFUSED, (CORE, 0x0964): REFUSED},
        loses=["topdown_frontend", "l2_mpki"],
    ),
}
# Sierra Forest has no L2 miss event but its LLC's accesses.
DIFFERENCES = {"sierra-forest-metal": {"l2_mpki": 8}}
