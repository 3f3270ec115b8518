"""A sharded StableHLO program on one host's measured roofline. Only the command line imports it."""
