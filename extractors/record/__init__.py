"""Fingerprints of running programs, stored as run folders."""
