# Published figures of benchmarks. Sources count different events under one name, above all for
# llc_mpki, so read the caveats before comparing two entries. `cores` is busy logical CPUs.

- name: dcperf-taobench-emr
  description: TaoBench from DCPerf (cache server)
  proxy_for: Meta's TAO cache
  hardware: &hardware-dcperf-taobench-emr Intel Xeon Gold 5512U
  citation: https://github.com/Alan-S-Andrade/DCPerf_arch_stats/tree/df81db2a94a0e9a8a2302b8899a0e8f4774770b6/topdown/tao_bench
  locator: "the PerfSpect metrics time series"
  caveat: &caveat-dcperf-taobench-emr >-
    Derived from 30 system-wide samples of 5 s, weighted by instructions or cycles. Prefetches are
    in the cache figures. TLB figures are second-level misses (loads, on the data side). Busy CPUs
    are the cycle rate over the clock frequency.
  cores: 36.0
  features:
    ipc: 0.8199
    llc_mpki: 0.3618
    l1d_mpki: 23.75
    l1i_mpki: 55.35
    l2_mpki: 12.41
    dtlb_mpki: 0.5771
    itlb_mpki: 0.199
    dram_read_gbps: 7.642
    dram_write_gbps: 1.23
    dram_gbps: 8.872
    dram_read_fraction: 0.861
    dram_bytes_per_ki: 112.2
    dram_gbps_per_core: 0.247
    topdown_frontend: 0.3206
    topdown_backend: 0.412
    topdown_bad_speculation: 0.04661
    topdown_retiring: 0.2225

- name: dcperf-mediawiki-emr
  description: MediaWiki from DCPerf (HHVM web server)
  proxy_for: Meta's web tier
  hardware: *hardware-dcperf-taobench-emr
  citation: https://github.com/Alan-S-Andrade/DCPerf_arch_stats/tree/df81db2a94a0e9a8a2302b8899a0e8f4774770b6/topdown/mediawiki
  locator: "the PerfSpect metrics time series"
  caveat: *caveat-dcperf-taobench-emr
  cores: 45.9
  features:
    ipc: 0.5617
    llc_mpki: 2.458
    l1d_mpki: 17.58
    l1i_mpki: 26.81
    l2_mpki: 16.3
    dtlb_mpki: 1.151
    itlb_mpki: 0.289
    dram_read_gbps: 13.48
    dram_write_gbps: 5.711
    dram_gbps: 19.19
    dram_read_fraction: 0.702
    dram_bytes_per_ki: 252.5
    dram_gbps_per_core: 0.418
    topdown_frontend: 0.268
    topdown_backend: 0.4784
    topdown_bad_speculation: 0.08406
    topdown_retiring: 0.1802

- name: dcperf-django-emr
  description: DjangoBench from DCPerf (Python web server)
  proxy_for: Instagram's web tier
  hardware: *hardware-dcperf-taobench-emr
  citation: https://github.com/Alan-S-Andrade/DCPerf_arch_stats/tree/df81db2a94a0e9a8a2302b8899a0e8f4774770b6/topdown/django
  locator: "the PerfSpect metrics time series"
  caveat: *caveat-dcperf-taobench-emr
  cores: 55.1
  features:
    ipc: 0.6977
    llc_mpki: 3.17
    l1d_mpki: 10.17
    l1i_mpki: 41.54
    l2_mpki: 27.53
    dtlb_mpki: 0.2515
    itlb_mpki: 1.653
    dram_read_gbps: 19.24
    dram_write_gbps: 6.599
    dram_gbps: 25.84
    dram_read_fraction: 0.745
    dram_bytes_per_ki: 244.7
    dram_gbps_per_core: 0.469
    topdown_frontend: 0.5287
    topdown_backend: 0.1213
    topdown_bad_speculation: 0.124
    topdown_retiring: 0.2252

- name: feedsim-v2-bergamo-500k
  description: FeedSim v2, 500K extractor calls
  proxy_for: meta-feed-bergamo
  hardware: &hardware-feedsim-v2-bergamo-500k AMD EPYC Bergamo
  citation: &citation-feedsim-v2-bergamo-500k https://github.com/facebookresearch/DCPerf/pull/704
  locator: "description, Bergamo results, 500K line"
  caveat: &caveat-feedsim-v2-bergamo-500k >-
    Measured before FeedSim had its stride sweep (DCPerf pull request 795). The source gives 176
    cores without saying whether physical or logical.
  features:
    ipc: 0.69
    l1i_mpki: 21.34

