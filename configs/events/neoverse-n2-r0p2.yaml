description: Arm Neoverse N2 up to r0p2, whose stall events count one slot too many each cycle
inherits: neoverse-n2
aliases: [cobalt100, cobalt-100]
match: [{family: 0x41, models: 0xd49, steppings: 0-2}, {family: 0x6d, models: 0xd49}]
quantities:
  used_slots: issue_slots - (stall_slot - cycles)
  frontend_slots: stall_slot_frontend - cycles - flush_slots
