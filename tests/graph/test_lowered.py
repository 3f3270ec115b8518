"""Models that JAX lowers for a 2x4 mesh, against JAX's shard shapes and XLA's partitioning."""

import json
import re
from pathlib import Path

import pytest

import extractors
from extractors.base.errors import InputError
from extractors.graph import explorer
from extractors.graph.program import INPUT
from tests.support import needs_cpus, perfprint

DEVICES = 8


def products(costing):
    return [each for each in costing.costs if each.work.einsum]


def named(costing, operation):
    return [each for each in costing.costs if each.node.label == operation and not each.is_inner]


@pytest.mark.parametrize("model", ["mlp", "attention"])
def test_local_shapes_are_jaxs_own(lowered, cost, model):
    folder, expected = lowered
    nodes = cost(folder / f"{model}.mlir").program.nodes
    inputs = [node.outputs[0] for node in nodes if node.operation == INPUT]
    assert [list(each.local_shape) for each in inputs] == expected[model]["inputs"]
    assert not any(each.sharding.inferred for each in inputs)
    assert len(expected[model]["steps"]) >= 3
    for step, shape in expected[model]["steps"].items():
        (result,) = [node for node in nodes if step in node.namespace][-1].outputs
        assert list(result.local_shape) == shape, step
        assert result.sharding.inferred


@pytest.mark.parametrize("text", ["{}.mlir", "{}-plain.mlir"])
def test_matmul_flops_are_the_analytic_count(lowered, cost, text):
    def flops(model):
        return sum(each.work.flops for each in products(cost(lowered[0] / text.format(model))))

    assert flops("mlp") == 2 * (2 * 32 * 64 * 256) // DEVICES
    tokens, length, width, heads = 4 * 24, 24, 64, 8 * 16
    projections, mixing = 4 * 2 * tokens * width * heads, 2 * 2 * tokens * length * heads
    assert flops("attention") == (projections + mixing) // DEVICES


@pytest.mark.parametrize(
    "model",
    [
        "mlp",
        "attention",
        "training",
        "scanned_training",
        "scattered",
        "summed_alone",
        "regions",
        "partly_manual",
        "composite",
    ],
)
def test_each_product_is_the_one_that_xla_gives_a_device(lowered, cost, model):
    folder, expected = lowered
    found = sorted(each.work.flops for each in products(cost(folder / f"{model}.mlir")))
    assert found == expected[model]["products"] != []


def test_a_dilated_convolution_counts_as_xla_counts_it(lowered, cost):
    folder, expected = lowered
    assert cost(folder / "convolution.mlir").flops == expected["convolution"]["flops"] / DEVICES


def test_a_depthwise_convolution_reads_only_its_own_channels(lowered, cost):
    (found,) = named(cost(lowered[0] / "depthwise.mlir"), "convolution")
    assert (found.work.flops, found.work.bytes) == (2 * 49 * 9 * 4, 4 * 4 * (81 + 9 + 49))


def test_a_whole_update_costs_only_what_lands_on_the_device(lowered, cost):
    costing = cost(lowered[0] / "cache_writes.mlir")
    (added,), (written,) = named(costing, "scatter"), named(costing, "dynamic_update_slice")
    assert (added.work.flops, added.work.writes, written.work.writes) == (160, 640, 640)


def test_a_reshape_splits_a_mesh_axis(lowered, cost):
    (result,) = named(cost(lowered[0] / "split_axis.mlir"), "exponential")[0].node.outputs
    assert str(result.sharding) == "[{model:(1)2}, {model:(2)2}, {}]"
    assert result.local_shape == (1, 3, 8)


def test_loops_branches_calls_and_manual_regions(lowered, cost):
    costing = cost(lowered[0] / "regions.mlir")
    scanned, manual = products(costing)
    assert (scanned.runs, scanned.node.namespace[:2]) == (3, ("while", "body"))
    assert (manual.runs, str(manual.work.einsum)) == (1, "mk,kn->mn m=32 n=32 k=16")
    relus = [each.node.outputs[0].local_shape for each in named(costing, "maximum")]
    assert relus == [(32, 16), (32, 16), (16, 32)]
    assert [each.runs for each in named(costing, "exponential") + named(costing, "sine")] == [1, 1]
    assert {c.node.label: c.not_costed for c in costing.costs if c.not_costed} == {
        "all_reduce": "it is communication",
        "sort": "there is no model of it",
    }
    assert "Loops with no fixed count (1)" in " ".join(costing.warnings)


