description: DRAM throughput and arithmetic from one thread to every CPU
sweeps:
  - kernel: [read, triad, fma]
    knobs:
      threads: [{from: 1, to: CPUS}, CORES, CPUS]
