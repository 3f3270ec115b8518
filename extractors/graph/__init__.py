"""A sharded StableHLO program on one host's measured roofline."""
