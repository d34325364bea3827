"""Measurements of Brain on public and generated data."""
