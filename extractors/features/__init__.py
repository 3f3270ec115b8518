"""From traces to features and fingerprints."""
