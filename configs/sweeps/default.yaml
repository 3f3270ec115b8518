description: The memory hierarchy, the stride sweep, and FeedSim's memory lever
sweeps:
  - kernel: chase
    knobs:
      size: [{from: 8KiB, to: "min(LLC, DRAM)", factor: 1.4142136}, DRAM / 2, DRAM]
  - kernel: read
    knobs:
      size: [{from: 8KiB, to: DRAM / 2}, DRAM]
  - kernel: read
    knobs: {threads: CORES, size: [L1 / 2, L2 / 2, 2.5 * L2, DRAM]}
  - kernel: [write, copy, triad]
    knobs: {threads: CORES}
  - kernel: stride
    knobs:
      size: [L1 / 2, L2 / 2, 2 * L2, DRAM]
      stride: [8, 32, 64, 128, 256, 1KiB, 4KiB]
  - kernel: stride
    knobs: {order: hashed, work: [0, 100, 400, 1600]}
  - kernel: stride
    knobs: {order: hashed, work: [100, 1600], writes: 8, write_size: DRAM, nontemporal: [no, yes]}
  - kernel: fma
    knobs: {threads: CORES, precision: [fp32, fp64]}
