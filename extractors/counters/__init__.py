"""Which counters to open on this CPU, and reading them."""
