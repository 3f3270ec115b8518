# Other tools' own metrics. A name is a column's title in lower case, with `_` for punctuation.
# The first formula whose names a row has is used. `seconds` is the row's length.

# Amounts that add up over rows and scopes. Each may use those above it.
events:
  instructions:
    - retired_instructions  # uProf
    - 1e6 * inst  # PCM
    - 1e9 * giga_instructions_per_sec * seconds  # PerfSpect, uProf
    - 1e6 * avg_mips_total * seconds  # DCPerf
    - 1e6 * mips * seconds
  cycles:
    - cycles_not_in_halt
    - 1e6 * acyc
    - instructions / ipc
    - instructions * cpi
    - instructions / avg_ipc
    - instructions / ipc_sys_user
  busy_time: [cycles / cpu_operating_frequency_in_ghz / 1e9]
  memory_read_bytes:
    - 1e6 * memory_bandwidth_read_mb_sec * seconds
    - 1e9 * read  # PCM gives GB a sample
    - 1e6 * read_memory_bandwidth_mb_sec * seconds
    - 1e6 * mem_read_mb_s * seconds
    - 1e9 * total_mem_rdbw_gb_s * seconds
    - 1e6 * total_memory_read_bw_mb_s * seconds
    - 1e6 * dram_read_bw_mb_s * seconds
    - 1e6 * scf_local_memory_read_bandwidth_mbps * seconds
  memory_write_bytes:
    - 1e6 * memory_bandwidth_write_mb_sec * seconds
    - 1e9 * write
    - 1e6 * write_memory_bandwidth_mb_sec * seconds
    - 1e6 * mem_write_mb_s * seconds
    - 1e9 * total_mem_wrbw_gb_s * seconds
    - 1e6 * total_memory_write_bw_mb_s * seconds
    - 1e6 * dram_write_bw_mb_s * seconds
    - 1e6 * scf_local_memory_write_bandwidth_mbps * seconds
  memory_total_bytes:
    - 1e6 * memory_bandwidth_total_mb_sec * seconds
    - 1e6 * total_memory_bandwidth_mb_sec * seconds
    - 1e9 * total_mem_bw_gb_s * seconds
    - 1e9 * dram_bw_use * seconds  # toplev
    - 1048576 * (mbl + mbr) * seconds  # pqos
    - 1048576 * mbt * seconds
  l3_miss: [l3_miss]
  l3_access: [l3_access]
  # GPUs. AMD's are requests from the L2 to the fabric, of 32, 64 or 128 bytes.
  dram_read_bytes:
    - dram_bytes_read_sum
    - dram_bytes_op_read_sum
    - 32 * dram_sectors_read_sum
    - 32 * dram_sectors_op_read_sum
    - dram_bytes_read_sum_per_second * seconds
    - 32 * tcc_ea0_rdreq_32b_sum + 64 * tcc_ea0_rdreq_64b_sum + 128 * tcc_ea0_rdreq_128b_sum
    - 64 * tcc_ea_rdreq_sum - 32 * tcc_ea_rdreq_32b_sum
    - 64 * tcc_ea0_rdreq_sum - 32 * tcc_ea0_rdreq_32b_sum + 64 * tcc_bubble_sum
    - 1024 * fetch_size
  dram_write_bytes:
    - dram_bytes_write_sum
    - dram_bytes_op_write_sum
    - 32 * dram_sectors_write_sum
    - 32 * dram_sectors_op_write_sum
    - dram_bytes_write_sum_per_second * seconds
    - 32 * tcc_ea_wrreq_sum + 32 * tcc_ea_wrreq_64b_sum
    - 32 * tcc_ea0_wrreq_sum + 32 * tcc_ea0_wrreq_64b_sum
    - 1024 * write_size
  vector_flops:
    - >-
      smsp_sass_thread_inst_executed_op_fadd_pred_on_sum
      + smsp_sass_thread_inst_executed_op_fmul_pred_on_sum
      + 2 * smsp_sass_thread_inst_executed_op_ffma_pred_on_sum
      + smsp_sass_thread_inst_executed_op_dadd_pred_on_sum
      + smsp_sass_thread_inst_executed_op_dmul_pred_on_sum
      + 2 * smsp_sass_thread_inst_executed_op_dfma_pred_on_sum
    - >-
      (smsp_sass_thread_inst_executed_op_fadd_pred_on_sum_per_cycle_elapsed
      + smsp_sass_thread_inst_executed_op_fmul_pred_on_sum_per_cycle_elapsed
      + 2 * smsp_sass_thread_inst_executed_op_ffma_pred_on_sum_per_cycle_elapsed
      + smsp_sass_thread_inst_executed_op_dadd_pred_on_sum_per_cycle_elapsed
      + smsp_sass_thread_inst_executed_op_dmul_pred_on_sum_per_cycle_elapsed
      + 2 * smsp_sass_thread_inst_executed_op_dfma_pred_on_sum_per_cycle_elapsed)
      * smsp_cycles_elapsed_avg_per_second * seconds
  # These instructions each work on two numbers, as Nsight Compute's own rooflines take them to.
  half_flops:
    - >-
      2 * (smsp_sass_thread_inst_executed_op_hadd_pred_on_sum
      + smsp_sass_thread_inst_executed_op_hmul_pred_on_sum
      + 2 * smsp_sass_thread_inst_executed_op_hfma_pred_on_sum)
  packed_flops:
    - >-
      2 * (smsp_sass_thread_inst_executed_op_fadd2_pred_on_sum
      + smsp_sass_thread_inst_executed_op_fmul2_pred_on_sum
      + 2 * smsp_sass_thread_inst_executed_op_ffma2_pred_on_sum)
  wide_tensor_flops:
    - >-
      sm_ops_path_tensor_src_fp64_sum + sm_ops_path_tensor_src_tf32_dst_fp32_sum
      + sm_ops_path_tensor_src_bf16_dst_fp32_sum
  fp16_tensor_flops:
    - sm_ops_path_tensor_src_fp16_sum
    - sm_ops_path_tensor_src_fp16_dst_fp16_sum + sm_ops_path_tensor_src_fp16_dst_fp32_sum
  narrow_tensor_flops:
    - sm_ops_path_tensor_src_fp8_sum
    - >-
      sm_ops_path_tensor_src_fp4_dst_fp32_sum + sm_ops_path_tensor_src_fp4_fp6_fp8_dst_fp16_sum
      + sm_ops_path_tensor_src_fp4_fp6_fp8_dst_fp32_sum
    - >-
      sm_ops_path_tensor_src_fp4_dst_fp32_sum
      + sm_ops_path_tensor_src_fp4_fp6_dst_fp16_sum + sm_ops_path_tensor_src_fp4_fp6_dst_fp32_sum
      + sm_ops_path_tensor_src_fp8_dst_fp16_sum + sm_ops_path_tensor_src_fp8_dst_fp32_sum
  tensor_flops:
    - wide_tensor_flops + fp16_tensor_flops + narrow_tensor_flops
    - wide_tensor_flops + fp16_tensor_flops
  gpu_flops:  # AMD counts wavefronts of 64, and matrix work in units of 512
    - >-
      64 * (sq_insts_valu_add_f16 + sq_insts_valu_mul_f16 + 2 * sq_insts_valu_fma_f16
      + sq_insts_valu_add_f32 + sq_insts_valu_mul_f32 + 2 * sq_insts_valu_fma_f32
      + sq_insts_valu_add_f64 + sq_insts_valu_mul_f64 + 2 * sq_insts_valu_fma_f64)
      + 512 * (sq_insts_valu_mfma_mops_f16 + sq_insts_valu_mfma_mops_bf16
      + sq_insts_valu_mfma_mops_f32 + sq_insts_valu_mfma_mops_f64)
    - vector_flops + half_flops + packed_flops + tensor_flops
    - vector_flops + half_flops + tensor_flops
    - vector_flops + tensor_flops
    - vector_flops + half_flops
    - vector_flops
  dram_total_bytes:
    - dram_bytes_sum
    - dram_bytes_sum_per_second * seconds
    - memory_throughput_per_second * seconds

