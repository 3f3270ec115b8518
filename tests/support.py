"""What the tests share: running the command line, and naming what is missing."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from extractors import cli
from extractors.model import host
from extractors.sources.perf_events import access

PERFPRINT = [sys.executable, "-m", "extractors"]
ROOT = Path(__file__).parent.parent


def missing(what):
    """CI installs everything but hardware, so there a skip would hide a broken setup."""
    if os.environ.get("PERFPRINT_TEST_STRICT"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"the program {program}")


def needs_counting(what="software"):
    """A host or container may forbid perf_event_open, and nothing can be installed for that."""
    if obstacle := getattr(access.inspect(), what):
        pytest.skip(f"needs {'a PMU' if what == 'hardware' else 'perf events'}: {obstacle.what}")


def needs_cpus(count):
    if len(os.sched_getaffinity(0)) < count:
        missing(f"{count} CPUs")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self, status=2):
        """The one line of a clean failure."""
        assert self.status == status, self.err
        assert "Traceback" not in self.err
        assert self.out == ""
        (line,) = [line for line in self.err.splitlines() if line.lower().startswith("error")]
        return line


def perfprint(*arguments, env=None, **options):
    """In this process, which is quicker, unless the process's own surroundings matter."""
    words = [*map(str, arguments)]
    if env or options or "--scheduler" in words:
        return in_a_process(*words, env=env, **options)
    with (
        _captured("stdout", 1) as out,
        _captured("stderr", 2) as err,
        pytest.raises(SystemExit) as ended,
    ):
        cli.run(["perfprint", *words])
    return Result(ended.value.code, out.text, err.text)


@contextmanager
def _captured(name, descriptor):
    """What children write is caught too."""
    caught, saved = SimpleNamespace(), os.dup(descriptor)
    with tempfile.TemporaryFile(
        "a+", buffering=1, encoding="utf-8", errors="backslashreplace"
    ) as file:
        os.dup2(file.fileno(), descriptor)
        try:
            with mock.patch.object(sys, name, file), mock.patch.dict(os.environ, COLUMNS="80"):
                yield caught
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)
        file.seek(0)
        caught.text = file.read()


def in_a_process(*arguments, env=None, **options):
    done = subprocess.run(
        [*PERFPRINT, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"COLUMNS": "80"} | (env or {}),
        timeout=300,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def without_module(name):
    """The environment of a Python that lacks an optional extra."""
    folder = Path(f"without-{name}").absolute()
    write_tree(folder, {"sitecustomize.py": f"import sys; sys.modules[{name!r}] = None"})
    return {"PYTHONPATH": f"{folder}:{ROOT}"}


def needs_module(name):
    if not importlib.util.find_spec(name):
        missing(f"the Python package {name}")


def values(features):
    """From a fingerprint's features, or their JSON."""
    return {n: f["value"] if isinstance(f, dict) else f.value for n, f in features.items()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def children_of(pid):
    parents = {entry.name: _stat(entry.name)[1:2] for entry in Path("/proc").glob("[0-9]*")}
    return [int(child) for child, parent in parents.items() if parent == [str(pid)]]


def is_running(pid):
    return _stat(pid)[:1] not in ([], ["Z"])


def _stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def write_tree(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def model_host(cores=4, l3=32 << 20, free=16 << 30, arch="x86_64"):
    """32 KiB of L1 and 1 MiB of L2 a core, and one L3."""
    ids = list(range(cores))
    sizes = [(1, 32 << 10, [n]) for n in ids] + [(2, 1 << 20, [n]) for n in ids] + [(3, l3, ids)]
    return host.Host(
        hostname="model",
        arch=arch,
        kernel="6.1",
        processor=host.Processor(name="Model CPU"),
        virtual=False,
        smt=False,
        cpus=[host.Cpu(id=n, core=n, socket=0, node=0) for n in ids],
        caches=[
            host.Cache(level=level, holds_data=True, bytes=size, ways=8, line=64, cpus=cpus)
            for level, size, cpus in sizes
        ],
        nodes=[0],
        free_bytes=free,
    )
