"""The generated C, under the address sanitizer, against numpy.einsum in double precision."""

import itertools
import math
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extractors.base import paths
from extractors.kernels import vectors
from extractors.kernels.einsum.plan import EinsumPlan, Tiling
from extractors.kernels.einsum.source import generate
from extractors.kernels.einsum.spec import parse_spec
from extractors.kernels.model import Code
from extractors.sources.harness import build
from tests.support import ROOT, needs

LANES = vectors.named(None).lanes
TILES = {
    "mk,nk->mn": (6, 2),
    "mk,kn->mn": (4, 3),
    "km,nk->nm": (3, 1),  # the first operand has the columns
    "bmk,bnk->bmn": (6, 2),
    "qhd,khd->qkh": (2, 1),  # a batch axis is innermost, so the output is scattered
    "sbhd,fdh->bsf": (5, 1),  # groups of two axes, in another order in each operand
    "mk,k->m": (1, 2),
    "ij,kl->li": (2, 1),  # axes that only one operand sums over
    "ab,ab->": (1, 1),
    ",k->k": (1, 1),
}
CODES = {spec: Tiling(parse_spec(spec), rows, LANES * wide) for spec, (rows, wide) in TILES.items()}


@pytest.fixture(scope="module")
def driver():
    needs("gcc")
    isa = vectors.supported()[0]
    flags = [*build.FLAGS, *isa.flags, "-O1", "-fsanitize=address"]
    command = ["gcc", *flags, f"-I{paths.MICROBENCH / 'harness'}"]
    sources = [
        *(build.written_out(Code("", (("einsum.c", generate(each)),))) for each in CODES.values()),
        *paths.MICROBENCH.glob("einsum/*.c"),
        paths.MICROBENCH / "harness/protocol.c",
        ROOT / "tests/programs/einsum_driver.c",
    ]
    built = build.compile_program(isa.name, dict.fromkeys(sources, command), command, [], "")
    with subprocess.Popen(built.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process
    assert process.returncode == 0


def check(driver, spec, extents, pad, seed, threads=1, blocks=(2052, 170, 384)):
    code = CODES[spec]
    params = {"spec": spec, "pad": pad, "threads": threads, **extents}
    params |= {"tile_rows": code.tile_rows, "tile_columns": code.tile_columns}
    params |= dict(zip(("block_rows", "block_columns", "block_depth"), blocks, strict=True))
    rng = np.random.default_rng(seed)
    inputs = [rng.normal(size=[extents[a] for a in axes]) for axes in code.spec.operands[:2]]
    inputs = [np.asarray(each, np.float32) for each in inputs]

    request = " ".join(f"{key}={value}" for key, value in EinsumPlan(params).arguments().items())
    driver.stdin.write(b"".join([f"run {request}\n".encode(), *(x.tobytes() for x in inputs)]))
    driver.stdin.flush()
    exact = np.einsum(spec, *(each.astype(float) for each in inputs))
    found = np.frombuffer(driver.stdout.read(4 * exact.size), np.float32).reshape(exact.shape)

    # The classical bound for a sum of so many products, in whatever order.
    terms = math.prod(extents[axis] for axis in code.spec.groups.depth)
    bound = (terms + 1) * 2**-24 * np.einsum(spec, *(np.abs(x).astype(float) for x in inputs))
    assert (np.abs(found - exact) <= bound).all(), params


@pytest.mark.parametrize("spec", CODES)
def test_extents_around_each_multiple_padded_or_not(driver, spec):
    code = CODES[spec]
    multiples = dict.fromkeys(code.spec.axes, 4)
    multiples |= dict.fromkeys(code.spec.groups.rows[-1:], max(3, code.tile_rows))
    multiples |= dict.fromkeys(code.spec.groups.columns[-1:], code.tile_columns)
    around = [(1, p - 1, p, p + 1) for p in multiples.values()]
    for seed, extents in enumerate(itertools.product(*around)):
        for pad in ("none", "x".join(map(str, multiples.values()))):
            check(driver, spec, dict(zip(multiples, extents, strict=True)), pad, seed)


@pytest.mark.parametrize("spec", ["mk,nk->mn", "mk,kn->mn"])
@pytest.mark.parametrize("rows", [1, 8, 9])
def test_long_operands_on_either_side_of_the_streaming_loops(driver, spec, rows):
    check(driver, spec, {"m": rows, "n": 1101, "k": 1027}, "none", 0, threads=2)


@settings(max_examples=400)
@given(st.data())
def test_any_extents_pads_blocks_and_threads(driver, data):
    spec = data.draw(st.sampled_from(list(CODES)))
    axes = CODES[spec].spec.axes
    extents = {axis: data.draw(st.integers(1, 70 if len(axes) < 4 else 13)) for axis in axes}
    multiples = st.lists(st.sampled_from("11347"), min_size=len(axes), max_size=len(axes))
    pad = data.draw(st.sampled_from(["none", "tile"]) | multiples.map("x".join))
    blocks = data.draw(st.tuples(*[st.integers(1, 40)] * 3))
    check(
        driver,
        spec,
        extents,
        pad,
        data.draw(st.integers(0, 9)),
        data.draw(st.integers(1, 12)),
        blocks,
    )
