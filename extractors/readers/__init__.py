"""Other tools' files. `formats` reads traces, and is imported only once there is one to read."""

from pathlib import Path

COUNTERS_FILE = "pmc_perf.csv"


def is_workload(folder: Path) -> bool:
    """Whether it is a workload folder of Omniperf's."""
    return (folder / COUNTERS_FILE).is_file()
