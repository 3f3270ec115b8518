description: Intel Skylake-SP and Cascade Lake
inherits: intel-xeon
aliases: [skx, skylake, skylakex, clx, cascadelake, cascade-lake]
match: [{family: 6, models: 0x55}]
events:
  idq_uops_not_delivered.core: event=0x9c,umask=0x01
  uops_retired.retire_slots: event=0xc2,umask=0x02
  uops_issued.any: event=0x0e,umask=0x01
  int_misc.recovery_cycles: event=0x0d,umask=0x01
  int_misc.recovery_cycles_any: event=0x0d,umask=0x01,any=1
  cpu_clk_unhalted.thread_any: event=0x3c,any=1
  slots: ~
  topdown-*: ~
quantities:
  issue_slots: 4 * cycles
  recovery_slots: 4 * int_misc_recovery_cycles
  frontend_slots: idq_uops_not_delivered_core
  retiring_slots: uops_retired_retire_slots
  bad_speculation_slots: uops_issued_any - retiring_slots + recovery_slots
  backend_slots: issue_slots - frontend_slots - uops_issued_any - recovery_slots
# Both threads count the whole core's cycles.
smt_quantities:
  issue_slots: 2 * cpu_clk_unhalted_thread_any
  recovery_slots: 2 * int_misc_recovery_cycles_any
