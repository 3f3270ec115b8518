description: Intel Sierra Forest. Its cores have no event for all L1D misses
inherits: intel
aliases: [srf, sierraforest]
match: [{family: 6, models: 0xaf}]
counters: 8
events:
  icache.misses: event=0x80,umask=0x02
  dtlb_load_misses.walk_completed: event=0x08,umask=0x0e
  itlb_misses.walk_completed: event=0x85,umask=0x0e
  br_misp_retired.all_branches: event=0xc5
  topdown_fe_bound.all_p: event=0x71
  topdown_retiring.all_p: event=0x72
  topdown_bad_speculation.all_p: event=0x73
  topdown_be_bound.all_p: event=0x74
  unc_m_cas_count_sch0.rd: uncore_imc/event=0x05,umask=0xcf/
  unc_m_cas_count_sch1.rd: uncore_imc/event=0x06,umask=0xcf/
  unc_m_cas_count_sch0.wr: uncore_imc/event=0x05,umask=0xf0/
  unc_m_cas_count_sch1.wr: uncore_imc/event=0x06,umask=0xf0/
  slots: ~
  topdown-*: ~
  cas_count_*: ~
quantities:
  l2_misses: longest_lat_cache_reference
  issue_slots: 6 * cycles
  frontend_slots: topdown_fe_bound_all_p
  backend_slots: topdown_be_bound_all_p
  retiring_slots: topdown_retiring_all_p
  bad_speculation_slots: topdown_bad_speculation_all_p
