description: Any Intel CPU. Architectural events, and what the kernel offers by name
inherits: generic
vendor: intel
match: [{}]
fixed:
  [cycles, instructions, slots, topdown-retiring, topdown-bad-spec, topdown-fe-bound, topdown-be-bound]
leaders:
  {topdown-retiring: slots, topdown-bad-spec: slots, topdown-fe-bound: slots, topdown-be-bound: slots}
may_be_zero: [int_misc.uop_dropping, topdown-bad-spec, topdown-fe-bound]
events:
  # Demand and L2 prefetch requests, but not prefetches into L3: 64 x misses is not DRAM traffic.
  longest_lat_cache.reference: event=0x2e,umask=0x4f
  longest_lat_cache.miss: event=0x2e,umask=0x41
  # The kernel's aliases, since the codes differ by generation. Guests have none of them.
  slots: slots
  topdown-retiring: topdown-retiring
  topdown-bad-spec: topdown-bad-spec
  topdown-fe-bound: topdown-fe-bound
  topdown-be-bound: topdown-be-bound
  cas_count_read: uncore_imc/cas_count_read/
  cas_count_write: uncore_imc/cas_count_write/
  cas_count_read_sch0: uncore_imc/cas_count_read_sch0/
  cas_count_read_sch1: uncore_imc/cas_count_read_sch1/
  cas_count_write_sch0: uncore_imc/cas_count_write_sch0/
  cas_count_write_sch1: uncore_imc/cas_count_write_sch1/
