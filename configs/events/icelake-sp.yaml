description: Intel Ice Lake-SP
inherits: intel-xeon
aliases: [icx, icelake, icelakex, ice-lake]
match: [{family: 6, models: [0x6a, 0x6c]}]
counters: 8
fixed:
  [cycles, instructions, slots, topdown-retiring, topdown-bad-spec, topdown-fe-bound, topdown-be-bound]
leaders:
  {topdown-retiring: slots, topdown-bad-spec: slots, topdown-fe-bound: slots, topdown-be-bound: slots}
may_be_zero: [int_misc.uop_dropping, topdown-bad-spec, topdown-fe-bound]
events:
  slots: slots
  topdown-retiring: topdown-retiring
  topdown-bad-spec: topdown-bad-spec
  topdown-fe-bound: topdown-fe-bound
  topdown-be-bound: topdown-be-bound
  int_misc.uop_dropping: event=0x0d,umask=0x10
  int_misc.clears_count: event=0x0d,umask=0x01,cmask=1,edge=1
quantities:
  frontend_slots: topdown_fe_bound - int_misc_uop_dropping
  backend_slots: topdown_be_bound + 5 * int_misc_clears_count
  bad_speculation_slots: max(0, topdown_bad_spec + int_misc_uop_dropping - 5 * int_misc_clears_count)
