"""The data that all packages share: traces, fingerprints, hosts and jobs."""
