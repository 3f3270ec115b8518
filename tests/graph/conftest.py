import json
import subprocess
import sys

import pytest

from extractors.graph import ceilings, costs
from extractors.sources.harness.protocol import Answer, Worker
from tests.features import modelled
from tests.support import ROOT, missing, needs_module

THREADS = 2
GFLOPS = {"fp32": 50, "fp64": 25}  # a thread


@pytest.fixture(scope="session")
def jaxlib():
    if sys.version_info < (3, 11):
        missing("Python 3.11, for a jaxlib with Shardy's propagation")
    needs_module("jaxlib")


@pytest.fixture(scope="session")
def lowered(jaxlib, tmp_path_factory):
    """The folder of modules, and what JAX and XLA say of each."""
    needs_module("jax")
    folder = tmp_path_factory.mktemp("lowered")
    subprocess.run([sys.executable, ROOT / "tests/programs/lower_models.py", folder], check=True)
    return folder, json.loads((folder / "expected.json").read_text())


def _answer(point, repeat):
    if point.kernel != "fma":
        return modelled.answer_for(point)
    ns, sizes = 10**6, {"read_footprint": 0, "write_footprint": 0, "pass": 1}
    workers = [Worker(ns=ns, cpu_ns=ns, preemptions=0, verified=True)] * THREADS
    work = {"flops": GFLOPS[point.params["precision"]]}
    return Answer(iterations=ns, ns=ns, work=work, workers=workers, events=[], **sizes)


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """64 KiB at 400 GB/s, 2 MiB at 200, 4 MiB at 80, DRAM at 20; 100 and 50 GFLOP/s."""
    peaks = {"kernel": "read", "knobs": {"threads": THREADS, "size": "16KiB..512MiB"}}
    arithmetic = {"kernel": "fma", "knobs": {"threads": THREADS, "precision": [*GFLOPS]}}
    folder = tmp_path_factory.mktemp("host")
    return modelled.store_run(folder, modelled.CURVES, peaks, arithmetic, answer=_answer)


@pytest.fixture(scope="session")
def cost(jaxlib, host):
    from extractors.graph.mlir.module import load

    roofline = ceilings.of_run(host)

    def cost(module, **extents):
        text = module if isinstance(module, str) else module.read_text()
        given = {"" if name == "every" else name: value for name, value in extents.items()}
        return costs.costing_of(load(text, "model.mlir", given), roofline)

    return cost
