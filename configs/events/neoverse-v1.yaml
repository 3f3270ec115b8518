description: Arm Neoverse V1 (Graviton3). Top-down follows Arm's telemetry specification
inherits: neoverse-n1
aliases: [v1, graviton3]
match: [{family: 0x41, models: 0xd40}]
events:
  stall_frontend: ~
  stall_backend: ~
  br_mis_pred: event=0x10
  op_retired: event=0x3a
  op_spec: event=0x3b
  stall_slot_backend: event=0x3d
  stall_slot_frontend: event=0x3e
  stall_slot: event=0x3f
quantities:
  issue_slots: 8 * cycles
  flush_slots: 8 * br_mis_pred  # one cycle's worth for each
  used_slots: issue_slots - stall_slot
  frontend_slots: stall_slot_frontend - 4 * flush_slots
  backend_slots: stall_slot_backend
  retiring_slots: op_retired / op_spec * used_slots
  bad_speculation_slots: (1 - op_retired / op_spec) * used_slots + 4 * flush_slots
