description: Random probes of a table
reuse: random
knobs:
  size: {help: The table, values: 256KiB..128MiB:x8}
