description: What base pages cost beside huge ones, for a chase and a page-sized stride
sweeps:
  - kernel: [chase, stride]
    knobs:
      size: [{from: 256KiB, to: DRAM / 2, factor: 4}, DRAM]
      stride: 4160
      pages: [small, huge]
