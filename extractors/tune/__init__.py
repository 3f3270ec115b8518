"""Searches for the knobs that reproduce a fingerprint. It sees only measure(params)."""
