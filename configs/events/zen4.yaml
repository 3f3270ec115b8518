description: AMD Zen 4 (Genoa, Bergamo)
inherits: zen3
aliases: [genoa, bergamo]
match: [{family: 0x19, models: [0x10-0x1f, 0x60-0xaf]}]
events:
  bp_l1_tlb_miss_l2_tlb_miss.all: event=0x85,umask=0x0f
  de_no_dispatch_per_slot.no_ops_from_frontend: event=0x1a0,umask=0x01
  de_no_dispatch_per_slot.backend_stalls: event=0x1a0,umask=0x1e
  de_src_op_disp.all: event=0xaa,umask=0x07
  ex_ret_ops: event=0xc1
  # The amd_umc PMUs came with Linux 6.7.
  umc_cas_cmd.rd: amd_umc/event=0x0a,rdwrmask=1/
  umc_cas_cmd.wr: amd_umc/event=0x0a,rdwrmask=2/
  dram_channel_data_controller_0: ~
  dram_channel_data_controller_1: ~
  dram_channel_data_controller_2: ~
  dram_channel_data_controller_3: ~
  dram_channel_data_controller_4: ~
  dram_channel_data_controller_5: ~
  dram_channel_data_controller_6: ~
  dram_channel_data_controller_7: ~
# With SMT, what the four shares leave of 1 went to the core's other thread.
quantities:
  issue_slots: 6 * cycles
  frontend_slots: de_no_dispatch_per_slot_no_ops_from_frontend
  backend_slots: de_no_dispatch_per_slot_backend_stalls
  retiring_slots: ex_ret_ops
  bad_speculation_slots: de_src_op_disp_all - ex_ret_ops
