description: DRAM latency against bandwidth, as the other cores stream faster, for three mixes
sweeps:
  - kernel: loaded
    knobs:
      threads: CORES
      write_share: [0, 0.33, 1]
      work: [0, {from: 8, to: 512}]
