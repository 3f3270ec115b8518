description: The default with --device. The caches, the streams, strides, arithmetic and links
device: gpu
sweeps:
  - kernel: [chase, read]
    knobs:
      size: [{from: L2 / 16, to: 2 * LLC, factor: 1.4142136}, DRAM]
    where: [size <= DRAM]
  - kernel: [write, copy, triad, memcpy, launch]
  - kernel: stride
    knobs:
      size: [L2 / 4, DRAM]
      stride: [16, 32, 64, 128, 256, 1KiB, 4KiB]
  - {kernel: fma, knobs: {precision: [fp32, fp64]}}
  - {kernel: near, knobs: {memory: [l1, shared]}}
  # What may fail for reasons outside the device comes last.
  - {kernel: transfer, knobs: {to: [device, host, peer]}}
  - {kernel: gemm, knobs: {precision: [bf16, fp16, tf32, fp64, fp8]}}
