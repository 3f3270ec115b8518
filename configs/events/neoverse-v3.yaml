description: Arm Neoverse V3 (Graviton5). Its cores cannot see the system-level cache's misses
inherits: neoverse-v1
aliases: [v3, graviton5]
match: [{family: 0x41, models: 0xd84}]
events:
  ll_cache_*: ~
  br_mis_pred: ~
  stall_frontend_flush: event=0x8162
quantities:
  issue_slots: 10 * cycles
  flush_slots: 10 * stall_frontend_flush
  frontend_slots: stall_slot_frontend - flush_slots
  bad_speculation_slots: (1 - op_retired / op_spec) * used_slots + flush_slots
