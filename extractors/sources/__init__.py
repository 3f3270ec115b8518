"""Where counts come from. Each source is a CounterSource, listed in choose.py."""
