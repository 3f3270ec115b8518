"""The tables' codes against Linux's pmu-events, as built into the installed perf."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from extractors.model.counters import events, sysfs, tables
from tests.counters import hosts
from tests.support import needs, write_tree

# By table, its CPU's name in pmu-events, and the first perf that lists all that is compared.
CPUS = {
    "skylake-sp": ("GenuineIntel-6-55-4", (5, 10)),
    "icelake-sp": ("GenuineIntel-6-6A-6", (6, 1)),
    "sapphire-rapids": ("GenuineIntel-6-8F-8", (6, 1)),
    "zen2": ("AuthenticAMD-23-31-0", (5, 10)),
    "zen3": ("AuthenticAMD-25-1-1", (6, 1)),
    "zen4": ("AuthenticAMD-25-11-1", (6, 3)),
    "granite-rapids": ("GenuineIntel-6-AD-1", (6, 11)),
    "sierra-forest": ("GenuineIntel-6-AF-3", (6, 11)),
    "zen5": ("AuthenticAMD-26-2-1", (6, 11)),
}
WIDER_IN_LINUX = {"zen2": {"l2_pf_miss_l2_hit_l3", "l2_pf_miss_l2_l3"}}  # see zen2.yaml


def terms_of(text):
    return {
        key: value for key, value in sysfs.split_terms(text).items() if value and key != "period"
    }


def listed_by_perf(cpu):
    formats = hosts.INTEL | {"inv": "config:23"}
    files = hosts.pmu("cpu", 4, formats)
    for number, name in enumerate(("amd_l3", "amd_df", "amd_umc_0", "uncore_imc_0"), 10):
        files |= hosts.pmu(name, number, formats, cpumask=0)
    root = write_tree(Path("root").absolute(), files)
    env = os.environ | {"SYSFS_PATH": f"{root}/sys", "PERF_CPUID": cpu}
    command = ["perf", "list", "--details"]
    text = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    return dict(re.findall(r"^  (\S+)[^\n]*\n(?: {5}.*\n)*? +\w+/(\S+)/", text, re.M))


def test_codes_agree_for_every_cpu_that_this_perf_knows():
    needs("perf")
    if platform.machine() != "x86_64":
        pytest.skip("needs perf's x86 tables, which only its x86 build has")
    said = subprocess.run(["perf", "--version"], capture_output=True, text=True).stdout
    version = tuple(map(int, re.findall(r"\d+", said)[:2]))
    for name in (name for name, (_, since) in CPUS.items() if since <= version):
        theirs = listed_by_perf(CPUS[name][0])
        ours = {
            event: terms_of(events.split_spec(specs[0])[1])
            for event, specs in tables.named(name).events.items()
            if event in theirs and "=" in specs[0] and event not in WIDER_IN_LINUX.get(name, ())
        }
        assert len(ours) >= 3, name  # perf has several of AMD's sums only as metrics
        assert ours == {event: terms_of(theirs[event]) for event in ours}, name
