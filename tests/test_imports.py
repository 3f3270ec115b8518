"""What a command loads, since importing is much of a short run."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    "script",
    ["import perfprint; perfprint.extract(sys.argv[2])", "from extractors.cli import main; main()"],
)
def test_extracting_a_trace_loads_nothing_that_builds_or_measures(script):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    trace = ROOT / "tests/stored/6423767/traces/web.csv"
    command = [sys.executable, "-c", f"{listing}; {script}", "extract", trace]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "extractors.analysis.reduce" in loaded
    unwanted = re.compile(
        r"extractors\..*(harness|build\b|sources|einsum\.source)|scipy|matplotlib"
    )
    assert [name for name in loaded if unwanted.match(name)] == []
