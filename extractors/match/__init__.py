"""How far fingerprints are from one another."""
