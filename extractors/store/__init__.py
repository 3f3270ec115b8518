"""The run folder: the only code that knows how results are stored, now and in old formats."""
