"""Timing a sweep's points, in slices that take turns."""
