# A made-up machine, with the figures that a data sheet and a review would give.
name: large-cache
cores: 2
clock_ghz: 3.6
issue_width: 4
l1_size: 32KiB
l2_size: 1MiB
llc_size: 96MiB
l1_latency_ns: 1.1
l2_latency_ns: 3.9
llc_latency_ns: 15
dram_latency_ns: 120
dram_gbps: 40
dram_thread_gbps: 25
price_per_hour: 0.16
