"""Memory benchmarks' output, in the layouts that their sources print."""

MIB = 1 << 20
KERNELS = {"Copy": 2, "Scale": 2, "Add": 3, "Triad": 3}  # the arrays that each counts


def rates(traffic, reads_first=False):
    """What each kernel is credited with, where DRAM moves `traffic` GB/s in all."""
    return {name: traffic * n / (n + reads_first) for name, n in KERNELS.items()}


def stream_table(gbps, unit="Best Rate MB/s", per_gb=1000, array_gb=2):
    rows = [f"Function    {unit}  Avg time     Min time     Max time"]
    for name, rate in gbps.items():
        seconds = f"{KERNELS[name] * array_gb / rate:12.6f}"
        rows.append(f"{name + ':':11}{rate * per_gb:12.4f} {3 * seconds}")
    return "\n".join(rows) + "\n"


def stream_c(threads, gbps, mib=5722.0):
    counted = f"Number of Threads requested = 999\nNumber of Threads counted = {threads}\n"
    return (
        "STREAM version $Revision: 5.10 $\n"
        f"Array size = {round(mib * MIB / 24)} (elements), Offset = 0 (elements)\n"
        f"Total memory required = {mib} MiB (= {mib / 1024:.1f} GiB).\n"
        f"{counted if threads else ''}{stream_table(gbps)}"
    )


STREAM_FORTRAN = """ STREAM Version $Revision: 5.6 $
 Array size =   60000000
 The total memory requirement is 1373 MB
 Number of Threads =           12
""" + stream_table(rates(41), "Rate (MB/s)")
STREAM_MPI = """STREAM version $Revision: 1.8 $
Total Aggregate Array size = 400000000 (elements)
Total Aggregate memory required = 9155.3 MiB (= 8.9 GiB).
Data is distributed across 64 MPI ranks
   Array size per MPI rank = 6250000 (elements)
   Total memory per MPI rank = 143.1 MiB (= 0.1 GiB).
""" + stream_table(rates(310))
HPCC = f"""Begin of StarSTREAM section.
Array size = 40000000, Offset = 0
Total memory required = 0.8941 GiB.
{stream_table(rates(5.25), "Rate (GB/s)", 1)}Average Triad GB/s 5.500000
End of StarSTREAM section.
Begin of SingleSTREAM section.
Single STREAM Triad GB/s 13.250000
End of SingleSTREAM section.
Begin of Summary section.
CommWorldProcs=12
STREAM_Threads=2
StarSTREAM_Triad=5.5
SingleSTREAM_Triad=13.25
End of Summary section.
"""
BABELSTREAM = """BabelStream
Version: 5.0
Implementation: OpenMP
Precision: double
Array size: 1024.0 MiB (=1.0 GiB)
Total size: 3072.0 MiB (=3.0 GiB)
Init: 0.310000 s (=9909.677419 MiBytes/sec)
Function    MiBytes/sec Min (sec)   Max         Average
Copy        81920.000   0.02500     0.02600     0.02550
Mul         81920.000   0.02500     0.02600     0.02550
Triad       81920.000   0.03750     0.03800     0.03770
Dot         90000.000   0.02276     0.02300     0.02290
"""
BABELSTREAM_CSV = """phase,n_elements,sizeof,max_mbytes_per_sec,runtime
Init,134217728,8,10391.1,0.31
function,num_times,n_elements,sizeof,max_mbytes_per_sec,min_runtime,max_runtime,avg_runtime
Copy,100,134217728,8,71000.5,0.0302,0.032,0.031
Mul,100,134217728,8,70500.5,0.0305,0.032,0.031
Triad,100,134217728,8,79200.5,0.0407,0.042,0.041
"""


def mlc(options, body, mib=None):
    buffer = f"Using buffer size of {mib:.3f}MiB\n" if mib else ""
    banner = "Intel(R) Memory Latency Checker - v3.10"
    return f"{banner}\nCommand line parameters: {options}\n\n{buffer}{body}\n"


def mlc_idle(options, ns, mib):
    body = f"Each iteration took {2.1 * ns:.1f} core clocks ( {ns:.1f}\tns)"
    return mlc(f"--idle_latency {options}", body, mib)


def mlc_loaded(options, rows, mib=100):
    lines = (f" {delay:05}\t{ns:.2f}\t{1000 * gbps:9.1f}" for delay, ns, gbps in rows)
    titles = "Inject\tLatency\tBandwidth\nDelay\t(ns)\tMB/sec\n=========================="
    return mlc(f"--loaded_latency {options}", "\n".join([titles, *lines]), mib)


def mlc_matrix(heading, rows):
    titles = "".join(f"\t{node:6}" for node in range(len(rows[0])))
    lines = (f"{node:8}" + "".join(f"\t{cell}" for cell in row) for node, row in enumerate(rows))
    return mlc("", "\n".join([f"Measuring {heading}\n\t\tNuma node\nNuma node{titles}", *lines]))


LATENCY_MATRIX = mlc_matrix("idle latencies (in ns)...", [[81.4, 139.9], [140.2, 83.7]])
BANDWIDTH_MATRIX = mlc_matrix(
    "Memory Bandwidths between nodes within system", [[61000.5, 17000.0], [17100.0, 59999.5]]
)


def walk(ns_by_mib, stride=256):
    return f'"stride={stride}\n' + "".join(f"{n:.5f} {ns:.3f}\n" for n, ns in ns_by_mib.items())


LMBENCH_SUMMARY = """                 L M B E N C H  3 . 0   S U M M A R Y

Memory latencies in nanoseconds - smaller is better
------------------------------------------------------------------------------
Host                 OS   Mhz   L1 $   L2 $    Main mem    Rand mem    Guesses
--------- -------------   ---   ----   ----    --------    --------    -------
rack4     Linux 6.1.0-1  2994 1.3360 4.6750   21.4       102.5
rack4     Linux 6.1.0-1  2994 1.3360 4.6850   21.9       103.5
"""


def tinymembench(llc_mib, llc_ns=14, dram_ns=96):
    """A load hits the LLC as often as the LLC's share of the buffer. Times are less the L1's."""
    lines = ["tinymembench v0.4.9", "block size : single random read / dual random read"]
    for mib in (1, 2, 4, 8, 16, 32, 64):
        hits = min(1, llc_mib / mib)
        ns = hits * llc_ns + (1 - hits) * dram_ns - 1.2
        lines.append(f"{mib * MIB:10} : {ns:6.1f} ns          / {1.3 * ns:7.1f} ns ")
    return "\n".join(lines) + "\n"


MEMBENCH = """size_kb,operation,bandwidth_mb_s,latency_ns,threads
16,latency,0,1.25,1
4096,latency,0,19.00,1
4096,read,310000.00,0,32
262144,latency,0,118.00,1
262144,read,150000.00,0,32
524288,latency,0,121.00,1
524288,read,95000.00,0,16
"""
