"""Benchmarks of Brain's quality and speed, run by `brain eval`."""
