# Each knob reaches the service as the environment variable of its name.
knobs:
  BUFFER_MB: {type: integer, log: true, low: 2, high: 256, default: 64}
  READS: {type: integer, log: true, low: 1, high: 128, default: 16}
  STRIDE: {values: [8, 16, 32, 64, 128], default: 64}
  WRITES: {type: integer, low: 0, high: 32, default: 0}
constraints:
  - READS * STRIDE <= 16KiB
timeout: 60s
