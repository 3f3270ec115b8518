description: Arm Neoverse N1 (Graviton2, Ampere Altra). It has no slot events, so stalls stand in
inherits: arm
aliases: [n1, graviton2, altra]
match: [{family: 0x41, models: 0xd0c}]
events:
  # Reads only, and of the system-level cache only if firmware has set CPUECTLR.EXTLLC.
  ll_cache_rd: event=0x36
  ll_cache_miss_rd: event=0x37
  stall_frontend: event=0x23
  stall_backend: event=0x24
quantities:
  issue_slots: cycles
  frontend_slots: stall_frontend
  backend_slots: stall_backend
