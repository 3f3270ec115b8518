"""The einsum kernel as a user meets it: knobs, features, refusals and tuning."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import extractors
from extractors.base import paths
from extractors.base.errors import HostError, InputError
from extractors.kernels import config, expansion, vectors
from extractors.kernels import space as spaces
from extractors.kernels.einsum.plan import EinsumPlan
from extractors.kernels.einsum.spec import parse_pad, parse_spec
from extractors.kernels.values import parse_settings
from extractors.match import changes
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.report import padding
from extractors.sources.simulator import points as simulate
from extractors.tune import kernel_space
from tests.support import model_host, needs, needs_cpus, perfprint, values


def expand(*settings, isa="avx2"):
    wanted = config.load(None, "einsum", parse_settings(settings))
    return expansion.expand(wanted, model_host(), isa)


@given(st.text("abc,->", max_size=10))
def test_a_spec_that_is_accepted_means_what_it_does_to_numpy(text):
    try:
        spec = parse_spec(text)
    except ValueError:
        return
    extents = {"a": 2, "b": 3, "c": 4}
    inputs = [np.ones([extents[axis] for axis in axes]) for axes in spec.operands[:2]]
    assert np.einsum(text, *inputs).shape == tuple(extents[axis] for axis in spec.output)
    assert sorted("".join(spec.groups)) == sorted(spec.axes)


@pytest.mark.parametrize("text", ["6x16x1", "6, 16, 1", "6 X 16 X 1", "m6n16", "N=16 m:6"])
def test_ways_to_write_a_pad(text):
    assert parse_pad(text, parse_spec("MK, NK -> MN")) == "6x16x1"


def test_each_spec_has_its_own_axes():
    first, second = expand("spec=mk,nk->mn,bij,bjn->bin", "n=7", "b=3")
    assert first.label == "einsum m=512 n=7 k=512"
    assert second.label == "einsum spec=bij,bjn->bin b=3 i=512 n=7 j=512"


def test_only_operands_with_an_unaligned_axis_are_copied():
    plain, aligned, rows = expand("m=10", "n=32", "k=64", "pad=none,2x16x8,16x16x8")
    assert aligned.footprint == plain.footprint
    packed_rows = (4 * 64 + 16) * (
        EinsumPlan(rows.params).block.rows - EinsumPlan(plain.params).block.rows
    )
    assert rows.footprint - plain.footprint == pytest.approx(
        4 * 16 * (64 + 32) + packed_rows, abs=64
    )


def test_padding_to_the_tile_counts_a_groups_outer_axes():
    (point,) = expand("spec=bsk,nk->bsn", "b=2", "s=7", "n=17", "k=5", "pad=tile")
    assert EinsumPlan(point.params).padded == {"b": 2, "s": 9, "n": 32, "k": 5}


@pytest.mark.parametrize(("isa", "columns"), [("avx512", 64), ("avx2", 16), ("neon", 16)])
def test_the_default_tile_fills_the_registers(isa, columns):
    assert expand(isa=isa)[0].params["tile_columns"] == columns


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("spec=mk->m", "needs two operands"),
        ("spec=a,b,c->abc", "needs two operands"),
        ("spec=...k,nk->...n", "give each batch axis a letter"),
        ("spec=mm,nk->mn", 'm is twice in "mm"'),
        ("spec=mk,nk->mz", "the output has z"),
        ("spec=m1,n1->mn", 'it has "1" where'),
        ("spec=Mk,mk->Mm", "would be one knob"),
        ("spec=abcdefg,hijklmn->a", "from 1 to 12 axes"),
        ("pad=8x8", "gives 2 multiples, and mk,nk->mn has 3 axes. Write 8x8x8 for m, n, k"),
        ("pad=8,8,8", "Write 8x8x8"),
        ("pad=8x0x8", "must be from 1"),
        ("pad=n-4", "must be from 1"),
        ("pad=z8", "has no axis z"),
        ("pad=2.5", "cannot read"),
        ("j=4", "the spec has no axis j. Its axes are k, m, n"),
        ("m=0", "must be at least 1"),
        ("size=1MiB", 'has no knob "size"'),
        ("tile_columns=12", "holds 8 floats"),
        ("m=20000000", "past the limit"),
        ("spec=k,k->", "no axis m"),
    ],
)
def test_refusals(setting, message):
    with pytest.raises(InputError, match=message):
        expand(setting, *["m=8"] * setting.startswith("spec"))


def test_a_refusal_on_the_command_line():
    assert (
        "needs two operands"
        in perfprint("sweep", "--kernel", "einsum", "--set", "spec=m").refusal()
    )


def test_features_follow_the_analytic_counts_and_one_binary_serves_every_shape(compiler):
    needs_cpus(2)
    knobs = {"m": [30, 31], "n": 17, "k": 40, "pad": ["none", "6x16x1"], "threads": [1, 2]}
    run = extractors.run_sweep(kernel="einsum", knobs=knobs, counters="none")
    assert len(run.points) == 8
    for point in run.points:
        found, m = values(point.features), point.params["m"]
        flops, moved = 2 * m * 17 * 40, 4 * (m * 40 + 17 * 40 + m * 17)
        assert found["gflops"] / found["throughput_gbps"] == pytest.approx(flops / moved)
        assert found["dram_gbps"] == 0
        if point.params["pad"] == "none":
            assert found["wasted_flop_fraction"] == found["copy_ns"] == 0
            continue
        assert found["wasted_flop_fraction"] == pytest.approx(
            1 - m * 17 / ({30: 30, 31: 36}[m] * 32)
        )
        assert 0 < found["copy_ns"] < flops / found["gflops"]
        assert 0 < found["copy_fraction"] < 1
    other = extractors.run_sweep(kernel="einsum", knobs={"k": 3}, counters="none", output="other")
    assert other.manifest.build.binary == run.manifest.build.binary
    assert "Remainders" in extractors.build_report(run).to_html()


def test_simulated_traffic_is_each_operand_once_when_none_fits(compiler):
    needs("valgrind")
    knobs = {"m": 6, "n": 2048, "k": 384}
    run = extractors.run_sweep(kernel="einsum", knobs=knobs, counters="simulate", llc_size=1 << 20)
    found = values(run.points[0].features)
    assert found["dram_read_gbps"] == pytest.approx(found["throughput_gbps"], rel=0.15)


def test_a_wide_tile_is_narrowed_for_the_simulator_with_its_padding_kept():
    (native,) = expand("n=65", "pad=tile", isa="avx512")
    isa = simulate.simulated_isa()
    narrow = EinsumPlan(native.model.on_narrower_vectors(native.params, isa))
    assert narrow.padded == EinsumPlan(native.params).padded
    assert 7 * narrow.tiling.tile_columns // isa.lanes < isa.registers


def test_a_product_that_drops_a_term_fails_its_check(compiler, tmp_path, monkeypatch):
    sources = shutil.copytree(paths.MICROBENCH, tmp_path / "microbench")
    tile = sources / "einsum/tile.h"
    tile.write_text(tile.read_text().replace("d = tile->depth;", "d = tile->depth - 1;"))
    monkeypatch.setattr(paths, "MICROBENCH", sources)
    monkeypatch.setenv("CFLAGS", "-O0")
    with pytest.raises(HostError, match="checksum is wrong"):
        extractors.run_sweep(kernel="einsum", knobs={"m": 12, "n": 64}, counters="none")


@pytest.mark.parametrize(
    ("padded", "verdict"), [(20, "better"), (10.1, "the same"), (10.5, "unclear"), (5, "worse")]
)
def test_padding_is_judged_against_the_spread(padded, verdict):
    def point(pad, gflops):
        spread = Feature(value=gflops, low=0.9 * gflops, median=gflops, high=1.1 * gflops)
        features = {"gflops": spread, "copy_fraction": 0.1, "wasted_flop_fraction": 0.2}
        return Fingerprint(name=pad, params={"pad": pad}, features=features)

    (row,) = padding.table([point("none", 10), point("tile", padded)]).rows
    assert row[-1] == verdict


def test_the_space_opens_with_the_defaults_and_keeps_to_registers_and_caches():
    written = spaces.load(Path("einsum"), None, {"m": ["2048"], "threads": ["CORES"]})
    space = kernel_space.on_host(written, model_host(), "cpu")
    (default,) = expand("m=2048", "threads=4", isa=None)
    assert space.baseline().items() <= default.params.items()
    *_, lanes, registers = vectors.named(None)
    drawn = map(space.at, np.random.default_rng(0).random((2000, len(space.knobs))))
    allowed = [each for each in drawn if space.allows(each)]
    assert len(allowed) > 50
    for each in allowed:
        assert each["tile_rows"] * each["tile_columns"] / lanes < registers
        assert 4 * each["block_columns"] * each["block_depth"] <= 1 << 20


def test_tuning_is_set_against_the_defaults_and_replays(compiler):
    shape = ("--set", "m=60", "--set", "n=15", "--set", "k=200", "--set", "tile_rows=6,8")
    search = ("--maximize", "gflops", "--space", "einsum", "--evaluations", 10, "-o", "fit")
    fit = perfprint("tune", *search, *shape, "--threads", 1, "--json").json
    assert fit["params"]["threads"] == 1
    assert "other knobs" in perfprint("tune", *search, "--set", "m=61", "--resume").refusal()
    baseline, best = fit["baseline"], fit["features"]["gflops"]["value"]
    assert (baseline["params"]["pad"], baseline["params"]["block_depth"]) == ("none", 384)
    if fit["params"] != baseline["params"]:
        assert baseline["gain"] == pytest.approx(best / baseline["value"] - 1)
    assert not baseline["beaten"] or baseline["gain"] > 0.02
    replay = perfprint("replay", "fit", "--duration", "50ms", "--counters", "none", "--json").json
    assert fit["params"].items() <= replay["points"][0]["params"].items()


def test_two_hosts_are_compared_in_gflops_each_with_its_own_tiles():
    def measured(isa, gflops):
        (point,) = expand("m=100", isa=isa)
        features = {"gflops": gflops, "throughput_gbps": 1}
        return [
            Fingerprint(name=point.label, kernel="einsum", params=point.params, features=features)
        ]

    (change,) = changes.between(measured("avx2", 80), measured("avx512", 160))
    assert (change.feature, change.verdict) == ("gflops", "better")


def test_a_space_whose_fixed_knobs_rule_out_the_defaults_is_searched_as_written():
    Path("mix.yaml").write_text("kernel: mix\nknobs: {l2_share: [1], dram_share: [0, 0.5]}")
    space = kernel_space.on_host(spaces.load(Path("mix.yaml")), model_host(), "cpu")
    assert space.baseline() == {"l2_share": 1, "dram_share": 0.5}


@pytest.mark.parametrize(
    ("knob", "settings", "message"),
    [
        ("Tile_Rowz: [2, 4]", {}, 'own.yaml:4: einsum has no knob "tile_rowz"'),
        ("j: [3]", {}, "own.yaml:4: the spec has no axis j"),
        ("pad: [none, tile, 4x4]", {}, "own.yaml:4: pad: "),
        ("spec: ['mk,kn->mn', 'mk,kn->mz']", {}, "own.yaml:4: spec: "),
        ("pad: [tile]", {"pad": ["0x1x1"]}, "`knobs`: pad: "),
    ],
)
def test_a_bad_knob_is_named_where_it_was_written(knob, settings, message):
    Path("own.yaml").write_text(f"kernel: einsum\nknobs:\n  block_depth: [64, 128]\n  {knob}")
    with pytest.raises(InputError, match=f"^{message}"):
        kernel_space.on_host(spaces.load(Path("own.yaml"), None, settings), model_host(), "cpu")
