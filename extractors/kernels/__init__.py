"""What Python knows of each kernel, and the language in which knobs are given values."""
