"""Counts from Valgrind, for hosts with no hardware counters."""
