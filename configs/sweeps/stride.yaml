description: Every stride from 8 bytes to 16 KiB, at sizes from L1 to DRAM
sweeps:
  - kernel: stride
    knobs:
      size: [{from: 16KiB, to: DRAM / 2, factor: 4}, DRAM]
      stride: {from: 8, to: 16KiB}
    where: [stride * 4 <= size]
