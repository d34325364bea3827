"""Loaders for public data sets. Labels are kept out of the sessions."""
