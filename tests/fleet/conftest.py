"""A real scheduler and real workers, on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs_module, wait_until

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Dask's watching of itself would keep a few percent of a CPU busy for each process.
_NO_MONITORING = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "60s",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
}
# So that a killed worker's lock lapses sooner.
_SHORT_LEASES = {
    "DASK_DISTRIBUTED__SCHEDULER__LOCKS__LEASE_TIMEOUT": "1s",
    "DASK_DISTRIBUTED__SCHEDULER__LOCKS__LEASE_VALIDATION_INTERVAL": "200ms",
}


class LocalFleet:
    OF_NANNY = {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536", "PYTHONHASHSEED": "6640"}

    def __init__(self, folder, env):
        self.folder, self.processes, self._env = folder, [], os.environ | _NO_MONITORING | env
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.flag = f"--scheduler={self.address}"

    def _start(self, *arguments, **env):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("wb") as out:
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
            process = subprocess.Popen(command, env=self._env | env, stdout=out, stderr=out)
        self.processes.append(process)
        return process, log

    def add(self, *boot_ids, preload="pass", **env):
        script = self.folder / f"preload{len(self.processes)}.py"
        script.write_text(preload)
        options = ("--no-nanny", "--nthreads", "2", "--preload", script)
        options += ("--local-directory", self.folder)
        started = [
            self._start("worker", self.address, *options, PERFPRINT_BOOT_ID=each, **env)
            for each in boot_ids
        ]
        wait_until(lambda: all("Registered to" in Path(log).read_text() for _, log in started))
        return [process for process, _ in started]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


def _fleet(tmp_path_factory, env):
    needs_module("distributed")
    fleet = LocalFleet(tmp_path_factory.mktemp("dask"), env)
    yield fleet
    fleet.close()


@pytest.fixture
def empty_fleet(tmp_path_factory):
    yield from _fleet(tmp_path_factory, _SHORT_LEASES)


@pytest.fixture(scope="module")
def three_hosts(tmp_path_factory):
    for fleet in _fleet(tmp_path_factory, {}):
        fleet.add("a", "a", "b", "../../c", **fleet.OF_NANNY, MKL_NUM_THREADS="12")
        yield fleet
