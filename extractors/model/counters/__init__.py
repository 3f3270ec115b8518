"""Hardware events: the tables that name them, and the plan of which to count."""
