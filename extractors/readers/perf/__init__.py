"""`perf stat` in its three layouts, which all yield counts for one assembler."""
