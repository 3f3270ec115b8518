description: Arm Neoverse N3
inherits: neoverse-v3
aliases: [n3]
match: [{family: 0x41, models: 0xd8e}]
quantities:
  issue_slots: 5 * cycles
  flush_slots: 5 * stall_frontend_flush
