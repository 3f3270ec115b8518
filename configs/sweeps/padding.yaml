description: Where padding an einsum's dynamic extent beats remainder loops
sweeps:
  # n runs along the vectors. Remainders cost most when it is small, and copies when m and k are.
  - kernel: einsum
    knobs:
      spec: "mk,nk->mn"
      m: 120
      k: 256
      n: [1, LANES - 1, 2 * LANES - 1, 4 * LANES, 4 * LANES + 1, 5 * LANES - 1, 16 * LANES + 1,
          17 * LANES - 1, 64 * LANES + 1, 65 * LANES - 1]
      pad: [none, tile]
