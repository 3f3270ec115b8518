description: DCPerf FeedSim's memory lever, at its own 64 MB and past this host's LLC
sweeps:
  - kernel: stride
    knobs:
      order: hashed
      size: [64MiB, DRAM]
      reads: [4, 16, 64]
      work: [0, 400]
      writes: [0, 8]
      nontemporal: [no, yes]
    where: [writes > 0 or not nontemporal]
