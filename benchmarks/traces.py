"""Long traces in each tool's layout, with seeded counts."""

import itertools
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

Layout = Callable[[random.Random], Iterator[str]]

_EVENTS = {
    "cycles": 2e9,
    "instructions": 1.6e9,
    "LLC-loads": 2e7,
    "LLC-load-misses": 4e6,
    "branch-misses": 6e6,
    "L1-dcache-load-misses": 4e7,
    "L1-icache-load-misses": 2e7,
    "dTLB-load-misses": 2e6,
}
_OF_SOCKETS = {name: 64 * n for name, n in _EVENTS.items()}
_OF_SOCKETS |= {"unc_m_cas_count.rd": 4e8, "unc_m_cas_count.wr": 2e8}
_OF_CPUS = _EVENTS | {f"uops_dispatched.port_{n}": 1e8 for n in range(22)}
_CSV = "{time:16.9f},{place},{count},,{event},1000123456,100.00,,\n"
_TEXT = "{time:16.9f} {place:<8}{count:18,}      {event:<32}\n"
_JSON = (
    '{{"interval" : {time:.9f}, "cpu" : "{place}", "counter-value" : "{count}.000000", '
    '"unit" : "", "event" : "{event}", "event-runtime" : 1000123456, "pcnt-running" : 100.00}}\n'
)
_CPUS = [f"CPU{n}" for n in range(192)]
_NODES = ("Frontend_Bound", "Bad_Speculation", "Backend_Bound", "Retiring")
_KERNEL = "void gemm_tiled_kernel<32>(const float *, const float *, float *, int, int, int)"
_NCU_METRICS = [
    ("dram__bytes_read.sum", "byte"),
    ("dram__bytes_write.sum", "byte"),
    ("gpu__time_duration.sum", "ns"),
    *((f"sm__inst_executed_pipe_{n}.avg", "inst") for n in range(9)),
]
_NCU_TITLES = '"ID","Process ID","Process Name","Host Name","Kernel Name","Block Size","Grid Size"'


def write(path: Path, layout: Layout, megabytes: float) -> None:
    size = 0
    with path.open("w") as file:
        for piece in layout(random.Random(0)):
            if (size := size + file.write(piece)) >= megabytes * 1e6:
                return


def _near(rng: random.Random, usual: float) -> int:
    return int(usual * (0.8 + 0.4 * rng.random()))


def _cells(rng: random.Random, count: int) -> str:
    return ",".join(f"{0.1 + 0.8 * rng.random():.2f}" for _ in range(count))


def _clock(second: int) -> str:
    return f"{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"


def _perf(
    line: str, places: list[str], events: dict[str, float], rng: random.Random
) -> Iterator[str]:
    yield "# started on Thu Jan  1 00:00:00 2026\n\n"
    for second in itertools.count(1):
        yield "".join(
            line.format(time=second + 1e-4, place=place, count=_near(rng, usual), event=event)
            for event, usual in events.items()
            for place in places
        )


def _pcm(rng: random.Random) -> Iterator[str]:
    titles = ["EXEC", "IPC", "L3MISS", "L2MISS", "L3HIT", "INST", "ACYC"]
    titles += [f"C{n}res%" for n in range(17)]
    owners = ["System", *(f"Core{n} (Socket 0)" for n in range(56))]
    yield ",".join(["System", "System", *(owner for owner in owners for _ in titles)]) + "\n"
    yield ",".join(["Date", "Time", *titles * len(owners)]) + "\n"
    for second in itertools.count():
        yield f"2026-01-01,{_clock(second)}.000,{_cells(rng, len(owners) * len(titles))}\n"


def _pcm_text(rng: random.Random) -> Iterator[str]:
    row = "     0.59   0.61   0.95    1.00     {} M    265 M    0.14    0.24    0.01    0.01\n"
    yield "Delay: 1\n"
    while True:
        yield (
            " Core (SKT) | EXEC | IPC  | FREQ  | AFREQ | L3MISS | L2MISS | L3HIT | L2HIT\n"
            + "".join(f"{n:4}    0{row.format(_near(rng, 200))}" for n in range(56))
            + f" TOTAL  *{row.format(_near(rng, 200))}"
            + " Instructions retired: 1059 G ; Active cycles: 1678 G ; Time (TSC): 2200 Mticks\n"
        )


def _perfspect(rng: random.Random) -> Iterator[str]:
    titles = ["CPI", "IPC", "giga_instructions_per_sec", "memory bandwidth total (MB/sec)"]
    titles += [*(f"TMA_{node}(%)" for node in _NODES), *(f"other {n}" for n in range(80))]
    yield ",".join(["TS", "SKT", "CPU", "CID", *titles]) + "\n"
    for second in itertools.count(1767225600, 5):
        yield f"{second},,,,{','.join(f'{1 + rng.random():.8g}' for _ in titles)}\n"


def _uprof(rng: random.Random) -> Iterator[str]:
    titles = [
        "Utilization (%)",
        "Eff Freq",
        "IPC (Sys + User)",
        "L2 Miss (pti)",
        "CPI (Sys + User)",
    ]
    yield "AMDuProfPcm Report\nSample interval (ms):,1000\nCORE METRICS\n"
    yield "".join(f"Core-{n}{',' * len(titles)}" for n in range(32)) + "\n"
    yield ",".join(titles * 32) + "\n"
    while True:
        yield _cells(rng, 32 * len(titles)) + "\n"


