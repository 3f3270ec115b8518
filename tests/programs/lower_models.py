"""Lowers small models for a 2x4 mesh into a folder, beside what JAX and XLA say of each."""

import json
import math
import os
import re
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))


def array(shape, *axes, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(MESH, P(*axes)))


def constrained(value, *axes):
    return lax.with_sharding_constraint(value, NamedSharding(MESH, P(*axes)))


def step(found, name, function, *operands):
    """Its last operation gets the name as a scope, and JAX is asked for its shard shape."""
    with jax.named_scope(name):
        found[name] = function(*operands)
    return found[name]


def mlp(x, up, down):
    found = {}
    hidden = step(found, "gelu", lambda h: jax.nn.gelu(h, False), step(found, "up", jnp.dot, x, up))
    return constrained(step(found, "down", jnp.dot, hidden, down), "data"), found


def attention(x, wq, wk, wv, wo):
    found = {}

    def product(name, spec, *operands):
        return step(found, name, lambda *each: jnp.einsum(spec, *each), *operands)

    x = step(found, "norm", lambda v: v * lax.rsqrt(jnp.square(v).mean(-1, keepdims=True)), x)
    q, k, v = (product(n, "bsd,dhe->bshe", x, w) for n, w in zip("qkv", (wq, wk, wv), strict=True))
    weights = step(found, "softmax", jax.nn.softmax, product("scores", "bshe,bthe->bhst", q, k))
    mixed = product("mixed", "bhst,bthe->bshe", weights, v)
    return product("out", "bshe,hed->bsd", mixed, wo), found


def training(x, up, down):
    return jax.grad(lambda *w: jnp.tanh(jnp.tanh(x @ w[0]) @ w[1]).sum(), (0, 1))(up, down), {}


def scanned_training(x, layers):
    def loss(stack):
        return lax.scan(lambda carry, w: (jnp.tanh(carry @ w), None), x, stack)[0].sum()

    return jax.grad(loss)(layers), {}


def depthwise(x, w):
    dimensions = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (1, 1), "VALID", None, None, dimensions, 16), {}


def cache_writes(cache, rows, new):
    added = cache.at[rows].add(new)
    return lax.dynamic_update_slice(added, new, (0, 0)), {}


def scattered(x, w):
    return constrained(x @ w, "data", "model"), {}


def summed_alone(x, w):
    return constrained(x @ w, "data"), {}


def convolution(x, w):
    dimensions = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (2, 1), ((1, 2), (3, 0)), (3, 1), (1, 2), dimensions), {}


def regions(x, layers, flag):
    def layer(carry, w):
        return jax.nn.relu(carry @ w), None

    def manual(block):
        return lax.psum(block @ block.T, "model")

    y, _ = lax.scan(layer, x, layers)
    both = jax.nn.relu(y), jax.nn.relu(y.T)  # one function, with another sharding at each call
    z = jax.shard_map(manual, mesh=MESH, in_specs=P("data", "model"), out_specs=P("data"))(y)
    z = lax.cond(flag, lambda a: a, lambda a: jnp.exp(a) * a, z)
    return (lax.while_loop(lambda a: a[0, 0] < 9, jnp.sin, z), jnp.sort(y), both), {}


def partly_manual(x, w):
    mapped = jax.shard_map(
        jnp.dot, mesh=MESH, in_specs=(P("data"), P()), out_specs=P("data"), axis_names={"data"}
    )
    return mapped(x, w), {}


def split_axis(x):
    found = {}
    return step(found, "fold", lambda v: jnp.exp(v.reshape(2, 6, 8)), x), found


def composite(x, w):
    return jnp.exp(lax.composite(lambda a, b: a @ b, "model.project")(x, w)), {}


HEADS = array((64, 8, 16), None, "model")
WEIGHTS = array((64, 256), None, "model"), array((256, 64), "model")
MODELS = {
    mlp: (array((32, 64), "data"), *WEIGHTS),
    attention: (array((4, 24, 64), "data"), HEADS, HEADS, HEADS, array((8, 16, 64), "model")),
    training: (
        array((32, 64), "data"),
        array((64, 256), "data", "model"),
        array((256, 64), "model", "data"),
    ),
    scanned_training: (array((64, 32), ("data", "model")), array((3, 32, 32))),
    depthwise: (
        array((2, 9, 9, 16), "data", None, None, "model"),
        array((3, 3, 1, 16), None, None, None, "model"),
    ),
    cache_writes: (array((100, 64), None, "model"), array((10,), dtype=jnp.int32), array((10, 64))),
    scattered: (array((32, 64), "data", "model"), array((64, 128), "model")),
    summed_alone: (array((32, 64), "data", "model"), array((64, 128))),
    convolution: (array((4, 9, 11, 8), "data"), array((3, 4, 8, 16), None, None, None, "model")),
    regions: (
        array((64, 64), "data"),
        array((3, 64, 64), None, None, "model"),
        array((), dtype=bool),
    ),
    partly_manual: (array((32, 64), "data"), WEIGHTS[0]),
    split_axis: (array((12, 8), "model"),),
    composite: (array((32, 64), "data"), WEIGHTS[0]),
}


def partitioned_products(compiled):
    """The FLOPs of each dot in the program that XLA gives to one device."""
    text = compiled.as_text()
    shapes = {
        name: [*map(int, filter(None, dims.split(",")))]
        for name, dims in re.findall(r"%(\S+) = \w+\[([\d,]*)\]", text)
    }
    dots = re.findall(r"%(\S+) = \S+ dot\(%([^,]+),.*?lhs_contracting_dims=\{([\d,]*)\}", text)
    return sorted(
        2 * math.prod(shapes[name]) * math.prod(shapes[left][int(n)] for n in summed.split(","))
        for name, left, summed in dots
    )


def main(folder):
    expected = {}
    for model, arguments in MODELS.items():
        name, lowered = model.__name__, jax.jit(model).lower(*arguments)
        compiled = lowered.compile()
        shardings, results = compiled.output_shardings[1], lowered.out_info[1]
        expected[name] = {
            "inputs": [each.sharding.shard_shape(each.shape) for each in arguments],
            "steps": {key: shardings[key].shard_shape(results[key].shape) for key in results},
            "products": partitioned_products(compiled),
            "flops": lowered.cost_analysis().get("flops", 0),
        }
        # Only the model's own result is returned here, so the steps' shardings must be inferred.
        alone = jax.jit(lambda *each, model=model: model(*each)[0]).lower(*arguments)
        (folder / f"{name}.mlir").write_text(alone.as_text(debug_info=True))
        (folder / f"{name}-plain.mlir").write_text(alone.as_text())
    (folder / "expected.json").write_text(json.dumps(expected))

    (batch,) = jax.export.symbolic_shape("2*batch,")
    dynamic = (array((batch, 64), "data"), *WEIGHTS)
    first = jax.jit(lambda *each: mlp(*each)[0])
    (folder / "dynamic.mlir").write_text(first.lower(*dynamic).as_text())
    (folder / "exported.mlir").write_text(jax.export.export(first)(*dynamic).mlir_module())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
