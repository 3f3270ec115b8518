"""Sweeps and searches speak one language of knobs."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors.base.errors import InputError
from extractors.kernels import config, expansion
from extractors.kernels import space as spaces
from extractors.kernels.values import parse_settings
from extractors.tune import kernel_space
from extractors.tune.space import SearchSpace
from tests.support import model_host, perfprint


def swept(text, knob="reads"):
    Path("knobs.yaml").write_text(text)
    return [p.params[knob] for p in expansion.expand(config.load("knobs.yaml"), model_host())]


def searched(text):
    Path("knobs.yaml").write_text(text)
    return kernel_space.on_host(spaces.load("knobs.yaml"), model_host(), "cpu")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2..8", [2, 4, 8]),
        ("[1, 2..8]", [1, 2, 4, 8]),
        ("1..9:x3", [1, 3, 9]),
        ("2..4:+1", [2, 3, 4]),
        ("{from: 2, to: 8, factor: 2}", [2, 4, 8]),
        ("{low: 2, high: 8, step: 3}", [2, 5, 8]),
        ("{Min: 2, Max: 8, factor: 4}", [2, 8]),
        ("{values: [3, 5], default: 5}", [3, 5]),
        ("{values: 1..CORES}", [1, 2, 4]),
    ],
)
def test_values_mean_the_same_to_both(written, expected):
    text = f"kernel: stride\nknobs:\n  reads: {written}"
    assert swept(text) == searched(text).knobs["reads"].values == expected


@pytest.mark.parametrize("ends", ["{from: 2, to: 8}", "{low: 2, high: 8}", "{min: 2, max: 8}"])
def test_a_sweep_doubles_between_two_ends_and_a_search_tries_anything(ends):
    text = f"kernel: stride\nknobs:\n  reads: {ends}"
    knob = searched(text).knobs["reads"]
    assert (swept(text), {knob.at(n / 20) for n in range(21)}) == ([2, 4, 8], {*range(2, 9)})


@pytest.mark.parametrize("read", [swept, searched])
@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{choices: [1, 2]}", "choices: unknown key. Choose from: values, "),
        ("{range: [2, 8]}", "range: unknown key. Choose from: .*low, high, "),
        ("{type: int, low: 1, high: 2}", "type: expected .*'integer'.*\"int\""),
        ("{type: float, low: 1, high: 2}", "type: expected .*'real'.*\"float\""),
        ("{type: choice, values: [1, 2]}", "type: expected .*'categorical'.*\"choice\""),
        ("{type: logarithmic, low: 1, high: 2}", "type: expected .*'log'.*\"logarithmic\""),
    ],
)
def test_another_tools_word_is_refused_and_the_right_one_offered(read, written, message):
    with pytest.raises(InputError, match=f"knobs.yaml:3: .*reads.{message}"):
        read(f"kernel: stride\nknobs:\n  reads: {written}")


@pytest.mark.parametrize("key", ["where", "constraints"])
def test_constraints_have_two_names(key):
    text = f"kernel: stride\nknobs: {{reads: [1, 2, 3]}}\n{key}: reads != 2"
    assert swept(text) == [1, 3]
    assert [searched(text).allows({"reads": n}) for n in (1, 2)] == [True, False]


@pytest.mark.parametrize(
    ("where", "allowed"),
    [
        ("size * 2 <= L2", [True, True, False]),
        ("size != 16KiB", [False, True, True]),
        ("size <= threads * 16KiB", [True, False, False]),
    ],
)
def test_a_listed_size_is_a_number_in_a_searchs_constraint(where, allowed):
    knobs = "{size: [16KiB, L2 / 2, 64MiB], threads: [1, CORES]}"
    space = searched(f"kernel: stride\nknobs: {knobs}\nwhere: {where}")
    points = [{"size": size, "threads": "CORES"} for size in space.knobs["size"].values]
    assert [*map(space.allows, points)] == allowed


def test_a_search_keeps_to_a_knobs_multiple_and_the_hosts_sizes():
    knobs = searched(
        "kernel: stride\nknobs: {stride: {low: 8, high: 99}, size: {low: L2, high: LLC}}"
    ).knobs
    assert {knobs["stride"].at(n / 50) for n in range(51)} == {*range(8, 97, 8)}
    assert (knobs["size"].at(0), knobs["size"].at(1)) == (1 << 20, 32 << 20)


def test_a_range_that_is_set_is_searched():
    written = spaces.load("einsum", None, parse_settings(["tile_rows=2..8"]))
    assert kernel_space.on_host(written, model_host(), "cpu").knobs["tile_rows"].values == [2, 4, 8]


def test_a_command_is_given_each_value_of_a_range_and_its_own_text_unchanged():
    Path("knobs.yaml").write_text("knobs: {n: [1], data: [../../data]}\nresult: stdout")
    script = 'echo {n} {data} >> seen; echo "{\\"qps\\": {n}}"'
    options = ("--maximize", "qps", "--space", "knobs.yaml", "--set", "n=2..8", "--json")
    assert perfprint("tune", *options, "--", "sh", "-c", script).json["params"]["n"] == 8
    assert {*Path("seen").read_text().splitlines()} == {f"{n} ../../data" for n in (2, 4, 8)}


@given(st.integers(1, 50), st.integers(0, 500), st.integers(1, 40))
def test_a_range_with_a_step_is_pythons(low, length, step):
    written = spaces.load({"knobs": {"n": f"{low}..{low + length}:+{step}"}})
    assert SearchSpace(written).knobs["n"].values == [*range(low, low + length + 1, step)]


@pytest.mark.parametrize(
    ("content", "offered", "not_offered"),
    [
        (
            {"kernel": "read", "knobs": {"size": {"from": 1, "to": 2, "zzz": 3}}},
            "from to factor step",
            "repeats kernel",
        ),
        (
            {"kernel": "read", "knobs": {"size": [{"from": 1, "to": 2, "zzz": 3}]}},
            "from to factor",
            "repeats where",
        ),
        ({"sweeps": [{"kernel": "read", "zzz": 3}]}, "kernel knobs where", "repeats factor"),
        ({"kernel": "read", "zzz": 3}, "repeats slice_ms", "factor step"),
    ],
)
def test_an_unknown_key_is_offered_those_of_its_own_level(content, offered, not_offered):
    with pytest.raises(InputError, match="zzz: unknown key") as refusal:
        swept(json.dumps(content))
    listed = set(str(refusal.value).rstrip(".").partition("Choose from: ")[2].split(", "))
    assert listed >= {*offered.split()}
    assert not listed & {*not_offered.split()}