@pytest.mark.parametrize("module", ["dynamic.mlir", "exported.mlir"])
def test_a_dynamic_extent_comes_from_the_flag(lowered, cost, module):
    path = lowered[0] / module
    found = products(cost(path, every=48))
    assert [str(each.work.einsum) for each in found] == ["mk,kn->mn m=24 n=64 k=64"] * 2
    assert module == "dynamic.mlir" or found[0].node.namespace == ("up",)
    with pytest.raises(InputError, match=r"dynamic extents: arg[01]\.0\. .* extents=64"):
        cost(path)
    with pytest.raises(InputError, match="do not fit together"):
        cost(path, every=47)
    with pytest.raises(InputError, match='no dynamic extent "rows"'):
        cost(path, rows=48)


def test_every_edge_resolves_and_joins_the_inputs_to_the_outputs(lowered, cost):
    folder, expected = lowered
    for model in expected:
        costing = cost(folder / f"{model}.mlir")
        (graph,) = explorer.graph(costing)["graphs"]
        outputs = {n["id"]: {each["id"] for each in n["outputsMetadata"]} for n in graph["nodes"]}
        assert len(outputs) == len(graph["nodes"])
        reached = {node["id"] for node in graph["nodes"] if node["namespace"] == "outputs"}
        sources = {}
        for node in graph["nodes"]:
            for edge in node["incomingEdges"]:
                assert edge["sourceNodeOutputId"] in outputs[edge["sourceNodeId"]]
            sources[node["id"]] = {edge["sourceNodeId"] for edge in node["incomingEdges"]}
        while more := set().union(*(sources[each] for each in reached)) - reached:
            reached |= more
        wanted = [c.node for c in costing.costs if c.work.einsum or c.node.operation == INPUT]
        assert {str(node.id) for node in wanted} <= reached
        assert explorer.node_data(costing)[graph["id"]]["results"].keys() <= outputs.keys()


def test_the_command_writes_files_that_match_reads(lowered, host):
    arguments = ("graph", lowered[0] / "mlp.mlir", "--host", host, "-o", "mlp.json")
    printed = perfprint(*arguments, "--fingerprint", "mlp.yaml")
    assert re.search(r"dot_general x2 .* f32\[16,64\]~ +262k +48KiB +FP32 +2\.62us", printed.out)
    assert "no fusion and no communication" in " ".join(printed.out.split())

    (graph,) = json.loads(Path("mlp.json").read_text())["graphs"]
    up = next(node for node in graph["nodes"] if node["namespace"] == "up")
    about = {each["key"]: each["value"] for each in up["attrs"]}
    assert about["mesh"] == "mesh: data=2, model=4"
    assert about["sharding"] == "[{data}, {model}] (inferred)"
    times = json.loads(Path("mlp.time.json").read_text())[graph["id"]]["results"]
    assert times[up["id"]]["value"] == pytest.approx(131072 / 100e3)

    (saved,) = extractors.load("mlp.yaml")
    assert {each.source for each in saved.features.values()} == {"estimated"}
    assert (
        perfprint("match", "mlp.yaml", "--against", "mlp.yaml", "--json").json["matches"][0][
            "distance"
        ]
        == 0
    )
    assert "already exists" in perfprint(*arguments).refusal()
    assert "Run it there" in perfprint(*arguments[:4], "--measure").refusal()


def test_measure_runs_each_distinct_product_once(lowered, compiler):
    needs_cpus(2)
    knobs = {"threads": 2}
    extractors.run_sweep(kernel="read,fma", knobs=knobs, counters="none", output="host")
    found = perfprint(
        "graph", lowered[0] / "attention.mlir", "--host", "host", "--measure", "--json"
    ).json
    dots = [each for each in found["operations"] if "einsum" in each]
    points = extractors.load_run(found["files"]["run"]).points
    assert (len(dots), sum(each.params["pad"] == "none" for each in points)) == (6, 4)
    for dot in dots:
        wanted = {"spec": dot["einsum"]["spec"], "threads": 2, **dot["einsum"]["extents"]}
        best = max(p.features["gflops"].value for p in points if wanted.items() <= p.params.items())
        assert dot["measured_seconds"] == pytest.approx(dot["flops"] / best / 1e9)
