"""Fitting the replica kernel to a workload's curves."""
