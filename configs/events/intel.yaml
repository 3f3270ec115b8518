description: Any Intel CPU. Architectural events only
inherits: generic
vendor: intel
match: [{}]
fixed: [cycles, instructions]
events:
  # Demand and L2 prefetch requests, but not prefetches into L3: 64 x misses is not DRAM traffic.
  longest_lat_cache.reference: event=0x2e,umask=0x4f
  longest_lat_cache.miss: event=0x2e,umask=0x41
