"""A device's FLOPs for randomly sharded matrix products, against those of XLA's partitioner."""

import argparse
import math
import os
import random
import re
from collections import Counter
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks import common
from extractors.graph.mlir.module import load
from extractors.graph.work import Counting

_BOTH = ("data", "model")
_LAYOUTS: list[tuple[Any, Any]] = [
    *((None, None), _BOTH, _BOTH[::-1]),
    *(pair for axes in (*_BOTH, _BOTH) for pair in ((axes, None), (None, axes))),
]


def lowered(rng: random.Random, is_constrained: bool) -> Any:
    mesh = Mesh(np.array(jax.devices("cpu")).reshape(2, 4), _BOTH)
    left, right, out = (NamedSharding(mesh, PartitionSpec(*rng.choice(_LAYOUTS))) for _ in range(3))
    m, n, k = (rng.choice([32, 128, 512]) for _ in range(3))

    def product(x: Any, w: Any) -> Any:
        return jax.lax.with_sharding_constraint(x @ w, out) if is_constrained else x @ w

    return jax.jit(product).lower(
        jax.ShapeDtypeStruct((m, k), np.float32, sharding=left),
        jax.ShapeDtypeStruct((k, n), np.float32, sharding=right),
    )


def theirs(compiled_text: str) -> int:
    shapes = dict(re.findall(r"%(\S+) = \w+\[([\d,]*)\]", compiled_text))
    ((name, left, summed),) = re.findall(
        r"%(\S+) = \S+ dot\(%([^,]+),.*?lhs_contracting_dims=\{(\d)\}", compiled_text
    )
    return 2 * math.prod(map(int, [*shapes[name].split(","), shapes[left].split(",")[int(summed)]]))


def ours(module_text: str) -> int:
    program = load(module_text, "product", {})
    return sum(Counting(program).work(node).flops for node in program.nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, signs = random.Random(options.seed), Counter[int]()
    for number in range(options.products):
        module = lowered(rng, is_constrained=bool(number % 2))
        signs[np.sign(ours(module.as_text()) - theirs(module.compile().as_text()))] += 1
    common.start_table("Equal", "Fewer", "More")
    common.row(signs[0], signs[-1], signs[1])


if __name__ == "__main__":
    main()
