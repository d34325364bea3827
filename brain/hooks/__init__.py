"""Agents' host programs: their hooks, their settings, and the transcripts that they write."""
