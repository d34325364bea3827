"""Whether a claim's evidence carries it, judged without a model."""
