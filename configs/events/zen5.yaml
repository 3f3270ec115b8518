description: AMD Zen 5 (Turin)
inherits: zen4
aliases: [turin]
match: [{family: 0x1a, models: [0x00-0x2f, 0x40-0x4f, 0x60-0x7f, 0xd0-0xd7]}]
events:
  l2_request_g1.all_dc: event=0x60,umask=0xe0
  l2_pf_miss_l2_hit_l3: event=0x71,umask=0x1f
  l2_pf_miss_l2_l3: event=0x72,umask=0x1f
  # Its data fabric has other codes than Zen 4's.
  local_processor_*: ~
  remote_processor_*: ~
quantities:
  issue_slots: 8 * cycles