# Ratios, each with what it is a ratio to. Rows pool by the first of `weights` that they have,
# and failing that by time.
ratios:
  ipc:
    weights: &per_cycle [cycles, total_dispatch_slots, cpu_utilization, utilization]
    formulas:
      - ipc
      - 1 / cpi
      - avg_ipc
      - ipc_sys_user
      - insn_per_cycle
      - instructions_per_cycle
      - sm_inst_executed_avg_per_cycle_active
      - executed_ipc_active
  llc_mpki:
    weights: &per_instruction
      [instructions, exec, cpu_utilization / cpi, utilization * ipc_sys_user]
    formulas:
      - 1000 * (llc_data_read_mpi_demand_prefetch + llc_code_read_mpi_demand_prefetch)
      - 1000 * llc_mpi_includes_code_data_rfo_w_prefetches
      - 1000 * l3miss / inst
      - 1000 * l3mpi
      - llc_mpki
      - l3_cache_mpki
      - l3_miss_pti
      - l3_cache_misses_pti
      - ll_cache_read_mpki
      - l3mpki
  llc_miss_ratio:
    weights: [l3miss / (1 - l3hit), lts_t_sectors_sum, l3_access, instructions]
    formulas:
      - 1 - l3hit
      - llc_miss_pct / 100
      - l3_cache_miss_rate_pct / 100
      - l3_miss_pct / 100
      - l3_cache_misses_pti / l3_cache_accesses_pti
      - ll_cache_read_miss_ratio
      - 1 - lts_t_sector_hit_rate_pct / 100
      - 1 - l2_hit_rate / 100
      - 1 - l2cachehit / 100
  l2_mpki:
    weights: *per_instruction
    formulas:
      - 1000 * l2_mpi_includes_code_data_rfo_w_prefetches
      - 1000 * l2miss / inst
      - l2_code_mpki + l2_data_mpki
      - l2_cache_mpki
      - l2_miss_pti
      - all_l2_cache_misses_pti
      - l2mpki
  l1d_mpki:
    weights: *per_instruction
    formulas:
      - 1000 * l1d_mpi_includes_data_rfo_w_prefetches
      - l1_dcache_mpki_w_prefetches
      - l1_dcache_mpki
      - l2_access_from_dc_miss_pti
      - all_l1_data_cache_fills_pti
      - l1d_cache_mpki
      - l1mpki
  l1i_mpki:
    weights: *per_instruction
    formulas:
      - 1000 * l1_i_code_read_misses_w_prefetches_per_instr
      - l1_icache_mpki_w_prefetches
      - l1_icache_mpki
      - l2_access_from_ic_miss_pti
      - ic_miss_pti
      - l1i_cache_mpki
  # Page walks. DCPerf's plain "dTLB MPKI" counts first-level misses, so it is not among them.
  dtlb_mpki:
    weights: *per_instruction
    formulas:
      - 1000 * dtlb_2nd_level_load_mpi
      - 1000 * dtlb_load_mpi
      - l2_dtlb_mpki
      - dtlb_walk_mpki
      - l2_dtlb_miss_pti
      - l2_dtlb_misses_and_data_page_walks_pti
      - arm_dtlb_mpki
  itlb_mpki:
    weights: *per_instruction
    formulas:
      - 1000 * itlb_2nd_level_mpi
      - 1000 * itlb_mpi
      - l2_itlb_mpki
      - itlb_walk_mpki
      - l2_itlb_miss_pti
      - l2_itlb_misses_and_instruction_page_walks_pti
      - arm_itlb_mpki
  branch_mpki:
    weights: *per_instruction
    formulas: [branch_mpki, retired_branches_mispredicted_pti, 1000 / ipmispredict]
  frequency_ghz:
    weights: [cycles / average_cpu_frequency_ghz]
    formulas: [average_cpu_frequency_ghz]  # VTune
  dram_utilization:
    formulas:
      - dram_throughput_avg_pct_of_peak_sustained_elapsed / 100
      - gpu_dram_throughput_avg_pct_of_peak_sustained_elapsed / 100
      - dram_throughput / 100
      - sol_dram / 100  # in older versions of Nsight Compute
  topdown_frontend:
    weights: *per_cycle
    formulas:
      - tma_frontend_bound / 100
      - tmam_frontend_bound / 100
      - pipeline_utilization_frontend_bound / 100
      - frontend_bound / 100
      - frontend_bound_pct / 100
      - zen4_frontend_bound_pct / 100
      - topdown_frontendbound_pct / 100
  topdown_backend:
    weights: *per_cycle
    formulas:
      - tma_backend_bound / 100
      - tmam_backend_bound / 100
      - pipeline_utilization_backend_bound / 100
      - backend_bound / 100
      - backend_bound_pct / 100
      - zen4_backend_bound_pct / 100
      - topdown_backendbound_pct / 100
  topdown_bad_speculation:
    weights: *per_cycle
    formulas:
      - tma_bad_speculation / 100
      - tmam_bad_speculation / 100
      - pipeline_utilization_bad_speculation / 100
      - bad_speculation / 100
      - bad_speculation_pct / 100
      - topdown_bad_speculation_pct / 100
  topdown_retiring:
    weights: *per_cycle
    formulas:
      - tma_retiring / 100
      - tmam_retiring / 100
      - pipeline_utilization_retiring / 100
      - retiring / 100
      - retiring_pct / 100
      - topdown_retiring_pct / 100
