description: Intel Ice Lake-SP
inherits: intel-xeon
aliases: [icx, icelake, icelakex, ice-lake]
match: [{family: 6, models: [0x6a, 0x6c]}]
counters: 8
events:
  int_misc.uop_dropping: event=0x0d,umask=0x10
  int_misc.clears_count: event=0x0d,umask=0x01,cmask=1,edge=1
  # A guest has no `slots` or `topdown-*`. These give the same on ordinary counters.
  topdown.slots_p: event=0xa4,umask=0x01
  topdown.backend_bound_slots: event=0xa4,umask=0x02
  uops_retired.slots: event=0xc2,umask=0x02
  idq_uops_not_delivered.core: event=0x9c,umask=0x01
quantities:
  issue_slots:
    - topdown_retiring + topdown_bad_spec + topdown_fe_bound + topdown_be_bound
    - topdown_slots_p
  frontend_slots:
    - topdown_fe_bound - int_misc_uop_dropping
    - idq_uops_not_delivered_core - int_misc_uop_dropping
  backend_slots:
    - topdown_be_bound + 5 * int_misc_clears_count
    - topdown_backend_bound_slots + 5 * int_misc_clears_count
  retiring_slots: [topdown_retiring, uops_retired_slots]
  bad_speculation_slots:
    - max(0, topdown_bad_spec + int_misc_uop_dropping - 5 * int_misc_clears_count)
    - max(0, topdown_slots_p - frontend_slots - backend_slots - retiring_slots)
