"""Predicted speeds against true ones: on 38 cloud hosts, and under changes to this machine.

PERFPRINT_HOSTS names a folder with Spare Cores' measurements: membench/, speeds.csv, dickens.zip.
"""

import os
import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import perfprint
from benchmarks import common
from benchmarks.programs import programs
from benchmarks.proxy import Sample, natively, neighbour, run_program
from benchmarks.simulator import PATTERNS
from extractors.model.host_figures import HostFigures
from extractors.model.trace import Floats
from extractors.predict import host_model

COMPRESSORS = {
    "gzip-9": "gzip -9",
    "zstd-14": "zstd --single-thread -14",
    "lzma-5": "xz -T1 -5",
    "bzip2-9": "bzip2 -9",
}
FITTED_ON, *SCORED = COMPRESSORS
LOCAL_PROGRAMS = ("sort", "xz", "zstd", "sqlite3", "python")


def record(name: str, command: list[str]) -> None:
    common.perfprint("record", "--counters", "simulate", "-o", name, "--", *command)


def speeds_of(workload: str, hosts: list[HostFigures]) -> Floats:
    return np.array([each.speed for each in perfprint.predict_speeds(workload, hosts).predictions])


def between_pairs(values: Floats) -> Floats:
    """For each ordered pair of hosts."""
    return np.asarray(values[~np.eye(len(values), dtype=bool)])


def score(predicted: Floats, true: Floats) -> tuple[float, float]:
    """The median error of speed ratios, and the rank correlation."""
    off = predicted / true
    ranks = pd.Series(predicted).rank().corr(pd.Series(true).rank())
    return float(np.median(abs(between_pairs(off / off[:, None]) - 1))), float(ranks)


def with_held_out_cycles(hosts: list[HostFigures], truth: pd.DataFrame) -> list[HostFigures]:
    """Each host's cycle, from a fit to gzip's speed that left out every host with its CPU."""
    models = [host_model.model_of(host) for host in hosts]
    l2 = np.log([model.caches.latency_ns["l2"] / host_model.TYPICAL_L2_NS for model in models])
    large_l1 = [host_model.has_large_l1(model.figures, model.caches) for model in models]
    terms, slowness = np.c_[np.ones(len(hosts)), l2, large_l1], -np.log(truth[FITTED_ON].to_numpy())
    scale, exponent, factor = np.linalg.lstsq(terms, slowness, rcond=None)[0]
    print(
        f"\nOn all hosts, L2_EXPONENT is {exponent:.2f} and LARGE_L1_FACTOR {np.exp(factor):.2f}."
    )
    found = []
    for host, own, cpu in zip(hosts, terms, truth["cpu"], strict=True):
        others = (truth["cpu"] != cpu).to_numpy()
        fit = np.linalg.lstsq(terms[others], slowness[others], rcond=None)[0]
        cycle_ns = host_model.CYCLE_NS * float(np.exp(own @ fit - scale))
        found.append(host.model_copy(update={"clock_ghz": 1 / cycle_ns}))
    return found


def errors_in_half_ranges(name: str, hosts: list[HostFigures], true: Floats) -> Floats:
    """Two rows, over all pairs: the error over half of the range, and that half as a log."""
    workload, errors, halves = perfprint.extract(name), [], []
    for index, baseline in enumerate(hosts):
        others = hosts[:index] + hosts[index + 1 :]
        found = perfprint.predict_speeds(workload, [baseline, *others]).predictions[1:]
        speed, high = np.log(np.array([(each.speed, each.high) for each in found])).T
        errors += [abs(speed - np.log(np.delete(true, index) / true[index]))]
        halves += [high - speed]
    return np.array([np.ravel(errors) / np.ravel(halves), np.ravel(halves)])


def show_ranges(given: dict[str, list[HostFigures]], truth: pd.DataFrame) -> None:
    common.start_table("Hosts", "Program", "Inside", "Fitted on the other two", "Median range")
    for title, hosts in given.items():
        found = {n: errors_in_half_ranges(n, hosts, truth[n].to_numpy()) for n in SCORED}
        for name, (errors, halves) in found.items():
            scale = np.quantile([found[other][0] for other in SCORED if other != name], 0.8)
            half = np.median(halves)
            inside = (f"{np.mean(errors <= limit):.0%}" for limit in (1, scale))
            common.row(title, name, *inside, f"{np.exp(-half):.2f} to {np.exp(half):.2f}")


