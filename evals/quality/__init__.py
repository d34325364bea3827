"""Accuracy benchmarks for the gate, search, the offline engine and redaction."""
