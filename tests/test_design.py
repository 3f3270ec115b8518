"""Rules of the source's design that import-linter cannot state."""

import ast
import re
import subprocess
import sys
from collections import Counter

import pytest
import typer

from extractors.cli import app
from extractors.kernels.registry import kernels
from tests.support import ROOT

SOURCE = {
    str(path.relative_to(ROOT / "extractors")): ast.parse(path.read_text())
    for path in (ROOT / "extractors").rglob("*.py")
}
LIBRARY = {name: tree for name, tree in SOURCE.items() if not name.startswith("cli/")}


def nodes(trees, kind):
    return [
        (n, node) for n, tree in trees.items() for node in ast.walk(tree) if isinstance(node, kind)
    ]


def texts_in(node):
    return [
        n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)
    ]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes(SOURCE, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_code_compares_a_kernels_name():
    known = {*kernels(), *kernels("gpu")}
    compared = [
        f"{name}:{node.lineno}"
        for name, node in nodes(SOURCE, ast.Compare)
        if "kernel" in ast.unparse(node) and known.intersection(texts_in(node))
        if name != "store/upgrades.py"  # which knows what each kernel stored before
    ]
    assert compared == []


def test_no_code_branches_on_a_messages_words():
    """Readers parse other tools' text, and upgrades an earlier release's."""
    parsers = ("readers/", "graph/mlir/", "store/upgrades.py")
    ours = {name: tree for name, tree in SOURCE.items() if not name.startswith(parsers)}
    tests = [
        (name, side)
        for name, node in nodes(ours, ast.Compare)
        for side in (node.left, *node.comparators)
        if isinstance(side, ast.Constant)
    ]
    tests += [
        (name, node)
        for name, node in nodes(ours, ast.Call)
        if getattr(node.func, "attr", "") in ("startswith", "endswith", "partition", "rpartition")
    ]
    phrase = re.compile(r"[A-Za-z] |^\. $")
    found = {(name, text) for name, node in tests for text in texts_in(node) if phrase.search(text)}
    assert found == {
        ("host.py", "CPU part"),  # a key of /proc/cpuinfo
        ("host.py", " MIG "),  # in the name that NVIDIA's driver gives
        ("sources/vendor_tools.py", "driver resource was unavailable"),  # ncu's
        ("sources/valgrind.py", "Max number of threads is too low"),
        ("sources/valgrind.py", "disInstr(arm64): unhandled instruction"),
    }


def test_the_library_names_no_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for each in command.params for flag in each.opts}
    found = {
        (name, flag)
        for name, tree in LIBRARY.items()
        for text in texts_in(tree)
        for flag in flags.intersection(re.findall(r"--[a-z][\w-]+", text))
    }
    assert found == {
        ("harness/drivers.py", "--device"),  # Docker's
        ("readers/source.py", "--csv"),  # ncu's
        ("sources/vendor_tools.py", "--csv"),
        ("sources/vendor_tools.py", "--resume"),  # dcgmi's
        ("sources/vendor_tools.py", "--launch-skip"),  # ncu's
        ("sources/vendor_tools.py", "--launch-count"),
        ("record/monitor_command.py", "--csv"),  # amd-smi's
        ("store/upgrades.py", "--load"),  # in the command lines that releases stored
        ("store/upgrades.py", "--prepare"),
        # Only the command line prints these.
        *(("report/fingerprints.py", f) for f in ("--json", "--against", "--host", "--device")),
    }


def test_the_library_neither_prints_nor_reads_the_command_line():
    calls = {name for name, node in nodes(LIBRARY, ast.Call) if ast.unparse(node.func) == "print"}
    readers = {name for name, node in nodes(LIBRARY, ast.Attribute) if node.attr == "argv"}
    assert (calls, readers) == (set(), {"fleet/worker.py", "keeper.py"})  # programs of their own


@pytest.mark.parametrize(
    "script",
    ["import perfprint; perfprint.extract(sys.argv[2])", "from extractors.cli import main; main()"],
)
def test_extracting_a_trace_loads_nothing_that_builds_or_measures(script):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    trace = ROOT / "tests/stored/6423767/traces/web.csv"
    command = [sys.executable, "-c", f"{listing}; {script}", "extract", trace]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "extractors.features.reduce" in loaded
    unwanted = re.compile(
        r"extractors\..*(harness|build\b|sources|einsum\.source)|scipy|matplotlib"
    )
    assert [name for name in loaded if unwanted.match(name)] == []
