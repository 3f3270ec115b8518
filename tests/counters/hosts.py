"""The sysfs trees of hosts with PMUs, with formats as their drivers give them."""

from tests.support import write_tree

INTEL = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "edge": "config:18",
    "any": "config:21",
    "cmask": "config:24-31",
}
TOPDOWN = {"slots": "event=0x00,umask=0x4"} | {
    f"topdown-{name}": f"event=0x00,umask={0x80 + n:#x}"
    for n, name in enumerate(("retiring", "bad-spec", "fe-bound", "be-bound"))
}
MIB = "6.103515625e-5"


def pmu(name, number, formats, aliases=None, in_mib=False, **files):
    files |= {"type": number} | {f"format/{key}": bits for key, bits in formats.items()}
    for alias, terms in (aliases or {}).items():
        files[f"events/{alias}"] = terms
        files |= {f"events/{alias}.scale": MIB, f"events/{alias}.unit": "MiB"} if in_mib else {}
    return {f"sys/bus/event_source/devices/{name}/{key}": text for key, text in files.items()}


def x86(vendor, family, model, stepping=0):
    lines = {"vendor_id": vendor, "cpu family": family, "model": model, "stepping": stepping}
    return {"proc/cpuinfo": "\n".join(f"{key}\t: {value}" for key, value in lines.items())}


def two_socket_intel(root):
    files = x86("GenuineIntel", 6, 0x8F) | pmu("cpu", 4, INTEL, TOPDOWN)
    cas = {"cas_count_read": "event=0x05,umask=0xcf", "cas_count_write": "event=0x05,umask=0xf0"}
    for n in range(8):
        files |= pmu(f"uncore_imc_{n}", 20 + n, INTEL, cas, in_mib=True, cpumask="0,56")
    # These count the same traffic again, and must not be added.
    files |= pmu("uncore_imc_free_running_0", 40, INTEL, {"dclk": "event=0xff"}, cpumask="0,56")
    return write_tree(root, files)


def zen4(root):
    core = INTEL | {"event": "config:0-7,32-35"}
    files = (
        x86("AuthenticAMD", 0x19, 0x11)
        | pmu("cpu", 4, core)
        | pmu("amd_l3", 12, INTEL, cpumask="0,8,16")
    )
    for n in range(4):
        formats = {"event": "config:0-7", "rdwrmask": "config:8-9"}
        files |= pmu(f"amd_umc_{n}", 13 + n, formats, cpumask=0 if n < 2 else 96)
    return write_tree(root, files)


def hybrid(root):
    atom = {
        "topdown-retiring": 0xC2,
        "topdown-bad-spec": 0x73,
        "topdown-fe-bound": 0x71,
        "topdown-be-bound": 0x74,
    }
    files = x86("GenuineIntel", 6, 0x97) | pmu("cpu_core", 4, INTEL, TOPDOWN, cpus="0-15")
    files |= pmu("cpu_atom", 10, INTEL, {k: f"event={v:#x}" for k, v in atom.items()}, cpus="16-23")
    data = {"data_read": "event=0xff,umask=0x20", "data_write": "event=0xff,umask=0x30"}
    for n in range(2):
        files |= pmu(f"uncore_imc_free_running_{n}", 30 + n, INTEL, data, in_mib=True, cpumask=0)
    return write_tree(root, files)


def grace(root):
    files = {"proc/cpuinfo": "CPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd4f"}
    files |= pmu("armv8_pmuv3_0", 8, {"event": "config:0-15"}, cpus="0-143")
    for n in range(2):
        files |= pmu(f"nvidia_scf_pmu_{n}", 11 + n, {"event": "config:0-32"}, cpumask=72 * n)
    return write_tree(root, files)
