"""Small modules whose costs can be worked out by hand, and those that must be refused."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors.base.errors import InputError
from extractors.graph import ceilings, contractions, totals, work
from extractors.graph.program import Node, Tensor
from tests.features import modelled
from tests.support import perfprint, values, without_module

MESH = 'sdy.mesh @mesh = <["x"=2, "y"=4]>'


def module(arguments, *lines, extra=MESH):
    """It returns nothing, so each operation must also outlive having no use."""
    return "\n".join([extra, f"func.func @main({arguments}) {{", *lines, "return", "}"])


def tensor(*shape, kind="f32"):
    return f"tensor<{'x'.join([*map(str, shape), kind])}>"


def sharded(kind, dimensions):
    return f"%a: {kind} {{sdy.sharding = #sdy.sharding<@mesh, [{dimensions}]>}}"


def product(result, left, right, m, k, n, kind="f32"):
    kinds = f"({tensor(m, k, kind=kind)}, {tensor(k, n, kind=kind)}) -> {tensor(m, n, kind=kind)}"
    return (
        f"{result} = stablehlo.dot_general {left}, {right}, contracting_dims = [1] x [0] : {kinds}"
    )


def timed(costing):
    return [each for each in costing.costs if each.bound]


def test_uneven_shards_round_up(cost):
    whole = tensor(10, 7)
    text = module(sharded(whole, '{"y"}, {"x"}'), f"%0 = stablehlo.tanh %a : {whole}")
    source, tanh = cost(text).costs
    assert source.node.outputs[0].local_shape == tanh.node.outputs[0].local_shape == (3, 4)
    assert (tanh.work.flops, tanh.work.bytes) == (12, 2 * 48)


def test_operations_that_a_compiler_would_merge_or_fold_keep_their_shardings(cost):
    kind, lines = tensor(8, 8), ["%c = stablehlo.constant dense<1.0> : tensor<f32>"]
    for n in range(2):
        lines += [
            f"%b{n} = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> {kind}",
            f"%r{n} = stablehlo.reshape %a : ({kind}) -> {kind}",
            f"%t{n} = stablehlo.convert %r{n} : {kind}",
            f"%s{n} = stablehlo.add %t{n}, %b{n} : {kind}",
        ]
    nodes = cost(module(sharded(kind, '{"x"}, {"y"}'), *lines)).program.nodes
    assert [node.outputs[0].local_shape for node in nodes[2:]] == [(4, 2)] * 8


def test_given_shardings_are_kept_and_open_ones_are_completed(cost):
    whole, both = tensor(8, 8), '#sdy.sharding_per_value<[<@mesh, [{"x"}, {"y"}]>]>'
    costing = cost(
        module(
            sharded(whole, '{"x"}, {?}'),
            f"%0 = stablehlo.abs %a {{sdy.sharding = {both}}} : {whole}",
            f'%1 = sdy.sharding_constraint %0 <@mesh, [{{"y", "x"}}, {{}}]> : {whole}',
            f"%2 = stablehlo.negate %1 : {whole}",
        )
    )
    results = [node.outputs[0] for node in costing.program.nodes]
    assert [each.local_shape for each in results] == [(4, 2), (4, 2), (1, 8), (1, 8)]
    assert [each.sharding.inferred for each in results] == [True, False, False, True]


@pytest.mark.parametrize(
    ("elements", "bound", "gbps"),
    [(4096, "L1", 400), (1 << 17, "L2", 200), (3 << 17, "L3", 80), (1 << 24, "DRAM", 20)],
)
def test_a_stream_is_bound_by_the_level_that_holds_it(cost, elements, bound, gbps):
    kind = tensor(elements)
    (found,) = timed(cost(module(f"%a: {kind}", f"%0 = stablehlo.abs %a : {kind}", extra="")))
    assert (found.bound, found.seconds) == (bound, pytest.approx(8 * elements / gbps / 1e9))


@pytest.mark.parametrize(
    ("kind", "bound", "gflops"), [("f32", "FP32", 100), ("f64", "FP64", 50), ("bf16", "FP32", 100)]
)
def test_a_large_product_is_bound_by_arithmetic(cost, kind, bound, gflops):
    square = tensor(1024, 1024, kind=kind)
    costing = cost(module(f"%a: {square}", product("%0", "%a", "%a", 1024, 1024, 1024, kind)))
    (found,) = timed(costing)
    assert (found.bound, found.seconds) == (bound, pytest.approx(2 * 1024**3 / gflops / 1e9))
    assert bool(costing.warnings) == (kind == "bf16")


@pytest.mark.parametrize(("layers", "bound"), [(1, "L2"), (40, "DRAM")])
def test_small_weights_come_from_dram_when_there_are_many(cost, layers, bound):
    weights = "".join(f", %w{n}: {tensor(256, 256)}" for n in range(layers))
    lines = [product(f"%h{n + 1}", f"%h{n}", f"%w{n}", 1, 256, 256) for n in range(layers)]
    costing = cost(module(f"%h0: {tensor(1, 256)}{weights}", *lines))
    assert {each.bound for each in timed(costing)} == {bound}
    features = values(totals.fingerprint(costing).features)
    assert features["dram_gbps"] == pytest.approx(20 if bound == "DRAM" else 0)
    assert features["gflops"] == pytest.approx(2 / 4 * (20 if bound == "DRAM" else 200), rel=0.01)


@pytest.mark.parametrize(("sizes", "is_copied"), [((1, 256, 256), False), ((256, 1, 256), True)])
def test_a_layer_of_a_stack_is_read_where_it_lies(cost, sizes, is_copied):
    stack, layer = tensor(256, 256, 256), tensor(*sizes)
    bounds = ", ".join(f"0:{size}" for size in sizes)
    costing = cost(
        module(
            f"%h: {tensor(1, 256)}, %s: {stack}",
            f"%all = stablehlo.abs %s : {stack}",
            f"%0 = stablehlo.slice %s [{bounds}] : ({stack}) -> {layer}",
            f"%1 = stablehlo.reshape %0 : ({layer}) -> {tensor(256, 256)}",
            product("%2", "%h", "%1", 1, 256, 256),
        )
    )
    expected = {"slice": "DRAM", "dot_general": "L2"} if is_copied else {"dot_general": "DRAM"}
    assert {each.node.label: each.bound for each in timed(costing)[1:]} == expected


def test_a_slice_of_a_large_result_comes_from_dram(cost):
    stack, layer = tensor(65536, 256), tensor(256, 256)
    costing = cost(
        module(
            f"%h: {tensor(1, 256)}, %s: {stack}",
            f"%all = stablehlo.abs %s : {stack}",
            f"%0 = stablehlo.slice %all [0:256, 0:256] : ({stack}) -> {layer}",
            product("%1", "%h", "%0", 1, 256, 256),
        )
    )
    assert timed(costing)[-1].bound == "DRAM"


def test_shardings_on_a_callee_and_a_named_computation_reach_their_bodies(cost):
    kind, columns = tensor(8, 8), '{}, {"y"}'
    callee = f"""func.func private @f({sharded(kind, columns)}) -> {kind} {{
        %0 = stablehlo.abs %a : {kind}
        return %0 : {kind} }}"""
    rows = '[<@mesh, [{"x"}, {}]>]'
    costing = cost(
        module(
            f"%p: {kind}, %q: {kind}",
            f"%0 = call @f(%p) : ({kind}) -> {kind}",
            f'%1 = sdy.named_computation<"g">(%q) in_shardings={rows} (%b: {kind}) {{',
            f"%2 = stablehlo.tanh %b : {kind}",
            f"sdy.return %2 : {kind} }} : ({kind}) -> {kind}",
            extra=f"{MESH}\n{callee}",
        )
    )
    shapes = {each.node.namespace: each.node.outputs[0].local_shape for each in timed(costing)}
    assert shapes == {("f",): (8, 2), ("g",): (4, 8)}


def loop(test, first, end, step):
    state, weight, count = tensor(1, 256), tensor(256, 256), "tensor<i32>"
    carried = ", ".join([count, count, state, weight])
    return module(
        f"%h: {state}, %w: {weight}, %huge: {tensor(1 << 24)}",
        f"%other = stablehlo.abs %huge : {tensor(1 << 24)}",
        *(
            f"%{n} = stablehlo.constant dense<{v}> : {count}"
            for n, v in (("a", first), ("b", end), ("c", step))
        ),
        f"%r:4 = stablehlo.while(%i = %a, %e = %b, %s = %h, %k = %w) : {carried}",
        f"cond {{ %t = stablehlo.compare {test}, %i, %e : ({count}, {count}) -> tensor<i1>",
        "stablehlo.return %t : tensor<i1> } do {",
        product("%n", "%s", "%k", 1, 256, 256),
        f"%j = stablehlo.add %c, %i : {count}",
        f"stablehlo.return %j, %e, %n, %k : {carried} }}",
    )


@pytest.mark.parametrize(
    ("counter", "runs"),
    [
        (("LT", 0, 10, 1), 10),
        (("LE", -2, 10, 3), 5),
        (("LT", 5, 2, 1), 0),
        (("GT", 100, 0, -7), 15),
        (("NE", 0, 9, 1), 1),
    ],
)
def test_a_loop_multiplies_its_body_and_keeps_its_own_weights_cached(cost, counter, runs):
    (found,) = (each for each in cost(loop(*counter)).costs if each.work.einsum)
    assert found.runs == runs
    assert runs <= 1 or found.bound == "L2"


def test_an_unknown_operation_is_kept_and_not_costed(cost):
    kind = tensor(8)
    costing = cost(
        module(
            f"%a: {kind}",
            f'%0 = "vendor.magic"(%a) : ({kind}) -> {kind}',
            f"%1 = stablehlo.custom_call @flash(%0) : ({kind}) -> {kind}",
            f"%2 = stablehlo.abs %1 : {kind}",
        )
    )
    assert [bool(each.not_costed) for each in costing.costs] == [False, True, True, False]
    assert costing.warnings == [
        "Not costed, so left out of the totals: vendor.magic (1), flash (1)."
    ]
    assert "floor_seconds" not in totals.to_dict(costing)["operations"][1]


@given(st.data())
def test_a_simplified_einsum_is_the_same_product(data):
    roles = data.draw(st.lists(st.sampled_from("bmnk"), max_size=6))
    extents = [data.draw(st.integers(1, 3)) for _ in roles]
    axes = [[n for n, role in enumerate(roles) if role != other] for other in "nm"]
    left, right = (data.draw(st.permutations(own)) for own in axes)
    shared = {role: [n for n in left if roles[n] == role] for role in "bk"}
    output = [*shared["b"], *(n for n in left + right if roles[n] in "mn")]
    places = {r: [[own.index(n) for n in shared[r]] for own in (left, right)] for r in "bk"}
    a, b, c = (Tensor(tuple(extents[n] for n in own), "f32", 32) for own in (left, right, output))
    dot = Node(
        0, "dot", (), (), [], [c], attributes={"batching": places["b"], "contracting": places["k"]}
    )

    einsum = contractions.einsum_of(dot, a, b)
    x, y = (np.random.default_rng(0).normal(size=each.shape) for each in (a, b))
    shapes = [[dict(einsum.extents)[axis] for axis in own] for own in einsum.operands]
    simple = np.einsum(einsum.spec, x.reshape(shapes[0]), y.reshape(shapes[1]))
    assert np.allclose(simple.ravel(), np.einsum(x, left, y, right, output).ravel())


@given(st.tuples(*[st.tuples(st.integers(1, 7), st.integers(1, 4))] * 3), st.integers(-3, 5))
def test_convolution_taps_against_counting_them(sides, padding):
    (size, hole), (window, spread), (outputs, stride) = sides
    data = range(0, size * hole, hole)
    pairs = itertools.product(range(outputs), range(window))
    expected = sum(o * stride + tap * spread - padding in data for o, tap in pairs)
    assert work._taps(*sides, padding=padding) == expected


def doubling(depth):
    bodies = [f"call @f{n + 1}() : () -> ()\n" * 2 for n in range(depth)] + [""]
    callees = (f"func.func private @f{n}() {{ {each} return }}" for n, each in enumerate(bodies))
    return module("", "call @f0() : () -> ()", extra="\n".join(callees))


OLD = '%a: tensor<8xf32> {mhlo.sharding = "{devices=[8]<=[8]}"}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no function"),
        ("import jax\n", r"model.mlir:1: not a valid StableHLO module: .* Save it from jax.jit"),
        (module("%a: tensor<8xf32>", "%0 = stablehlo.abs %b : tensor<8xf32>"), "model.mlir:3: "),
        (
            module(sharded(tensor(8), '{"z"}')),
            'mlir:2: the mesh has no axis "z". Choose from: x, y',
        ),
        (module(OLD, extra=""), "GSPMD"),
        (module("", "call @main() : () -> ()"), "nest past the limit of 64"),
        (doubling(40), "past the limit of 200,000 operations"),
    ],
    ids=["empty", "python", "undefined", "axis", "gspmd", "recursive", "huge"],
)
def test_refusals(cost, text, message):
    with pytest.raises(InputError, match=message):
        cost(text)


def test_a_host_run_must_have_both_peaks():
    modelled.store_run(Path("reads"), modelled.CURVES)
    with pytest.raises(InputError, match=r"no peak for FP32 arithmetic\. Run the default sweep"):
        ceilings.of_run(Path("reads"))


def test_a_file_from_windows_reads_and_its_text_stays_text(jaxlib, host):
    line = '%0 = stablehlo.abs %a : tensor<8xf32> loc("jit(f)/\\1B[31m[bold]/abs")'
    Path("m.mlir").write_bytes(
        module("%a: tensor<8xf32>", line).replace("\n", "\r\n").encode("utf-16")
    )
    printed = perfprint("graph", "m.mlir", "--host", host)
    assert "abs \\x1b[31m[bold]" in printed.out


def test_nesting_that_overflows_the_parser_is_one_message(jaxlib, host):
    Path("deep.mlir").write_text("module {" * 200_000)
    assert "nested too deeply" in perfprint("graph", "deep.mlir", "--host", host).refusal(3)


def test_refusals_of_the_command(host):
    Path("m.mlir").write_text(module(""))
    command = ("graph", "m.mlir", "--host", host)
    assert "perfprint[graph]" in perfprint(*command, env=without_module("jaxlib")).refusal()
    assert "m.mlir is an input" in perfprint(*command, "-o", "m.mlir", "--force").refusal()
    assert "whole number" in perfprint(*command, "--extent", "x=0").refusal()


def test_a_complex_constant_loads(cost):
    kind = tensor(8, kind="complex<f32>")
    text = module(
        f"%a: {kind}",
        f"%i = stablehlo.constant dense<(0.0,1.0)> : {tensor(kind='complex<f32>')}",
        f"%0 = stablehlo.multiply %a, %a : {kind}",
    )
    assert cost(text).bytes == 3 * 8 * 8


def test_a_quantised_product_costs_what_its_integers_do(cost):
    left = tensor(8, 16, kind="!quant.uniform<u8:f32, 0.5:3>")
    right = tensor(16, 2, kind="!quant.uniform<i8<-127:127>:f32:1, {0.25, 0.5}>")
    sums = tensor(8, 2, kind="!quant.uniform<i32:f32, 0.125>")
    text = module(
        f"%a: {left}, %b: {right}",
        f"%0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] "
        f": ({left}, {right}) -> {sums}",
        f"%1 = stablehlo.uniform_dequantize %0 : ({sums}) -> {tensor(8, 2)}",
    )
    dot, back = timed(cost(text))
    assert (dot.work.flops, dot.work.reads, back.work.bytes) == (2 * 8 * 16 * 2, [128, 32], 128)
    with pytest.raises(InputError, match="legalize-quant-to-math"):
        cost(module(f"%a: {left}", f"%0 = stablehlo.tanh %a : {left}"))


@pytest.mark.parametrize(("rows", "experts_read"), [(64, 4), (2, 2)])
def test_a_mixture_of_experts_multiplies_each_row_once(cost, rows, experts_read):
    kinds = tensor(rows, 16), tensor(4, 16, 8), tensor(4, kind="i32")
    numbers = (
        "#chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], "
        "lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>"
    )
    text = module(
        "%a: {}, %w: {}, %g: {}".format(*kinds),
        f'%0 = "chlo.ragged_dot"(%a, %w, %g) <{{ragged_dot_dimension_numbers = {numbers}}}> '
        f": ({', '.join(kinds)}) -> {tensor(rows, 8)}",
        f"%v, %i = chlo.top_k(%a, k = 2) : {kinds[0]} -> "
        f"({tensor(rows, 2)}, {tensor(rows, 2, kind='i32')})",
    )
    dot, top = timed(cost(text))
    assert (dot.work.flops, dot.work.reads[1]) == (2 * rows * 16 * 8, experts_read * 16 * 8 * 4)
    assert top.work.bytes == 4 * rows * (16 + 2 + 2)


def test_a_weights_cast_and_transpose_fold_into_its_product_unless_it_is_also_used_whole(cost):
    stored, cast, turned = tensor(512, 256, kind="i8"), tensor(512, 256), tensor(256, 512)
    arguments = f"%x: {tensor(1, 256)}, %w: {stored}"
    lines = [
        f"%c = stablehlo.convert %w : ({stored}) -> {cast}",
        f"%t = stablehlo.transpose %c, dims = [1, 0] : ({cast}) -> {turned}",
        product("%0", "%x", "%t", 1, 256, 512),
    ]
    assert cost(module(arguments, *lines)).bytes == 512 * 256 + 4 * (256 + 512)
    also = f"%1 = stablehlo.tanh %t : {turned}"
    assert len(timed(cost(module(arguments, *lines, also)))) == 4


def test_a_product_meets_the_ceiling_of_its_own_type():
    peaks = dict.fromkeys(("FP32", "FP64", "BF16", "FP16", "TF32", "FP64 matrix"), 1.0)
    gpu = ceilings.Ceilings(None, [], peaks, 1)
    kinds = ("bf16", "f16", "f32", "f64", "f8E4M3FN")
    found = [gpu.arithmetic(kind, is_product=True) for kind in kinds]
    assert found == ["BF16", "FP16", "TF32", "FP64 matrix", "FP32"]
    assert [gpu.arithmetic(kind) for kind in kinds] == ["FP32", "FP32", "FP32", "FP64", "FP32"]
    assert gpu.arithmetic("f32", is_product=True, is_exact=True) == "FP32"
