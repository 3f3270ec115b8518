"""From a trace or a run folder to a fingerprint or a host, and what a path stands for."""
