"""The jobs as functions. extractors/__init__.py lists those that are public."""
