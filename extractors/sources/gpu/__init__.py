"""GPUs: finding them, building for them, and their vendors' tools."""
