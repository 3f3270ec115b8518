# Tiles, blocks and padding for one shape, which --set gives. The search opens with the defaults.
kernel: einsum
knobs:
  tile_rows: [2, 3, 4, 5, 6, 8, 10, 12, 14]
  tile_columns: [4, 8, 12, 16, 20, 24, 32, 48, 64, 80, 96]
  block_depth: {type: log, low: 64, high: 2048}
  block_columns: {type: log, low: 32, high: 4096}
  block_rows: {type: log, low: 96, high: 8192}
  pad: [none, tile]
constraints:
  - tile_columns % LANES == 0
  # The sums, one row of the columns' panel, and one broadcast.
  - (tile_rows + 1) * tile_columns / LANES + 1 <= REGISTERS
  # Two pipes of four cycles need eight independent sums.
  - tile_rows * tile_columns / LANES >= 8
  - 4 * tile_rows * block_depth <= L1 / threads
  - 4 * block_columns * block_depth <= L2 / threads
  - 4 * block_rows * block_depth <= max(LLC / threads, 4MiB)
