description: Arm Neoverse V2 (Graviton4, Grace)
inherits: neoverse-v1
aliases: [v2, graviton4]
match: [{family: 0x41, models: 0xd4f}]
quantities:
  frontend_slots: stall_slot_frontend - flush_slots
  backend_slots: stall_slot_backend - 3 * flush_slots
