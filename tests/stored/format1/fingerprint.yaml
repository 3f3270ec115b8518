format: 1
name: seq
hardware: AMD EPYC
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
    passes: [llc]
    isa: ''
    length: 1
scope: seq 20000
exit_status: 0
features:
  dram_read_fraction: {value: 1.0, source: simulated, definition: '[64 B x misses in a 4MiB 16-way LLC] / ([64 B x misses in a 4MiB 16-way LLC] + [64 B x lines written back or streamed])'}
  dram_bytes_per_ki: {value: 141.72283118915675, source: simulated, definition: '1000 * ([64 B x misses in a 4MiB 16-way LLC] + [64 B x lines written back or streamed]) / instructions'}
  llc_mpki: {value: 2.214419237330574, source: simulated, definition: '1000 * [misses in a 4MiB 16-way LLC] / instructions'}
  l1d_mpki: {value: 1.4135346535005109, source: simulated, definition: '1000 * [misses in a 48KiB 12-way L1D] / instructions'}
  l1i_mpki: {value: 1.1578198418119763, source: simulated, definition: '1000 * [misses in a 32KiB 8-way L1I] / instructions'}
  branch_mpki: {value: 5.111928504032836, source: simulated, definition: '1000 * [misses of callgrind''s branch predictor] / instructions'}
missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
    a benchmark that declares floating-point work, ipc: 'it needs a PMU, and is never simulated. Use --counters pmu', instructions_per_access: 'needs instructions, and a benchmark that declares its accesses',
  dram_gbps: a rate needs the time of a native run. Add --extra-pass time, dram_read_gbps: a rate needs the time of a native run. Add --extra-pass time, dram_write_gbps: a rate needs the time of a native
    run. Add --extra-pass time, dram_gbps_per_core: a rate needs the time of a native run. Add --extra-pass time, dram_utilization: needs DRAM traffic and the memory system's peak, llc_miss_ratio: it takes
    another simulation pass. Add --extra-pass l2, l2_mpki: it takes another simulation pass. Add --extra-pass l2, dtlb_mpki: it takes another simulation pass. Add --extra-pass tlb, itlb_mpki: it takes another
    simulation pass. Add --extra-pass tlb, topdown_frontend: 'it needs a PMU, and is never simulated. Use --counters pmu', topdown_backend: 'it needs a PMU, and is never simulated. Use --counters pmu',
  topdown_bad_speculation: 'it needs a PMU, and is never simulated. Use --counters pmu', topdown_retiring: 'it needs a PMU, and is never simulated. Use --counters pmu'}
counts: {sim.instructions: 1689382, sim.l1d_misses: 2388, sim.l1i_misses: 1956, sim.llc_misses: 3741, sim.branch_misses: 8636, sim.dram_read_bytes: 239424, sim.dram_write_bytes: 0}
