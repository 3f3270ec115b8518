# Each kernel's knobs. The C side has no defaults: every value here is sent with every point.
#
# A knob takes its `words`, or a number of its `type` between `least` and `most`. Numbers may use
# L1, L2, L3, LLC (the cache that the point's threads have between them), DRAM (a size well past
# the LLC that fits in memory), FREE, CPUS and CORES. A `split` size is divided between threads.

common:
  size: {help: Total working set, type: size, default: DRAM, least: 64, split: true}
  threads: {help: "Threads, pinned to physical cores first", type: count, default: 1, least: 1}
  pages:
    help: "Transparent huge pages, base pages, or reserved pages of 2MiB or 1GiB"
    words: [huge, small, 2MiB, 1GiB]
    default: huge
  node: {help: NUMA node for the memory, type: count, words: [local], default: local}
  cpu_node: {help: NUMA node for the threads, type: count, words: [any], default: any}

kernels:
  stride:
    description: 8-byte reads a stride apart, as a plain walk or as DCPerf FeedSim's hashed calls
    knobs:
      stride: &stride
        {help: Bytes from one read to the next, type: size, default: 64, least: 8, multiple: 8}
      order:
        help: Whether a call carries on from the last, or starts at a newly hashed offset
        words: [walk, hashed]
        default: walk
      reads: {help: Reads a call, type: count, default: 16, least: 1, most: 1048576}
      work: {help: Dependent multiplications between calls, type: count, default: 0, most: 1e7}
      writes: {help: "Writes a call, to a second buffer", type: count, default: 0, most: 1048576}
      write_size: {help: Size of the second buffer, type: size, default: size, least: 64, split: true}
      write_stride: {<<: *stride, help: Bytes from one write to the next}
      nontemporal: {help: Whether the writes bypass the caches, type: flag, default: false}
      shared: {help: "Whether every thread reads the whole buffer", type: flag, default: false}
  read:
    description: Sums one array with vector loads
    arrays: 1
    knobs: &loads
      streams: {help: Parts of an array walked at once, words: [auto, 1, 2, 4, 8], default: auto}
      prefetch:
        help: Software prefetch distance in bytes; 0 for none
        type: size
        words: [auto]
        default: auto
        most: 1048576
  write:
    description: Fills one array with vector stores
    arrays: 1
    knobs: &stores
      <<: *loads
      nontemporal:
        {help: Whether the stores bypass the caches, type: flag, words: [auto], default: auto}
  copy: {description: "a[i] = b[i]", arrays: 2, knobs: *stores}
  triad: {description: "a[i] = b[i] + s * c[i], in doubles", arrays: 3, knobs: *stores}
  chase:
    description: Dependent loads around a ring that no prefetcher can follow
    dependent: true
    knobs:
      stride: {help: Bytes from one node to the next, type: size, default: 64, least: 64, multiple: 64}
  calibrate:
    description: Loops of known instruction, misprediction and code-line counts
    knobs:
      size: {help: "Unused: it touches no data", type: size, default: 64KiB, least: 64}
      what:
        help: 100 instructions, one random branch, or 8,192 lines of code, each iteration
        words: [instructions, branches, code]
        default: instructions
