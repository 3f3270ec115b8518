"""What a command loads, since importing is much of a short run."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

MAIN = "from extractors.cli import main; main()"


def modules_loaded_by(script, *arguments):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{listing}; {script}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()


@pytest.mark.parametrize("script", ["import perfprint; perfprint.extract(sys.argv[2])", MAIN])
def test_extracting_a_trace_loads_nothing_that_builds_or_measures(script):
    loaded = modules_loaded_by(script, "extract", ROOT / "tests/stored/6423767/traces/web.csv")
    assert "extractors.analysis.reduce" in loaded
    unwanted = re.compile(
        r"extractors\..*(harness|build\b|sources|einsum\.source)|scipy|matplotlib"
    )
    assert [name for name in loaded if unwanted.match(name)] == []


def test_the_list_of_commands_loads_no_model():
    assert not {"numpy", "pydantic"} & {*modules_loaded_by(MAIN, "--help")}


def test_no_commands_help_loads_numpy():
    script = "from extractors.cli.commands import HELP, group; [group(name) for name in HELP]"
    assert "numpy" not in modules_loaded_by(script)
