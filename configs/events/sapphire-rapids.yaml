description: Intel Sapphire Rapids and Emerald Rapids
inherits: icelake-sp
aliases: [spr, sapphirerapids, emr, emeraldrapids, emerald-rapids]
match: [{family: 6, models: [0x8f, 0xcf]}]
events:
  l2_lines_in.all: event=0x25,umask=0x1f
  dtlb_load_misses.walk_completed: event=0x12,umask=0x0e
  itlb_misses.walk_completed: event=0x11,umask=0x0e
  int_misc.uop_dropping: event=0xad,umask=0x10
  int_misc.clears_count: ~
quantities:
  backend_slots: [topdown_be_bound, topdown_backend_bound_slots]
  bad_speculation_slots:
    - topdown_bad_spec + int_misc_uop_dropping
    - max(0, topdown_slots_p - frontend_slots - backend_slots - retiring_slots)
