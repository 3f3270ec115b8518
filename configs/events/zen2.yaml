description: AMD Zen 2 (Rome)
inherits: amd
aliases: [rome]
match: [{family: 0x17, models: [0x30-0x4f, 0x60-0x7f, 0x90-0x91, 0xa0-0xaf]}]
shared_counters: {amd_l3: 6}
may_be_zero: [l2_pf_miss_l2_hit_l3, dram_channel_*, local_processor_*, remote_processor_*]
events:
  cache-misses: ~
  umc_cas_cmd.rd: ~
  umc_cas_cmd.wr: ~
  l2_request_g1.all_dc: event=0x60,umask=0xc8
  l2_request_g1.cacheable_ic_read: event=0x60,umask=0x10
  l2_cache_req_stat.ic_dc_miss_in_l2: event=0x64,umask=0x09
  # perf's list has umask 0xff; libpfm4 defines only these five bits before Zen 3.
  l2_pf_miss_l2_hit_l3: event=0x71,umask=0x1f
  l2_pf_miss_l2_l3: event=0x72,umask=0x1f
  ls_l1_d_tlb_miss.all_l2_miss: event=0x45,umask=0xf0
  bp_l1_tlb_miss_l2_tlb_miss.all: event=0x85,umask=0x07
  ex_ret_brn_misp: event=0xc3
  ls_refills_from_sys.dram_io: event=0x43,umask=0x48
  l3_lookup_state.all_coherent_accesses_to_l3: amd_l3/event=0x04,umask=0xff/
  l3_lookup_state.l3_miss: amd_l3/event=0x04,umask=0x01/
  # Reads and writes together, eight channels on four counters. Approximate, and for NPS1.
  dram_channel_data_controller_0: amd_df/event=0x007,umask=0x38/
  dram_channel_data_controller_1: amd_df/event=0x047,umask=0x38/
  dram_channel_data_controller_2: amd_df/event=0x087,umask=0x38/
  dram_channel_data_controller_3: amd_df/event=0x0c7,umask=0x38/
  dram_channel_data_controller_4: amd_df/event=0x107,umask=0x38/
  dram_channel_data_controller_5: amd_df/event=0x147,umask=0x38/
  dram_channel_data_controller_6: amd_df/event=0x187,umask=0x38/
  dram_channel_data_controller_7: amd_df/event=0x1c7,umask=0x38/
