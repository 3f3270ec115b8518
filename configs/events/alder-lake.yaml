description: Intel Alder Lake, Raptor Lake and Meteor Lake. E-cores have no L1D or L2 miss event
inherits: sapphire-rapids
aliases: [adl, alderlake, rpl, raptorlake, raptor-lake, mtl, meteorlake, meteor-lake]
match: [{family: 6, models: [0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5]}]
hybrid: true
# The E-cores' number, and there the top-down events take ordinary counters.
counters: 6
fixed: [cycles, instructions, slots]
restricted:
  - l1d.replacement
  - icache.misses
  - l2_lines_in.all
  - dtlb_load_misses.walk_completed
  - itlb_misses.walk_completed
events:
  l1d.replacement: cpu_core/event=0x51,umask=0x01/
  l2_lines_in.all: cpu_core/event=0x25,umask=0x1f/
  l2_rqsts.all_code_rd: ~
  icache.misses:
    - cpu_core/event=0x24,umask=0xe4/
    - cpu_atom/event=0x80,umask=0x02/
  dtlb_load_misses.walk_completed:
    - cpu_core/event=0x12,umask=0x0e/
    - cpu_atom/event=0x08,umask=0x0e/
  itlb_misses.walk_completed:
    - cpu_core/event=0x11,umask=0x0e/
    - cpu_atom/event=0x85,umask=0x0e/
  slots: cpu_core/slots/
  int_misc.uop_dropping: ~
  topdown.slots_p: ~
  topdown.backend_bound_slots: ~
  uops_retired.slots: ~
  idq_uops_not_delivered.core: ~
  cas_count_read: ~
  cas_count_write: ~
  data_read: uncore_imc_free_running/data_read/
  data_write: uncore_imc_free_running/data_write/
quantities:
  {issue_slots: ~, frontend_slots: ~, backend_slots: ~, retiring_slots: ~, bad_speculation_slots: ~}
