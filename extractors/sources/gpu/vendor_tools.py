"""The vendors' profilers: what to ask of each, and how to read what it wrote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from extractors.base.caller import argument
from extractors.base.errors import HostError, InputError
from extractors.base.reasons import Reason
from extractors.model.trace import Trace
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import launches, ncu, rocprof
from extractors.readers.launches import Collector, Launches
from extractors.readers.source import opened
from extractors.sources.gpu.toolkit import find_tool

FEATURES = (
    *("dram_gbps", "dram_read_gbps", "dram_write_gbps", "dram_read_fraction"),
    *("dram_utilization", "llc_miss_ratio"),
)
_DENIED = (
    "GPU counters are for administrators here (ERR_NVGPUCTRPERM). Run as root or with "
    "CAP_PERFMON, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
)
_TAKEN = (
    "another program holds the GPU's counters, and that is usually DCGM. "
    "Run `dcgmi profile --pause` first, and `dcgmi profile --resume` afterwards"
)
_TCC_COUNTERS = 4  # in one pass
_WITHOUT_DRAM_METRICS = ("sm_72", "sm_87", "sm_101", "sm_110", "sm_121")  # Jetson and GB10
# Replayed by itself, one rank's part of a collective would wait for the others for ever.
_COLLECTIVES = "nccl"
_HALVES = "fp16_dst_fp16 fp16_dst_fp32"
_TENSOR_SOURCES = {
    "sm_8[067]": _HALVES,
    "sm_89": f"{_HALVES} fp8",
    "sm_90": "fp16 fp8",
    "sm_100": f"{_HALVES} fp4_dst_fp32 fp4_fp6_fp8_dst_fp16 fp4_fp6_fp8_dst_fp32",
    "sm_12[01]": f"{_HALVES} fp4_dst_fp32 fp4_fp6_dst_fp16 fp4_fp6_dst_fp32 "
    "fp8_dst_fp16 fp8_dst_fp32",
}


@dataclass(frozen=True)
class LaunchFilter:
    """Which launches to count, and how."""

    kernels: str = ""  # a regular expression
    skip: int = 0
    count: int | None = None
    flops: bool = False
    may_rerun: bool = False


def ncu_metrics(architecture: str) -> list[str]:
    op = "op_" if re.fullmatch(r"sm_12\d", architecture) else ""
    of_dram = [
        *(f"dram__bytes_{op}{way}.sum" for way in ("read", "write")),
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    ]
    others = ["lts__t_sectors.sum", "lts__t_sector_hit_rate.pct", "gpu__time_duration.sum"]
    return others if architecture in _WITHOUT_DRAM_METRICS else of_dram + others


def ncu_flop_metrics(architecture: str) -> list[str]:
    """Empty for a chip whose tensor metrics are not known: a part of the FLOPs would mislead."""
    known = [names for chips, names in _TENSOR_SOURCES.items() if re.fullmatch(chips, architecture)]
    if not known:
        return []
    operations = [kind + name for kind in "hfd" for name in ("add", "mul", "fma")]
    operations += ["fadd2", "fmul2", "ffma2"] if architecture == "sm_100" else []
    sources = ["fp64", "tf32_dst_fp32", "bf16_dst_fp32", *known[0].split()]
    return [
        *(f"smsp__sass_thread_inst_executed_op_{name}_pred_on.sum" for name in operations),
        *(f"sm__ops_path_tensor_src_{name}.sum" for name in sources),
    ]


def rocprof_passes(architecture: str) -> list[list[str]]:
    """The TCC block's counters for each pass. Those of one formula stay together."""
    is_cdna3 = architecture.startswith(("gfx94", "gfx95"))
    fabric = "TCC_EA0" if is_cdna3 else "TCC_EA"
    reads = [f"{fabric}_RDREQ_sum", f"{fabric}_RDREQ_32B_sum", *["TCC_BUBBLE_sum"] * is_cdna3]
    if architecture.startswith("gfx95"):  # whose TCC_BUBBLE no longer counts the 128-byte reads
        reads = [f"{fabric}_RDREQ_{size}B_sum" for size in (32, 64, 128)]
    formulas = [
        reads,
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

    def wrappers(self, folder: Path, wanted: LaunchFilter) -> list[list[str]]:
        """For each run of the program, the words to go before it."""
        if self.name == "ncu":
            return [self._ncu(folder, wanted)]
        wrappers = []
        for number, counters in enumerate(rocprof_passes(self.architecture)):
            output = folder / f"pass{number}"
            if self.name == "rocprofv3":
                # A file for each process, or ranks would overwrite one another's.
                where = ("--output-format", "csv", "-d", str(output), "-o", "%pid%")
                which = ["--kernel-trace", "--kernel-exclude-regex", _COLLECTIVES]
                which += ["--kernel-include-regex", wanted.kernels] if wanted.kernels else []
                wrappers.append([self.program, "--pmc", *counters, *where, *which, "--"])
            else:
                output.with_suffix(".txt").write_text(f"pmc: {' '.join(counters)}\n")
                where = ("-i", f"{output}.txt", "-o", f"{output}.csv", "--timestamp", "on")
                wrappers.append([self.program, *where])
        return wrappers

    def _ncu(self, folder: Path, wanted: LaunchFilter) -> list[str]:
        metrics = ncu_metrics(self.architecture)
        metrics += ncu_flop_metrics(self.architecture) if wanted.flops else []
        return [
            *(self.program, "--csv", "--page", "raw", "--print-units", "base"),
            *("--log-file", str(folder / "pass0.csv").replace("%", "%%")),
            *("--metrics", ",".join(metrics)),
            # Its defaults flush the caches and lock the clocks, which is not how programs run.
            *("--cache-control", "none", "--clock-control", "none"),
            *("--replay-mode", "application" if wanted.may_rerun else "kernel"),
            *("--target-processes", "all"),
            *("--kernel-name", f"regex:^(?!{_COLLECTIVES}).*({wanted.kernels or '.'})"),
            *(["--launch-skip", str(wanted.skip)] if wanted.skip else []),
            *(["--launch-count", str(wanted.count)] if wanted.count else []),
        ]

    def launches(self, folder: Path, wanted: LaunchFilter) -> Launches:
        """The counted launches, joined over the passes by their order. Raises HostError."""
        passes = []
        for number in range(len(rocprof_passes(self.architecture))):
            written = [
                *folder.glob(f"pass{number}.csv"),
                *folder.glob(f"pass{number}/**/*counter_collection.csv"),
            ]
            if written:
                by_process = sorted(written, key=lambda path: (len(path.name), path))
                passes.append(self._chosen(self._read(by_process), wanted))
        if not passes or not passes[0]:
            matching = "matching " if wanted.kernels or wanted.skip else ""
            raise HostError(f"{self.name} saw no {matching}kernel launch")
        for later in passes[1:]:
            if later.kernels != passes[0].kernels:
                what = f"the program launched other kernels in each of {self.name}'s passes"
                raise HostError(what)
            passes[0].amounts |= later.amounts
        return passes[0]

    def _chosen(self, counted: Launches, wanted: LaunchFilter) -> Launches:
        """Applies the filter. ncu has done so itself, by shorter names than it prints."""
        if self.name == "ncu":
            return counted
        named = [n for n, name in enumerate(counted.kernels) if re.search(wanted.kernels, name)]
        return counted.take(named[wanted.skip :][: wanted.count])

    def _read(self, paths: list[Path]) -> Launches:
        reader, collector = ncu if self.name == "ncu" else rocprof, Collector()
        try:
            for path in paths:
                with opened(path) as source:
                    if any(map(reader.recognises, source.growing_heads())):
                        reader.collect(source, collector)
                    elif cause := self.error_in(source.head()):
                        raise HostError(cause)
            return collector.finish(TraceBuilder(f"{self.name}'s output"))
        except InputError as error:
            raise HostError(f"{self.name} wrote what cannot be read: {error}") from None

    def error_in(self, output: str) -> str:
        if "ERR_NVGPUCTRPERM" in output:
            return _DENIED
        if "driver resource was unavailable" in output:
            return _TAKEN
        # ncu gives the cause on the lines after its first.
        lines = re.findall(r"^==ERROR== *(.+)", output, re.M)[:3]
        lines = lines or re.findall(r"^.*\berror\b:? *(.+)", output, re.M | re.I)[:1]
        cause = " ".join(map(str.strip, lines)).rstrip(".")[:400]
        return f"{self.name} failed: {cause}" if cause else ""


def find(api: str, architectures: Sequence[str]) -> Profiler | Reason:
    names = {"cuda": ["ncu"], "hip": ["rocprofv3", "rocprof"]}.get(api, [])
    if api == "hip":  # a host's Instinct GPUs may stand beside one for its display
        if not (instinct := [name for name in architectures if re.fullmatch("gfx9[045].", name)]):
            return Reason("no_profiler", "perfprint knows the counters only of AMD's Instinct GPUs")
        architectures = instinct
    if program := next(filter(None, map(find_tool, names)), None):
        return Profiler(program, architectures[0])
    absent = {
        "cuda": ("ncu is not installed", "Install Nsight Compute, or put it on the PATH"),
        "hip": ("neither rocprofv3 nor rocprof is installed", "Install rocprofiler-sdk"),
        "opencl": ("OpenCL has no counters", f"Use {argument('device', 'cuda')} or hip"),
    }
    return Reason("no_profiler", *absent[api])


def as_trace(counted: Launches) -> Trace:
    builder = TraceBuilder("the profiler's output")
    launches.add_all(counted, builder)
    return builder.finish()
