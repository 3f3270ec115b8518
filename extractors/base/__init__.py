"""Plumbing that knows nothing of counters: errors, units, files, documents and processes."""
