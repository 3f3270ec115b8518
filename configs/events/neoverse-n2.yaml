description: Arm Neoverse N2, from revision r0p3
inherits: neoverse-v2
aliases: [n2]
match: [{family: 0x41, models: 0xd49}]
quantities:
  issue_slots: 5 * cycles
  flush_slots: 5 * br_mis_pred
