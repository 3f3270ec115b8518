format: 1
name: service
hardware: AMD EPYC
duration_s: 0.0172711019999952
runs: 1
tool: perfprint
counters:
  mode: simulate
  reason: that was asked for
  simulation:
    valgrind: valgrind-3.19.0
    geometry:
      l1i: {bytes: 32768, ways: 8, line: 64}
      l1d: {bytes: 49152, ways: 12, line: 64}
      l2: {bytes: 1048576, ways: 16, line: 64}
      llc: {bytes: 4194304, ways: 16, line: 64}
    passes: [llc, l2]
    isa: ''
    length: 1
scope: ./service
exit_status: 0
features:
  dram_gbps: {value: 2.2479464251910963, source: simulated, definition: '([64 B x misses in a 4MiB 16-way LLC] + [64 B x lines written back or streamed]) / seconds / 1e9'}
  dram_read_gbps: {value: 2.2456378290169776, source: simulated, definition: '[64 B x misses in a 4MiB 16-way LLC] / seconds / 1e9'}
  dram_write_gbps: {value: 0.002308596174118541, source: simulated, definition: '[64 B x lines written back or streamed] / seconds / 1e9'}
  dram_read_fraction: {value: 0.9989730199313258, source: simulated, definition: '[64 B x misses in a 4MiB 16-way LLC] / ([64 B x misses in a 4MiB 16-way LLC] + [64 B x lines written back or streamed])'}
  dram_bytes_per_ki: {value: 2213.7257167059165, source: simulated, definition: '1000 * ([64 B x misses in a 4MiB 16-way LLC] + [64 B x lines written back or streamed]) / instructions'}
  llc_mpki: {value: 34.55394163308357, source: simulated, definition: '1000 * [misses in a 4MiB 16-way LLC] / instructions'}
  llc_miss_ratio: {value: 0.9569294126192589, source: simulated, definition: '[misses in a 4MiB 16-way LLC] / [misses in a 1MiB 16-way L2]'}
  l2_mpki: {value: 36.10918546071675, source: simulated, definition: '1000 * [misses in a 1MiB 16-way L2] / instructions'}
  l1d_mpki: {value: 36.56339694080643, source: simulated, definition: '1000 * [misses in a 48KiB 12-way L1D] / instructions'}
  l1i_mpki: {value: 0.07178662483465983, source: simulated, definition: '1000 * [misses in a 32KiB 8-way L1I] / instructions'}
  branch_mpki: {value: 4.770075822413005, source: simulated, definition: '1000 * [misses of callgrind''s branch predictor] / instructions'}
missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
    a benchmark that declares floating-point work, ipc: 'it needs a PMU, and is never simulated. Use --counters pmu', instructions_per_access: 'needs instructions, and a benchmark that declares its accesses',
  dram_gbps_per_core: a rate needs the time of a native run. Add --extra-pass time, dram_utilization: needs DRAM traffic and the memory system's peak, dtlb_mpki: it takes another simulation pass. Add --extra-pass
    tlb, itlb_mpki: it takes another simulation pass. Add --extra-pass tlb, topdown_frontend: 'it needs a PMU, and is never simulated. Use --counters pmu', topdown_backend: 'it needs a PMU, and is never
    simulated. Use --counters pmu', topdown_bad_speculation: 'it needs a PMU, and is never simulated. Use --counters pmu', topdown_retiring: 'it needs a PMU, and is never simulated. Use --counters pmu'}
counts: {sim.instructions: 17538086, sim.l1d_misses: 641252, sim.l1i_misses: 1259, sim.llc_misses: 606010, sim.branch_misses: 83658, sim.dram_read_bytes: 38784640, sim.dram_write_bytes: 39872, sim.l2_misses: 633286,
  sim.llc_accesses: 633286}