def _pqos(rng: random.Random) -> Iterator[str]:
    for second in itertools.count():
        yield (
            f"TIME 2026-01-01 {_clock(second)}\n"
            "    CORE         IPC      MISSES     LLC[KB]   MBL[MB/s]   MBR[MB/s]\n"
        ) + "".join(
            f"{n:8}{rng.random():12.2f}      20000k      4096.0{_near(rng, 900):12.1f}   100.0\n"
            for n in range(32)
        )


def _likwid(rng: random.Random) -> Iterator[str]:
    def row(*cells: object) -> str:
        return f"|{'|'.join(f'{cell!s:^14}' for cell in cells)}|\n"

    threads = [f"HWThread {n}" for n in range(64)]
    events = ["INSTR_RETIRED_ANY", "CPU_CLK_UNHALTED_CORE", *(f"EVENT_{n}" for n in range(10))]
    while True:
        yield "Group 1: MEM\n" + row("Event", "Counter", *threads)
        for n, event in enumerate(events):
            yield row(event, f"PMC{n}", *(_near(rng, 1e10) for _ in threads))
        yield row("Metric", *threads) + row("Runtime (RDTSC) [s]", *["2.0000"] * 64)
        yield row("Clock [MHz]", *["2400.0000"] * 64) * 10


def _toplev(rng: random.Random) -> Iterator[str]:
    deeper = (
        "Frontend_Bound.Fetch_Latency",
        "Backend_Bound.Memory_Bound",
        "Backend_Bound.Core_Bound",
    )
    for second in itertools.count(1):
        yield "".join(
            f"{second}.001234567,S0-C{core},{node},{_near(rng, 25)}.0,% Slots,,,0.0,100.0,,\n"
            for core in range(32)
            for node in (*_NODES, *deeper)
        )


def _ncu_launch(index: int) -> str:
    return f'"{index}","4242","app","127.0.0.1","{_KERNEL}","(32, 32, 1)","(64, 64, 1)"'


def _ncu_details(rng: random.Random) -> Iterator[str]:
    yield f'{_NCU_TITLES},"Section Name","Metric Name","Metric Unit","Metric Value"\n'
    for index in itertools.count():
        yield "".join(
            f'{_ncu_launch(index)},"Command line profiler metrics","{name}","{unit}",'
            f'"{_near(rng, 5e7):,}"\n'
            for name, unit in _NCU_METRICS
        )


def _ncu_raw(rng: random.Random) -> Iterator[str]:
    names, units = zip(*_NCU_METRICS, *((f"l1tex__n{n}.max", "") for n in range(230)), strict=True)
    yield _NCU_TITLES + "".join(f',"{name}"' for name in names) + "\n"
    yield '"",' * 6 + '""' + "".join(f',"{unit}"' for unit in units) + "\n"
    for index in itertools.count():
        yield _ncu_launch(index) + "".join(f',"{_near(rng, 5e7):,}"' for _ in names) + "\n"


def _ncu_text(rng: random.Random) -> Iterator[str]:
    while True:
        yield (
            f"  {_KERNEL} (64, 64, 1)x(32, 32, 1), Context 1, Stream 7, Device 0, CC 8.0\n"
            "    Section: Command line profiler metrics\n"
            f"    {'Metric Name':<40} Metric Unit Metric Value\n    {'-' * 65}\n"
        ) + "".join(
            f"    {name:<40}{unit:>12}{_near(rng, 5e7):13,}\n" for name, unit in _NCU_METRICS
        )


def _rocprofv3(rng: random.Random) -> Iterator[str]:
    yield (
        '"Correlation_Id","Dispatch_Id","Agent_Id","Queue_Id","Process_Id","Grid_Size",'
        '"Kernel_Name","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"\n'
    )
    for n in itertools.count():
        yield "".join(
            f'{n},{n},1,1,19396,1048576,"vecCopy(double*, double*, int)","{name}",'
            f"{_near(rng, 5e4)},{2**50 + 9000 * n},{2**50 + 9000 * n + 8000}\n"
            for name in ("TCC_HIT_sum", "TCC_MISS_sum", "FETCH_SIZE", "WRITE_SIZE")
        )


def _omniperf(rng: random.Random) -> Iterator[str]:
    titles = [f"TCC_{name}[{n}]" for name in ("HIT", "MISS", "REQ", "READ") for n in range(128)]
    titles += [f"SQ_COUNTER_{n}" for n in range(250)]
    yield f"Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,{','.join(titles)}\n"
    for n in itertools.count():
        counts = ",".join(str(_near(rng, 5e4)) for _ in titles)
        yield f'{n},"{_KERNEL}",{2**50 + 9000 * n},{2**50 + 9000 * n + 8000},{counts}\n'


# With ten times each one's usual size, in MB.
LAYOUTS: dict[str, tuple[Layout, float]] = {
    "Per-socket CSV": (partial(_perf, _CSV, ["S0,64", "S1,64"], _OF_SOCKETS), 20),
    "Per-CPU CSV": (partial(_perf, _CSV, _CPUS, _OF_CPUS), 50),
    "Per-CPU text": (partial(_perf, _TEXT, _CPUS, _OF_CPUS), 70),
    "Per-CPU JSON": (partial(_perf, _JSON, [*map(str, range(192))], _OF_CPUS), 75),
    "PCM CSV": (_pcm, 25),
    "PCM text": (_pcm_text, 10),
    "PerfSpect": (_perfspect, 16),
    "uProf": (_uprof, 5),
    "pqos text": (_pqos, 5),
    "likwid": (_likwid, 2),
    "toplev CSV": (_toplev, 5),
    "ncu details": (_ncu_details, 14),
    "ncu raw": (_ncu_raw, 3),
    "ncu text": (_ncu_text, 5),
    "rocprofv3": (_rocprofv3, 7),
    "Omniperf": (_omniperf, 5),
}