- name: feedsim-v2-bergamo-100k
  description: FeedSim v2, 100K extractor calls
  proxy_for: meta-feed-bergamo
  hardware: *hardware-feedsim-v2-bergamo-500k
  citation: *citation-feedsim-v2-bergamo-500k
  locator: "description, Bergamo results, 100K line"
  caveat: *caveat-feedsim-v2-bergamo-500k
  features:
    ipc: 1.22
    topdown_frontend: 0.235

- name: feedsim-v2-grace-100k
  description: FeedSim v2, 100K extractor calls
  proxy_for: meta-feed-grace
  hardware: &hardware-feedsim-v2-grace-100k NVIDIA Grace (Arm)
  citation: *citation-feedsim-v2-bergamo-500k
  locator: "description, Grace results, 100K line"
  caveat: &caveat-feedsim-v2-grace-100k >-
    Measured before FeedSim had its stride sweep (DCPerf pull request 795). 72 cores.
  features:
    ipc: 0.52
    l1i_mpki: 15.91

- name: feedsim-v2-grace-100k-dlrm
  description: FeedSim v2, 100K extractor calls, medium DLRM
  proxy_for: meta-feed-grace
  hardware: *hardware-feedsim-v2-grace-100k
  citation: *citation-feedsim-v2-bergamo-500k
  locator: "description, Grace results, medium DLRM line"
  caveat: *caveat-feedsim-v2-grace-100k
  features:
    ipc: 1.03

- name: feedsim-v1-2022
  description: FeedSim, 2022
  proxy_for: meta-feed-2022
  hardware: not stated
  citation: https://github.com/facebookresearch/DCPerf/issues/22
  locator: "description"
  caveat: A rough figure, for a TLB level that is not named.
  features:
    dtlb_mpki: [10, 11]

- name: taobench-zen4
  description: Small TaoBench server (8 fast threads, 2 GiB)
  proxy_for: Meta's TAO cache
  hardware: &hardware-taobench-zen4 AMD Threadripper PRO 7975WX (Zen 4)
  citation: https://github.com/likewhatevs/thrashgen/blob/60b1bf6eb9a82ea60a503ac0a03c5b3b4a495e9f/docs/experiments/resctrl/taobench/compare.txt
  locator: "column 'expected'"
  caveat: &caveat-taobench-zen4 >-
    User mode. llc_mpki is L1D fills from DRAM, which miss most prefetches; dram_gbps is resctrl's
    figure for the workload. Its TLB figures are second-level hits, not walks, so they are not
    carried.
  cores: 3.14
  features:
    ipc: 0.6859
    llc_mpki: 6.2995
    dram_gbps: 9.621

- name: taobench-zen4-l3pmu
  description: Small TaoBench server, by the L3 PMU
  proxy_for: Meta's TAO cache
  hardware: *hardware-taobench-zen4
  citation: https://github.com/likewhatevs/thrashgen/blob/722ced2738dde503de242c0be23285e0bd08f2a1/docs/experiments/perfmon/taobench/compare.txt
  locator: "column 'expected'"
  caveat: >-
    User and kernel mode. llc_mpki is counted at the L3, prefetches included. Its TLB figures are
    second-level hits, not walks, so they are not carried.
  cores: 3.51
  features:
    ipc: 0.6562
    llc_mpki: 22.0123

- name: stress-ng-write64-zen4
  description: stress-ng sequential stores, 4 workers
  hardware: *hardware-taobench-zen4
  citation: https://github.com/likewhatevs/thrashgen/blob/57081abd2efdc51d0d4ce806957ade9c7f8ca745/docs/experiments/resctrl/stress-ng/compare.txt
  locator: "column 'expected'"
  caveat: *caveat-taobench-zen4
  cores: 3.93
  features:
    ipc: 0.222
    llc_mpki: 21.1937
    dram_gbps: 69.617

- name: feedsim-v1-xeon
  description: FeedSim v1, 16 queries/s
  proxy_for: Meta's feed service
  hardware: &hardware-feedsim-v1-xeon >-
    Intel Xeon w5-3425 at a fixed 3.2 GHz, SMT siblings offline, no transparent huge pages
  citation: &citation-feedsim-v1-xeon https://github.com/Jerry0209/InferSuite/blob/6945fb0e864dda8f36048a469c0af3b9fcedc4c0/local_agents/JVMbench/README.md
  locator: "section 3 table, column 'FeedSim'"
  caveat: &caveat-feedsim-v1-xeon >-
    The median 100 ms window, on 8 cores. Data-side cache figures are retired demand loads; the
    L1I figure is code reads that reach L2. One run for each metric. The DRAM column of the source
    includes L3 hits, so it is not carried.
  features:
    ipc: 1.725
    branch_mpki: 4.865
    l1i_mpki: 5.995
    l1d_mpki: 11.73
    l2_mpki: 4.238
    llc_mpki: 0.4793

