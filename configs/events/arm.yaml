description: Any Arm core with PMUv3. Common events, and the memory PMUs of the chips that have them
inherits: generic
vendor: arm
match: [{}]
counters: 6
fixed: [cycles]
may_be_zero: [hnf_mc_retries, hns_mc_retries_local]
events:
  branch-misses: ~  # the kernel's includes speculative ones
  br_mis_pred_retired: event=0x22
  l1d_cache_refill: event=0x03
  l1i_cache_refill: event=0x01
  l2d_cache_refill: event=0x17
  dtlb_walk: event=0x34
  itlb_walk: event=0x35
  # The core's ID does not name the chip, so these count wherever they turn up.
  hnf_mc_reqs: arm_cmn/hnf_mc_reqs/
  hnf_mc_retries: arm_cmn/hnf_mc_retries/
  hns_mc_reqs_local_all: arm_cmn/hns_mc_reqs_local_all/
  hns_mc_retries_local: arm_cmn/hns_mc_retries_local/
  cmem_rd_data: nvidia_scf_pmu/event=0x1a5/
  cmem_wr_total_bytes: nvidia_scf_pmu/event=0x1db/
