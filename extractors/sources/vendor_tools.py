"""The vendors' profilers: what to ask of each, and how to read what it wrote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from extractors.caller import argument
from extractors.errors import HostError, InputError
from extractors.harness.gpu import find_tool
from extractors.readers import launches, ncu, rocprof
from extractors.readers.launches import Collector, Launches
from extractors.readers.source import opened
from extractors.reasons import Reason
from extractors.trace import Trace
from extractors.trace_builder import TraceBuilder

FEATURES = (
    *("dram_gbps", "dram_read_gbps", "dram_write_gbps", "dram_read_fraction"),
    *("dram_utilization", "llc_miss_ratio"),
)
_DENIED = (
    "GPU counters are for administrators here (ERR_NVGPUCTRPERM). Run as root or with "
    "CAP_PERFMON, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
)
_TCC_COUNTERS = 4  # in one pass


def ncu_metrics(architecture: str) -> list[str]:
    op = "op_" if re.fullmatch(r"sm_12\d", architecture) else ""
    return [
        *(f"dram__bytes_{op}{way}.sum" for way in ("read", "write")),
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        *("lts__t_sectors.sum", "lts__t_sector_hit_rate.pct", "gpu__time_duration.sum"),
    ]


def rocprof_passes(architecture: str) -> list[list[str]]:
    """All are in the TCC block. The counters of one formula stay together."""
    is_cdna3 = architecture.startswith(("gfx94", "gfx95"))
    fabric = "TCC_EA0" if is_cdna3 else "TCC_EA"
    bubbles = ["TCC_BUBBLE_sum"] if is_cdna3 else []
    formulas = [
        [f"{fabric}_RDREQ_sum", f"{fabric}_RDREQ_32B_sum", *bubbles],
        [f"{fabric}_WRREQ_sum", f"{fabric}_WRREQ_64B_sum"],
        ["TCC_HIT_sum", "TCC_MISS_sum"],
    ]
    passes: list[list[str]] = [[]]
    for counters in formulas:
        if len(passes[-1]) + len(counters) > _TCC_COUNTERS:
            passes.append([])
        passes[-1] += counters
    return passes


@dataclass(frozen=True)
class Profiler:
    program: str
    architecture: str

    @property
    def name(self) -> str:
        return Path(self.program).name

    def wrappers(self, folder: Path, kernels: str, may_rerun: bool) -> list[list[str]]:
        """One for each run of the program, to go before it. `kernels` is a regular expression."""
        if self.name == "ncu":
            # Its defaults flush the caches and lock the clocks, which is not how programs run.
            return [
                [
                    *(self.program, "--csv", "--page", "raw", "--print-units", "base"),
                    *("--log-file", str(folder / "pass0.csv").replace("%", "%%")),
                    *("--metrics", ",".join(ncu_metrics(self.architecture))),
                    *("--cache-control", "none", "--clock-control", "none"),
                    *("--replay-mode", "application" if may_rerun else "kernel"),
                    *("--target-processes", "all"),
                    *(["--kernel-name", f"regex:{kernels}"] if kernels else []),
                ]
            ]
        found = []
        for number, counters in enumerate(rocprof_passes(self.architecture)):
            output = folder / f"pass{number}"
            if self.name == "rocprofv3":
                where = ("--output-format", "csv", "-d", str(output), "-o", "counted")
                found.append([self.program, "--pmc", *counters, *where, "--"])
            else:
                output.with_suffix(".txt").write_text(f"pmc: {' '.join(counters)}\n")
                where = ("-i", f"{output}.txt", "-o", f"{output}.csv", "--timestamp", "on")
                found.append([self.program, *where])
        return found

    def launches(self, folder: Path, kernels: str) -> Launches:
        """Joined over the passes, by order. Raises HostError if they cannot be."""
        passes = []
        for number in range(len(rocprof_passes(self.architecture))):
            written = [
                *folder.glob(f"pass{number}.csv"),
                *folder.glob(f"pass{number}/**/*counter_collection.csv"),
            ]
            if written:
                found = self._read(sorted(written))
                wanted = [n for n, name in enumerate(found.kernels) if re.search(kernels, name)]
                passes.append(found.take(wanted))
        if not passes or not passes[0]:
            raise HostError(f"{self.name} saw no {'matching ' if kernels else ''}kernel launch")
        for later in passes[1:]:
            if later.kernels != passes[0].kernels:
                raise HostError(
                    f"the program launched other kernels in each of {self.name}'s passes"
                )
            passes[0].amounts |= later.amounts
        return passes[0]

    def _read(self, paths: list[Path]) -> Launches:
        reader, found = ncu if self.name == "ncu" else rocprof, Collector()
        try:
            for path in paths:
                with opened(path) as source:
                    if any(map(reader.recognises, source.growing_heads())):
                        reader.collect(source, found)
                    elif cause := self.trouble(source.head()):
                        raise HostError(cause)
            return found.finish(TraceBuilder(f"{self.name}'s output"))
        except InputError as error:
            raise HostError(f"{self.name} wrote what cannot be read: {error}") from None

    def trouble(self, said: str) -> str:
        if "ERR_NVGPUCTRPERM" in said:
            return _DENIED
        found = re.search(r"^(?:==ERROR==|.*\berror\b:?) *(.+)", said, re.M | re.I)
        return f"{self.name} failed: {found[1].strip().rstrip('.')[:300]}" if found else ""


def find(api: str, architectures: Sequence[str]) -> Profiler | Reason:
    names = {"cuda": ["ncu"], "hip": ["rocprofv3", "rocprof"]}.get(api, [])
    if program := next(filter(None, map(find_tool, names)), None):
        return Profiler(program, architectures[0])
    absent = {
        "cuda": ("ncu is not installed", "Install Nsight Compute, or put it on the PATH"),
        "hip": ("neither rocprofv3 nor rocprof is installed", "Install rocprofiler-sdk"),
        "opencl": ("OpenCL has no counters", f"Use {argument('device', 'cuda')} or hip"),
    }
    return Reason("no_profiler", *absent[api])


def as_trace(found: Launches) -> Trace:
    builder = TraceBuilder("the profiler's output")
    launches.add_all(found, builder)
    return builder.finish()
