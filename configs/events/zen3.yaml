description: AMD Zen 3 (Milan)
inherits: zen2
aliases: [milan]
match: [{family: 0x19, models: [0x00-0x0f, 0x20-0x5f]}]
events:
  l2_request_g1.all_dc: event=0x60,umask=0xe8
  ls_refills_from_sys.dram_io: ~
  ls_any_fills_from_sys.dram_io_all: event=0x44,umask=0x48
  l2_pf_miss_l2_hit_l3: event=0x71,umask=0xff
  l2_pf_miss_l2_l3: event=0x72,umask=0xff
