"""The einsum kernel: its spec, its plan for one shape, and the C that is generated for it."""
