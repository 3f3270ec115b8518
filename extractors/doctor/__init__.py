"""What this host can measure, and whether its counters can be believed."""