def show_speed(membench: Path) -> None:
    Path("many").mkdir()
    paths = sorted(membench.iterdir())
    for index in range(1000):
        shutil.copy(paths[index % len(paths)], f"many/{index}.csv")
    common.start_table("Hosts", "Whole process, s")
    for count, folder in ((len(paths), membench), (1000, Path("many"))):
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            common.perfprint("predict", SCORED[0], "--host", folder)
            seconds.append(time.perf_counter() - started)
        common.row(count, f"{statistics.median(seconds):.1f}")


def cloud_hosts() -> None:
    common.require("zstd", "xz", "bzip2")
    data = Path(os.environ["PERFPRINT_HOSTS"])
    shutil.unpack_archive(data / "dickens.zip")
    commands = [["sh", "-c", f"exec {each} -c dickens >/dev/null"] for each in COMPRESSORS.values()]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, COMPRESSORS, commands))
    score_recordings(data)


def score_recordings(data: Path) -> None:
    truth = pd.read_csv(data / "speeds.csv")
    hosts = [perfprint.load_host(data / f"membench/{name}.csv") for name in truth["host"]]
    cores = zip(hosts, truth[FITTED_ON], strict=True)
    given = {
        "membench alone": hosts,
        "with gzip-9's speed": [each.model_copy(update={"core_speed": s}) for each, s in cores],
    }
    held_out = {"membench alone, CPU held out": with_held_out_cycles(hosts, truth)}
    common.start_table("Hosts", *SCORED, "Mean error")
    for title, each in (held_out | given).items():
        scores = [score(speeds_of(name, each), truth[name].to_numpy()) for name in SCORED]
        cells = (f"{error:.1%}, {ranks:.2f}" for error, ranks in scores)
        common.row(title, *cells, f"{statistics.mean(error for error, _ in scores):.1%}")
    show_ranges(given, truth)
    show_speed(data / "membench")


def beside_a_copy(command: list[str], run: Callable[[bool], Sample]) -> float:
    """Its speed while another copy runs over and over on another CPU, over its speed alone."""
    ratios = []
    for _ in range(common.pairs(7)):
        alone = run(False).speed
        with neighbour(command):
            ratios.append(run(False).speed / alone)
    return statistics.median(ratios)


def this_machine() -> None:
    common.require("taskset", "zstd", "xz", "sqlite3")
    common.output_of(["cc", "-O2", "-pthread", "-o", "patterns", PATTERNS])
    commands = {name: programs(Path.cwd())[name] for name in LOCAL_PROGRAMS}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, commands, commands.values()))
    common.perfprint("sweep", "host", "--counters", "none", "-o", "here")
    runs = [partial(run_program, command, 1e9) for command in commands.values()]

    errors, unchanged = [], []
    common.start_table("Program", "Huge pages", "Streaming neighbour", "Two copies")
    for (name, command), run, native in zip(commands.items(), runs, natively([*runs]), strict=True):
        predict = partial(perfprint.predict_speeds, name, "here")
        answers = (
            predict(what_if={"pages": "huge"}),
            predict(what_if={"neighbour": "stream"}),
            predict(copies=2),
        )
        predicted = np.array([each.predictions[-1].speed for each in answers])
        changes = native.change(native.huge), native.change(native.crowded)
        measured = np.array([*changes, beside_a_copy(command, run)])
        errors.append(abs(predicted / measured - 1))
        unchanged.append(abs(1 / measured - 1))
        common.row(name, *(f"{a:.2f}, {b:.2f}" for a, b in zip(predicted, measured, strict=True)))
    for title, each in (("Median error", errors), ("That of predicting no effect", unchanged)):
        common.row(title, *(f"{error:.1%}" for error in np.median(each, axis=0)))


if __name__ == "__main__":
    common.require("valgrind", "cc")
    common.run_parts(__doc__, cloud_hosts, this_machine)
