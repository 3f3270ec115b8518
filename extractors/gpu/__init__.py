"""What a GPU adds to a sweep or a recording: its build, and its vendor's profiler."""