- name: video-transcode-xeon
  description: VideoTranscodeBench from DCPerf (SVT-AV1, stand-in 1080p clips)
  proxy_for: Meta's video transcoding
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'Video'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 2.62
    branch_mpki: 2.265
    l1i_mpki: 12.03
    l1d_mpki: 4.601
    l2_mpki: 0.1511
    llc_mpki: 0.0663

- name: finagle-chirper-xeon
  description: Renaissance finagle-chirper
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'chirper'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 1.954
    branch_mpki: 1.26
    l1i_mpki: 25.46
    l1d_mpki: 9.044
    l2_mpki: 0.5229
    llc_mpki: 0.0618

- name: finagle-http-xeon
  description: Renaissance finagle-http
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'fin-http'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 1.423
    branch_mpki: 0.5337
    l1i_mpki: 52.69
    l1d_mpki: 12.8
    l2_mpki: 0.6123
    llc_mpki: 0.0133

- name: spark-naive-bayes-xeon
  description: Renaissance naive-bayes (Spark)
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'naive-bayes'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 3.601
    branch_mpki: 0.3084
    l1i_mpki: 0.7955
    l1d_mpki: 0.9983
    l2_mpki: 0.1045
    llc_mpki: 0.07565

- name: neo4j-analytics-xeon
  description: Renaissance neo4j-analytics
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'neo4j'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 3.297
    branch_mpki: 0.4054
    l1i_mpki: 5.512
    l1d_mpki: 1.085
    l2_mpki: 0.311
    llc_mpki: 0.1185

- name: spark-page-rank-xeon
  description: Renaissance page-rank (Spark)
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'page-rank'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 2.09
    branch_mpki: 1.127
    l1i_mpki: 0.4434
    l1d_mpki: 1.838
    l2_mpki: 0.7694
    llc_mpki: 0.3806

- name: dacapo-cassandra-xeon
  description: DaCapo cassandra
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'cassandra'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 0.905
    branch_mpki: 3.278
    l1i_mpki: 70.84
    l1d_mpki: 12.33
    l2_mpki: 1.506
    llc_mpki: 0.3201

- name: dacapo-kafka-xeon
  description: DaCapo kafka
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'kafka'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 1.358
    branch_mpki: 0.5275
    l1i_mpki: 18.44
    l1d_mpki: 6.23
    l2_mpki: 0.6274
    llc_mpki: 0.297

- name: dacapo-tomcat-xeon
  description: DaCapo tomcat
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-feedsim-v1-xeon
  locator: "section 3 table, column 'tomcat'"
  caveat: *caveat-feedsim-v1-xeon
  features:
    ipc: 1.333
    branch_mpki: 2.525
    l1i_mpki: 43.79
    l1d_mpki: 7.068
    l2_mpki: 0.3948
    llc_mpki: 0.0284

- name: spec2026-sqlite-xeon
  description: SPEC CPU 2026 708.sqlite_r
  hardware: *hardware-feedsim-v1-xeon
  citation: &citation-spec2026-sqlite-xeon https://github.com/Jerry0209/InferSuite/blob/7b06ccfe7d97f66793acd34a1a96baba6f0448ff/local_agents/JVMbench/charts/v3_2026-09-15_runtime-votes/Raw%20data/runtime_votes.csv
  locator: "rows for 708.sqlite_r"
  caveat: &caveat-spec2026-sqlite-xeon >-
    Data-side cache figures are retired demand loads; the L1I figure is code reads that reach L2.
    One run for each metric. The DRAM column of the source includes L3 hits, so it is not carried.
  features:
    ipc: 1.91112
    branch_mpki: 1.52814
    l1i_mpki: 1.60402
    l1d_mpki: 2.84819
    l2_mpki: 1.13214
    llc_mpki: 0.524518
    llc_miss_ratio: 0.463297

- name: spec2026-cactus-xeon
  description: SPEC CPU 2026 709.cactus_r
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-spec2026-sqlite-xeon
  locator: "rows for 709.cactus_r"
  caveat: *caveat-spec2026-sqlite-xeon
  features:
    ipc: 1.54767
    branch_mpki: 0.00622525
    l1i_mpki: 93.279
    l1d_mpki: 117.9
    l2_mpki: 3.47426
    llc_mpki: 1.13799
    llc_miss_ratio: 0.32755

