description: Any AMD CPU since Zen. The generic cache events count the L2 there
inherits: generic
vendor: amd
match: [{family: 0x17-0xff}]
counters: 6
events:
  cache-misses: cache-misses
