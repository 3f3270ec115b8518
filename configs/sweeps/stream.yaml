description: The four streaming kernels in DRAM, on one thread and on every core
sweeps:
  - kernel: [read, write, copy, triad]
    knobs: {threads: [1, CORES]}
