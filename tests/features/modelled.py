"""Run folders of an imagined host whose every figure is known."""

from extractors.analysis.disturbance import Interference
from extractors.kernels import config, expansion
from extractors.model.counters.plan import CounterPlan
from extractors.model.trace import UNITS, Row, Series
from extractors.sources.harness.protocol import Answer, Worker
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest
from extractors.sweep import slices
from tests.support import model_host

# sysfs claims 32 MiB of L3, of which this guest gets 4.
CAPACITIES = (32 << 10, 1 << 20, 4 << 20, float("inf"))
LATENCY_NS = (1.0, 4.0, 20.0, 100.0)
READ_GBPS = (200.0, 100.0, 40.0, 10.0)


def answer_for(point, slowdown=1.0, off_cpu=0.0):
    threads, size = point.threads, point.params["size"]
    level = next(n for n, capacity in enumerate(CAPACITIES) if size / threads <= capacity)
    reads = {"write": 0, "triad": 2}.get(point.kernel, 1)
    writes = int(point.kernel in ("write", "copy", "triad"))
    streamed = writes * (point.params.get("nontemporal") is True)
    lines = reads + writes
    each_ns = LATENCY_NS[level] if point.kernel == "chase" else 64 / READ_GBPS[level]
    ns = round(1e6 * lines * each_ns * slowdown)
    work = {"bytes": 64 * lines, "accesses": lines, "loads": reads, "lines_read": reads}
    worker = Worker(ns=ns, cpu_ns=round(ns * (1 - off_cpu)), preemptions=off_cpu > 0, verified=True)
    return Answer(
        iterations=10**6,
        ns=ns,
        read_footprint=size * reads // lines // threads,
        write_footprint=size * writes // lines // threads,
        work=work | {"lines_written": writes - streamed, "lines_streamed": streamed},
        workers=[worker] * threads,
        events=[],
        **{"pass": 1},
    )


def store_run(
    path, *blocks, answer=lambda point, repeat: answer_for(point), host=None, simulated_llc=None
):
    """With `simulated_llc`, each point is also simulated: all of it fits in that, or none."""
    wanted = config.SweepConfig(name="model", sweeps=list(blocks))
    host = host or model_host(cores=2)
    planned = expansion.expand(wanted, host)
    plan = _simulating(simulated_llc) if simulated_llc else CounterPlan()
    manifest = Manifest(name="model", host=host, counters=plan, repeats=5, points=planned)
    manifest.complete = True
    run = RunWriter(path, manifest)
    for repeat in range(5):
        for index, point in enumerate(planned):
            found = answer(point, repeat)
            rows = slices.work_rows(point, found) + slices.disturbance_rows(found, Interference())
            run.trace.append(
                index, repeat, 0, found.ns / 1e9, [*rows, Row(Series("counter_pass"), 0)]
            )
    for index, point in enumerate(planned if simulated_llc else []):
        run.trace.append(index, -1, 0, 1, _simulated_rows(point, simulated_llc))
    run.close()
    return path


def _simulating(llc):
    sizes = {"l1i": 32 << 10, "l1d": 32 << 10, "l2": 1 << 20, "llc": llc}
    geometry = {level: {"bytes": size, "ways": 8} for level, size in sizes.items()}
    simulation = {"valgrind": "3.19", "geometry": geometry, "passes": ["llc"]}
    return CounterPlan(mode="simulate", simulation=simulation)


def _simulated_rows(point, llc):
    lines = 1000
    misses = lines * (point.params["size"] > llc)
    counts = {
        UNITS: lines,
        "sim.instructions": 4 * lines,
        "sim.l2_misses": lines,
        "sim.llc_accesses": lines,
        "sim.llc_misses": misses,
        "sim.dram_read_bytes": 64 * misses,
        "sim.dram_write_bytes": 0,
    }
    return [Row(Series(name), value) for name, value in counts.items()]


CURVES = {"kernel": ["chase", "read"], "knobs": {"size": "4KiB..256MiB"}}
