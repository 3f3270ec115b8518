description: Latency and read throughput against size, four steps an octave
sweeps:
  - kernel: [chase, read]
    knobs:
      size: {from: 4KiB, to: DRAM, factor: 1.1892071}
