"""Streaming a file's bytes as JSON values, without loading the whole file into memory."""
