"""Datalog. Knows nothing of Markdown or Git."""