- name: spec2026-omnetpp-xeon
  description: SPEC CPU 2026 710.omnetpp_r
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-spec2026-sqlite-xeon
  locator: "rows for 710.omnetpp_r"
  caveat: *caveat-spec2026-sqlite-xeon
  features:
    ipc: 1.88806
    branch_mpki: 2.15611
    l1i_mpki: 6.10545
    l1d_mpki: 13.7697
    l2_mpki: 3.28284
    llc_mpki: 0.043176
    llc_miss_ratio: 0.013152

- name: spec2026-cpython-xeon
  description: SPEC CPU 2026 714.cpython_r
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-spec2026-sqlite-xeon
  locator: "rows for 714.cpython_r"
  caveat: *caveat-spec2026-sqlite-xeon
  features:
    ipc: 3.78151
    branch_mpki: 0.00243422
    l1i_mpki: 26.9439
    l1d_mpki: 0.230389
    l2_mpki: 0.00756943
    llc_mpki: 0.00616189
    llc_miss_ratio: 0.814049

- name: spec2026-gcc-xeon
  description: SPEC CPU 2026 721.gcc_r
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-spec2026-sqlite-xeon
  locator: "rows for 721.gcc_r"
  caveat: *caveat-spec2026-sqlite-xeon
  features:
    ipc: 1.80516
    branch_mpki: 4.6939
    l1i_mpki: 15.092
    l1d_mpki: 5.81868
    l2_mpki: 0.773799
    llc_mpki: 0.217588
    llc_miss_ratio: 0.281195

- name: spec2026-llvm-xeon
  description: SPEC CPU 2026 723.llvm_r
  hardware: *hardware-feedsim-v1-xeon
  citation: *citation-spec2026-sqlite-xeon
  locator: "rows for 723.llvm_r"
  caveat: *caveat-spec2026-sqlite-xeon
  features:
    ipc: 1.61932
    branch_mpki: 5.38538
    l1i_mpki: 21.6804
    l1d_mpki: 4.16738
    l2_mpki: 0.648608
    llc_mpki: 0.392782
    llc_miss_ratio: 0.605577

- name: dacapo-cassandra-zen4
  description: DaCapo cassandra, OpenJDK 21
  hardware: &hardware-dacapo-cassandra-zen4 AMD Ryzen 9 7950X (Zen 4), 32 hardware threads
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/cassandra/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: &caveat-dacapo-cassandra-zen4 >-
    Given to three decimals. L1D is loads and stores that reach L2, LLC is every L3 lookup miss,
    dTLB is second-level misses. The top-down shares leave out AMD's fifth one, SMT contention.
  features:
    ipc: 1.08
    l1d_mpki: 23.272
    llc_mpki: 5.512
    dtlb_mpki: 0.832
    topdown_frontend: 0.401
    topdown_backend: 0.302
    topdown_bad_speculation: 0.034

- name: dacapo-h2-zen4
  description: DaCapo h2, OpenJDK 21
  hardware: *hardware-dacapo-cassandra-zen4
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/h2/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: *caveat-dacapo-cassandra-zen4
  features:
    ipc: 1.38
    l1d_mpki: 16.009
    llc_mpki: 4.3
    dtlb_mpki: 0.498
    topdown_frontend: 0.175
    topdown_backend: 0.433
    topdown_bad_speculation: 0.033

- name: dacapo-kafka-zen4
  description: DaCapo kafka, OpenJDK 21
  hardware: *hardware-dacapo-cassandra-zen4
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/kafka/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: *caveat-dacapo-cassandra-zen4
  features:
    ipc: 1.177
    l1d_mpki: 27.631
    llc_mpki: 8.545
    dtlb_mpki: 0.419
    topdown_frontend: 0.489
    topdown_backend: 0.262
    topdown_bad_speculation: 0.032

- name: dacapo-lusearch-zen4
  description: DaCapo lusearch, OpenJDK 21
  hardware: *hardware-dacapo-cassandra-zen4
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/lusearch/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: *caveat-dacapo-cassandra-zen4
  features:
    ipc: 1.188
    l1d_mpki: 13.558
    llc_mpki: 3.285
    dtlb_mpki: 0.391
    topdown_frontend: 0.272
    topdown_backend: 0.365
    topdown_bad_speculation: 0.034

- name: dacapo-spring-zen4
  description: DaCapo spring, OpenJDK 21
  hardware: *hardware-dacapo-cassandra-zen4
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/spring/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: *caveat-dacapo-cassandra-zen4
  features:
    ipc: 1.2
    l1d_mpki: 13.791
    llc_mpki: 4.353
    dtlb_mpki: 0.463
    topdown_frontend: 0.329
    topdown_backend: 0.317
    topdown_bad_speculation: 0.061

