"""Requests that are validated once, whether from the command line, Python or a fleet."""
