# What a sweep finds out about a host. A feature's name is a level (l1, l2, l3, dram), a precision
# (fp32, bf16) or a part of a GPU (shared, h2d, d2h, peer, launch), then one of these.
# features.yaml explains the fields.

capacity_bytes: &size
  description: The working set that a level really holds
  unit: bytes
  family: capacity
  tolerance: 0.05  # one memory channel of twelve is 8%
claimed_bytes: {<<: *size, description: The size that the system claims}
latency_ns:
  <<: *size
  description: Time for a dependent load
  unit: ns
  family: latency
  direction: lower
thread_gbps: &bandwidth
  <<: *size
  description: One thread's read bandwidth
  unit: GB/s
  family: bandwidth
  direction: higher
peak_gbps: {<<: *bandwidth, description: The most that a streaming kernel drew, family: peak_bandwidth}
peak_gflops: &arithmetic {<<: *bandwidth, description: Peak arithmetic, unit: GFLOP/s, family: peak_arithmetic}
matrix_peak_gflops: {<<: *arithmetic, description: Peak arithmetic in a matrix product}
ghz: {<<: *bandwidth, description: The clock of one busy core, unit: GHz, family: clock}  # clock_ghz