- name: dacapo-tomcat-zen4
  description: DaCapo tomcat, OpenJDK 21
  hardware: *hardware-dacapo-cassandra-zen4
  citation: https://github.com/dacapobench/dacapobench/blob/4e3de06d48e4615b65959b9b384f20a1670ebc1a/benchmarks/bms/tomcat/stats-uarch.yml
  locator: "open-jdk-21.server.G1.t-32, key 2.0"
  caveat: *caveat-dacapo-cassandra-zen4
  features:
    ipc: 1.038
    l1d_mpki: 17.594
    llc_mpki: 4.822
    dtlb_mpki: 0.631
    topdown_frontend: 0.456
    topdown_backend: 0.247
    topdown_bad_speculation: 0.044

- name: blender-alder-lake
  description: Blender 3.4 render, every thread
  hardware: &hardware-blender-alder-lake Intel Core i7-1260P (4 P-cores, 8 E-cores), DDR4-2400
  citation: &citation-blender-alder-lake https://github.com/dendibakh/perf-book/blob/c880e397229b990c2683947a4fb1306c8afcb3a2/chapters/4-Terminology-And-Metrics/4-11%20Case%20Study%20of%204%20Benchmarks.md
  locator: "metrics table, column 'Blender'"
  caveat: &caveat-blender-alder-lake >-
    IPC, caches (retired demand loads) and TLBs (second level; loads for data) are those of the
    P-cores. DRAM is the whole machine. branch_mpki is the inverse of the stated instructions for
    each misprediction, over all cores.
  features:
    ipc: 1.4
    l1d_mpki: 3.88
    l2_mpki: 0.15
    llc_mpki: 0.04
    itlb_mpki: 0
    dtlb_mpki: 0.08
    dram_gbps: 1.58
    branch_mpki: 1.64

- name: stockfish-alder-lake
  description: Stockfish 15, one thread
  hardware: *hardware-blender-alder-lake
  citation: *citation-blender-alder-lake
  locator: "metrics table, column 'Stockfish'"
  caveat: *caveat-blender-alder-lake
  features:
    ipc: 1.8
    l1d_mpki: 21.38
    l2_mpki: 1.67
    llc_mpki: 0.14
    itlb_mpki: 0.01
    dtlb_mpki: 0.04
    dram_gbps: 1.42
    branch_mpki: 4.66

- name: clang-build-alder-lake
  description: Clang 15 self-build, every thread
  hardware: *hardware-blender-alder-lake
  citation: *citation-blender-alder-lake
  locator: "metrics table, column 'Clang15-selfbuild'"
  caveat: *caveat-blender-alder-lake
  features:
    ipc: 0.64
    l1d_mpki: 6.01
    l2_mpki: 1.09
    llc_mpki: 0.56
    itlb_mpki: 0.35
    dtlb_mpki: 0.51
    dram_gbps: 10.67
    branch_mpki: 5.63

- name: cloverleaf-alder-lake
  description: CloverLeaf hydrodynamics, every thread
  hardware: *hardware-blender-alder-lake
  citation: *citation-blender-alder-lake
  locator: "metrics table, column 'CloverLeaf'"
  caveat: *caveat-blender-alder-lake
  features:
    ipc: 0.2
    l1d_mpki: 13.44
    l2_mpki: 3.58
    llc_mpki: 3.43
    itlb_mpki: 0.01
    dtlb_mpki: 0.03
    dram_gbps: 24.57
    branch_mpki: 0.41

- name: ai-benchmark-graviton3
  description: AI Benchmark Alpha (TensorFlow on the CPU)
  hardware: AWS Graviton3 (Neoverse V1), m7g.metal
  citation: https://github.com/dendibakh/perf-book/blob/c880e397229b990c2683947a4fb1306c8afcb3a2/chapters/6-CPU-Features-For-Performance-Analysis/6-4%20TMA-ARM.md
  locator: "the two topdown-tool listings"
  caveat: >-
    System-wide, on 64 cores; top-down and misses are from different runs. The LLC figures are
    reads alone, and are above the L2 figure in the source as well.
  features:
    l1d_mpki: 13.114
    l2_mpki: 1.458
    llc_mpki: 2.505
    llc_miss_ratio: 0.219
    dtlb_mpki: 0.413
    topdown_frontend: 0.1648
    topdown_backend: 0.5492
    topdown_bad_speculation: 0.0059
    topdown_retiring: 0.2799
