"""Linux's perf_event_open: what may be counted, the plan for it, and the counting."""
