"""Loaders for public data sets. No label reaches a session."""
