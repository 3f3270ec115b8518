"""For a file that gives no counts: the known form that it is nearest to, and what it lacks."""

from typing import NamedTuple


class Form(NamedTuple):
    tool: str
    signs: tuple[str, ...]  # words that its output has, in lower case
    needs: str


FORMS = (
    Form(
        "perf stat",
        ("performance counter stats", "# started on", "seconds time elapsed", "counter-value",
         "<not counted>", "<not supported>", "task-clock", "cycles", "instructions"),
        "lines with a count and then its event, as in `1,234 cycles` or `1234,,cycles`",
    ),
    Form(
        "perf report or perf script",
        ("# samples:", "# overhead", "event count (approx.)", "shared object"),
        "counts, and those hold samples. Record with perf stat",
    ),
    Form(
        "PerfSpect",
        ("perfspect", "metric_cpi", "giga_instructions", "tma_", "cpu operating frequency", "cpi"),
        "a header with a TS or time column and metrics such as CPI, or with metric and mean, "
        "and rows under it",
    ),
    Form(
        "PCM",
        ("counter monitor", "l3miss", "l2hit", "afreq", "mem read", "mem ch", "update every"),
        "both header rows of its CSV and rows under them, or in its text the TOTAL row or the "
        "System Read Throughput line",
    ),
    Form(
        "likwid-perfctr",
        ("likwid", "runtime (rdtsc)", "hwthread", "cpu clock:", "group 1:", "fixc0", "pmc0"),
        "the table headed Event and Counter. Its table of metrics prints 0 for what it could not "
        "measure, and is not read",
    ),
    Form(
        "toplev",
        ("toplev", "% slots", "backend_bound", "frontend_bound", "mux"),
        "a row of level 1, such as Backend_Bound, with its value and unit",
    ),
    Form(
        "AMD uProf",
        ("amduprof", "core metrics", "df metrics", "(pti)", "(aggregated)"),
        "an AMDuProfPcm report with its title, and metrics such as IPC or Total Mem Bw",
    ),
    Form(
        "pqos",
        ("pqos", "llc[kb]", "mbl[mb/s]", "mbr[mb/s]", "mbt[mb/s]"),
        "its header with IPC, MBT, or MBL and MBR, and rows under it",
    ),
    Form(
        "Arm topdown-tool",
        ("topdown-tool", "stage 1", "stage 2", "stalled cycles.", "cycle accounting"),
        "Topdown Level 1, Instructions Per Cycle or an MPKI, under a line that names the stage",
    ),
    Form(
        "VTune",
        ("vtune", "amplxe", "pipeline slots", "clockticks", "elapsed time:", "top hotspots"),
        "IPC, CPI Rate, the top-down shares or the DRAM row of Bandwidth Utilization. Collect "
        "with performance-snapshot, uarch-exploration or memory-access",
    ),
    Form(
        "Nsight Compute",
        ("==prof==", "kernel name", "metric unit", "gpu__time", "dram__", "section:"),
        "a kernel's metrics under their header, such as dram__bytes_read.sum or DRAM Throughput",
    ),
    Form(
        "rocprof",
        ("rocprof", "dispatch_id", "kernel_name", "kernelname", "tcc_", "sq_waves"),
        "a header with Dispatch_Id and Kernel_Name, and rows under it",
    ),
    Form(
        "DCGM",
        ("dcgm", "#entity", "error setting watches", "smact", "drama"),
        "dcgmi dmon's header and rows, or dcgm-exporter's samples, with a field such as 1005",
    ),
    Form(
        "nvidia-smi",
        ("nvidia-smi", "utilization.gpu", "gpu-util", " mib, ", " %, ", "gtemp"),
        "the table of `nvidia-smi dmon`, or of `--query-gpu` with `--format=csv` and its header",
    ),
    Form(
        "amd-smi",
        ("amd-smi", "amdsmi", "rocm-smi", "gfx_activity", "vram_usage"),
        "the output of `amd-smi monitor`, or of `amd-smi metric --usage`",
    ),
    Form(
        "Google Benchmark",
        ("bm_", "iterations", "cpu caches:", "load average:", "bytes_per_second", "real_time"),
        "its JSON, with benchmarks that ran. Run it with --benchmark_format=json",
    ),
)  # fmt: skip


def advice(head: str, tool: str = "") -> str:
    """`tool` is the one whose reader took the file, if any did."""
    text = head[: 1 << 20].lower()

    def likeness(form: Form) -> tuple[bool, int]:
        return form.tool == tool, sum(len(sign) for sign in form.signs if sign in text)

    if any(likeness(form := max(FORMS, key=likeness))):
        return f"It is nearest to the output of {form.tool}, of which perfprint needs {form.needs}."
    tools = ", ".join(each.tool for each in FORMS if "report" not in each.tool)
    return f"It is like none of the forms that perfprint reads: {tools}."
