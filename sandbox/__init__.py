"""Agents at work on a memory."""
