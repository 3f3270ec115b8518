"""Many hosts and many traces. Dask is imported only when a scheduler is named."""
