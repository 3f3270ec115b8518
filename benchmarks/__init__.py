"""Comparisons with peers. Run one as `python -m benchmarks.NAME`, on a quiet host."""
