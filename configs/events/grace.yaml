description: NVIDIA Grace, for --cpu. On the host itself neoverse-v2 finds the same PMUs
inherits: neoverse-v2
events: {hnf_*: ~, hns_*: ~}
