from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import extractors
from extractors.analysis import builtin
from extractors.base.errors import InputError
from tests.support import values


def typed(text):
    Path("typed.yaml").write_text(text, errors="replace")
    (fingerprint,) = extractors.load("typed.yaml")
    return fingerprint


def test_shorthands():
    found = typed(
        "cores: 8\nfeatures:\n  IPC: [0.6, 0.8]\n  llc_mpki: 2,5\n  topdown_backend: 40%\n"
        "  dram_gbps: {value: 16, tolerance: 20%, weight: 2}"
    )
    assert found.name == "typed"
    assert found.features["ipc"].target == (0.6, 0.8)
    assert values(found.features) == pytest.approx(
        {
            "ipc": 0.7,
            "llc_mpki": 2.5,
            "topdown_backend": 0.4,
            "dram_gbps": 16,
            "dram_gbps_per_core": 2,
        }
    )
    assert {feature.source for feature in found.features.values()} == {"published"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("icp: 1", r'typed.yaml:2: .*no feature "icp"'),
        ("ipc: fast", "typed.yaml:2: .*valid number"),
        ("ipc: .nan", "typed.yaml:2: "),
        ("ipc: -1", "between 0 and 16"),
        ("ipc: [0.8, 0.6]", "Swap them"),
        ("ipc: 1,250", "decimal or a thousands comma"),
        ("llc_miss_ratio: 35", "0.25 or 25%"),
        ("ipc: {value: 1, tolerance: 0}", "greater than 0"),
        ("ipc: 1\n  ipc: 2", "typed.yaml:3: .*given twice"),
    ],
)
def test_bad_values(line, message):
    with pytest.raises(InputError, match=message):
        typed(f"features:\n  {line}")


def test_an_alias_bomb_is_refused():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        typed("\n".join(["a0: &a0 [x]", *levels]))


@given(st.lists(st.sampled_from([*"[]{}:,-&*!#'\"\n ", "features", "ipc", "value", "1", "low"])))
def test_any_text_loads_or_is_refused_by_name(pieces):
    try:
        assert typed("".join(pieces)).name
    except InputError as error:
        assert str(error).startswith("typed.yaml")


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), st.floats(0, 16))
def test_a_saved_fingerprint_loads_unchanged(name, ipc):
    saved = extractors.Fingerprint(name=name, features={"ipc": ipc})
    saved.save("saved.yaml", overwrite=True)
    assert extractors.load("saved.yaml")[0].to_dict() == saved.to_dict()
    assert yaml.safe_load(Path("saved.yaml").read_text())["features"]["ipc"]["value"] == ipc


def test_every_built_in_names_its_source_hardware_and_caveat():
    shipped = builtin.builtin_fingerprints().values()
    assert all(
        each.citation and each.hardware and each.caveat and each.features for each in shipped
    )
    assert {each.kind for each in extractors.load("production")} == {"production"}
