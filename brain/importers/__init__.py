"""Readers of other programs' transcripts. They parse; they never write."""
