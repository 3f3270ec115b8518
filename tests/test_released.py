"""Every command, flag, Python name and JSON key of a release is still there."""

import inspect
import json
from pathlib import Path

import pytest

import extractors
from extractors.cli import commands
from tests.support import ROOT, needs, needs_module, perfprint

RELEASED = json.loads((ROOT / "tests/stored/6423767/interface.json").read_text())
RESULTS = ROOT / "tests/stored/6423767"
ADD = """func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.add %a, %a : tensor<8xf32>
  return %0 : tensor<8xf32>
}"""
# Second spellings that no page showed.
UNDOCUMENTED = {"--max-evaluations", "--max-time"}
# These hold names of the host's or the user's, not keys.
OPEN_ENDED = {
    "params",
    "features",
    "missing",
    "counts",
    "not_comparable",
    "sensitivity",
    "ceilings",
}
OPEN_ENDED |= {"unmeasured", "floor_seconds_by_bound"}
# Whether these appear depends on the host, or on how busy it is.
OPTIONAL = {"low", "median", "high", "warnings", "range", "flag", "note", "cores"}
# No user doc showed these.
REMOVED_ATTRIBUTES = {"divisors", "with_cores"}


def flags_of(command):
    found = commands.group(command).commands[command].params
    return {
        flag: "switch" if getattr(each, "is_flag", False) else "value"
        for each in found
        for flag in each.opts
        if flag.startswith("-")
    }


def arguments_of(function):
    return [
        f"{each.kind.name.lower()} {each.name}"
        + ("" if each.default is each.empty else f"={each.default!r}")
        for each in inspect.signature(function).parameters.values()
    ]


def keys_in(document, path=""):
    if isinstance(document, list):
        return {key for each in document for key in keys_in(each, path)}
    found = set()
    for key, value in document.items() if isinstance(document, dict) else ():
        name = "*" if path.rpartition(".")[2] in OPEN_ENDED else key
        if key not in OPTIONAL:
            found |= {f"{path}.{name}"} | keys_in(value, f"{path}.{name}")
    return found


def printed_keys(command):
    Path("add.mlir").write_text(ADD)
    words = [word.replace("STORED", str(RESULTS)) for word in command.split()]
    return keys_in(perfprint(words[0], "--json", *words[1:]).json)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_flags(command):
    released = {k: v for k, v in RELEASED["flags"][command].items() if k not in UNDOCUMENTED}
    assert released.items() <= flags_of(command).items()


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions_take_the_same_arguments(name):
    then, now = RELEASED["functions"][name], arguments_of(getattr(extractors, name))
    # An argument that was required may have gained a default.
    now = [bare if (bare := each.partition("=")[0]) in then else each for each in now]
    positional = [each for each in then if each.startswith("positional")]
    assert now[: len(positional)] == positional
    assert set(then) <= set(now)
    assert all("=" in each for each in set(now) - set(then)), "a new argument needs a default"


def examples():
    fingerprint, run = (
        extractors.extract(RESULTS / "traces"),
        extractors.load_run(RESULTS / "sweep"),
    )
    comparison = extractors.compare(run, fingerprint)
    return {
        "Comparison": comparison,
        "Feature": fingerprint.features["ipc"],
        "Fingerprint": fingerprint,
        "Fit": extractors.load_fit(RESULTS / "fit"),
        "Match": comparison.matches[0],
        "Report": extractors.build_report(run),
        "Run": run,
    }


def test_names_and_attributes():
    assert set(RELEASED["names"]) <= set(extractors.__all__)
    assert all(getattr(extractors, name) for name in extractors.__all__)
    for kind, example in examples().items():
        promised = set(RELEASED["attributes"][kind]) - REMOVED_ATTRIBUTES
        assert [name for name in promised if not hasattr(example, name)] == []


def test_results_are_indexed_as_before():
    found = examples()
    assert found["Fit"].features["llc_mpki"]["within"] is True
    assert (found["Fingerprint"].hosts, found["Fingerprint"].outliers) == (3, [])
    assert extractors.extract(RESULTS / "record").counters["mode"] == "simulate"
    assert found["Run"].points[0].missing["ipc"].startswith("it needs a PMU")


@pytest.mark.parametrize("command", RELEASED["keys"])
def test_json_keys(command):
    needs("cc", "valgrind")
    if command.startswith("graph"):
        needs_module("jaxlib")
    # Which references cannot be compared depends on the host's vectors.
    assert set(RELEASED["keys"][command]) - {".not_comparable.*"} <= printed_keys(command)
