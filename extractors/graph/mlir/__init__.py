"""Everything that touches jaxlib. It runs in a child process, which reading.py starts."""
