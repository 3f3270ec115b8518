"""Planning, building, running and storing a sweep."""
