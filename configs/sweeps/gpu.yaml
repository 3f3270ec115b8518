description: The default with --device. The L2 knee, the streams, strides and the arithmetic peak
device: gpu
sweeps:
  - kernel: [chase, read]
    knobs:
      size: [{from: L2 / 16, to: 2 * L2, factor: 1.4142136}, DRAM]
    where: [size <= DRAM]
  - kernel: [write, copy, triad, memcpy, fma]
  - kernel: stride
    knobs:
      size: [L2 / 4, DRAM]
      stride: [16, 32, 64, 128, 256, 1KiB, 4KiB]
