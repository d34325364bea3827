"""The offline engine, which needs no model: it records work and quotes plain statements."""
