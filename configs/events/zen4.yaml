description: AMD Zen 4 (Genoa, Bergamo)
inherits: zen3
aliases: [genoa, bergamo]
match: [{family: 0x19, models: [0x10-0x1f, 0x60-0xaf]}]
shared_counters: {amd_df: 16}
events:
  bp_l1_tlb_miss_l2_tlb_miss.all: event=0x85,umask=0x0f
  de_no_dispatch_per_slot.no_ops_from_frontend: event=0x1a0,umask=0x01
  de_no_dispatch_per_slot.backend_stalls: event=0x1a0,umask=0x1e
  de_src_op_disp.all: event=0xaa,umask=0x07
  ex_ret_ops: event=0xc1
  umc_cas_cmd.rd: amd_umc/event=0x0a,rdwrmask=1/
  umc_cas_cmd.wr: amd_umc/event=0x0a,rdwrmask=2/
  # Before Linux 6.7 there is no amd_umc, and the data fabric counts each channel instead.
  local_processor_read_data_beats_cs0: amd_df/event=0x01f,umask=0x7fe/
  local_processor_read_data_beats_cs1: amd_df/event=0x05f,umask=0x7fe/
  local_processor_read_data_beats_cs2: amd_df/event=0x09f,umask=0x7fe/
  local_processor_read_data_beats_cs3: amd_df/event=0x0df,umask=0x7fe/
  local_processor_read_data_beats_cs4: amd_df/event=0x11f,umask=0x7fe/
  local_processor_read_data_beats_cs5: amd_df/event=0x15f,umask=0x7fe/
  local_processor_read_data_beats_cs6: amd_df/event=0x19f,umask=0x7fe/
  local_processor_read_data_beats_cs7: amd_df/event=0x1df,umask=0x7fe/
  local_processor_read_data_beats_cs8: amd_df/event=0x21f,umask=0x7fe/
  local_processor_read_data_beats_cs9: amd_df/event=0x25f,umask=0x7fe/
  local_processor_read_data_beats_cs10: amd_df/event=0x29f,umask=0x7fe/
  local_processor_read_data_beats_cs11: amd_df/event=0x2df,umask=0x7fe/
  local_processor_write_data_beats_cs0: amd_df/event=0x01f,umask=0x7ff/
  local_processor_write_data_beats_cs1: amd_df/event=0x05f,umask=0x7ff/
  local_processor_write_data_beats_cs2: amd_df/event=0x09f,umask=0x7ff/
  local_processor_write_data_beats_cs3: amd_df/event=0x0df,umask=0x7ff/
  local_processor_write_data_beats_cs4: amd_df/event=0x11f,umask=0x7ff/
  local_processor_write_data_beats_cs5: amd_df/event=0x15f,umask=0x7ff/
  local_processor_write_data_beats_cs6: amd_df/event=0x19f,umask=0x7ff/
  local_processor_write_data_beats_cs7: amd_df/event=0x1df,umask=0x7ff/
  local_processor_write_data_beats_cs8: amd_df/event=0x21f,umask=0x7ff/
  local_processor_write_data_beats_cs9: amd_df/event=0x25f,umask=0x7ff/
  local_processor_write_data_beats_cs10: amd_df/event=0x29f,umask=0x7ff/
  local_processor_write_data_beats_cs11: amd_df/event=0x2df,umask=0x7ff/
  remote_processor_read_data_beats_cs0: amd_df/event=0x01f,umask=0xbfe/
  remote_processor_read_data_beats_cs1: amd_df/event=0x05f,umask=0xbfe/
  remote_processor_read_data_beats_cs2: amd_df/event=0x09f,umask=0xbfe/
  remote_processor_read_data_beats_cs3: amd_df/event=0x0df,umask=0xbfe/
  remote_processor_read_data_beats_cs4: amd_df/event=0x11f,umask=0xbfe/
  remote_processor_read_data_beats_cs5: amd_df/event=0x15f,umask=0xbfe/
  remote_processor_read_data_beats_cs6: amd_df/event=0x19f,umask=0xbfe/
  remote_processor_read_data_beats_cs7: amd_df/event=0x1df,umask=0xbfe/
  remote_processor_read_data_beats_cs8: amd_df/event=0x21f,umask=0xbfe/
  remote_processor_read_data_beats_cs9: amd_df/event=0x25f,umask=0xbfe/
  remote_processor_read_data_beats_cs10: amd_df/event=0x29f,umask=0xbfe/
  remote_processor_read_data_beats_cs11: amd_df/event=0x2df,umask=0xbfe/
  remote_processor_write_data_beats_cs0: amd_df/event=0x01f,umask=0xbff/
  remote_processor_write_data_beats_cs1: amd_df/event=0x05f,umask=0xbff/
  remote_processor_write_data_beats_cs2: amd_df/event=0x09f,umask=0xbff/
  remote_processor_write_data_beats_cs3: amd_df/event=0x0df,umask=0xbff/
  remote_processor_write_data_beats_cs4: amd_df/event=0x11f,umask=0xbff/
  remote_processor_write_data_beats_cs5: amd_df/event=0x15f,umask=0xbff/
  remote_processor_write_data_beats_cs6: amd_df/event=0x19f,umask=0xbff/
  remote_processor_write_data_beats_cs7: amd_df/event=0x1df,umask=0xbff/
  remote_processor_write_data_beats_cs8: amd_df/event=0x21f,umask=0xbff/
  remote_processor_write_data_beats_cs9: amd_df/event=0x25f,umask=0xbff/
  remote_processor_write_data_beats_cs10: amd_df/event=0x29f,umask=0xbff/
  remote_processor_write_data_beats_cs11: amd_df/event=0x2df,umask=0xbff/
  dram_channel_*: ~
# With SMT, what the four shares leave of 1 went to the core's other thread.
quantities:
  issue_slots: 6 * cycles
  frontend_slots: de_no_dispatch_per_slot_no_ops_from_frontend
  backend_slots: de_no_dispatch_per_slot_backend_stalls
  retiring_slots: ex_ret_ops
  bad_speculation_slots: de_src_op_disp_all - ex_ret_ops
