"""Containers and pods, by their ids, in the folders that the runtimes make."""

import os
import subprocess
from pathlib import Path

import pytest

from extractors.base import cgroups
from extractors.base.errors import InputError
from tests.support import perfprint, write_tree

UID, ID = "6f1c2b9e-0d4a-4c57-9b1e-3a7d5e8f9c01", "4b8e" * 16
_SLICE = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}"
LAYOUTS = {
    "systemd": (f"{_SLICE}.slice", f"cri-containerd-{ID}.scope"),
    "cri-o": (f"{_SLICE}.slice", f"crio-{ID}.scope"),
    "cgroupfs": (f"kubepods/besteffort/pod{UID}", ID),
}


@pytest.fixture(params=LAYOUTS)
def node(request, monkeypatch):
    """The folders of its one pod and container, below the mount."""
    pod, container = LAYOUTS[request.param]
    mount = Path("cgroup").absolute()
    for folder in (container, f"crio-conmon-{ID}.scope"):
        (mount / pod / folder).mkdir(parents=True)
    monkeypatch.setattr(cgroups, "perf_mounts", lambda: [mount])
    return mount, {UID: pod, ID[:12]: f"{pod}/{container}", f"cri://{ID}": f"{pod}/{container}"}


def test_record_finds_them(node):
    mount, folders = node
    assert {name: cgroups.find(name) for name in folders} == {
        name: mount / folder for name, folder in folders.items()
    }
    with pytest.raises(InputError, match="No container or pod"):
        cgroups.find("0123456789ab")


def test_the_printed_command_finds_them_where_it_runs(node):
    mount, folders = node
    write_tree(Path(), {"mounts": f"none {mount} cgroup2 rw 0 0", "perf": 'echo "$@" >called'})
    Path("perf").chmod(0o755)
    env = os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    for name, folder in folders.items():
        printed = perfprint("record", "--print-perf-command", "--cgroup", name).out
        script = printed.replace("/proc/mounts", "mounts")
        subprocess.run(["sh"], input=script, text=True, env=env, check=True)
        assert f"--for-each-cgroup {folder} -a" in Path("called").read_text()
