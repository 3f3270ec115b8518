description: Latency and one thread's bandwidth from every NUMA node to every other
sweeps:
  - kernel: [chase, read]
    knobs: {cpu_node: each, node: each}
