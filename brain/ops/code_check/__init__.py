"""Checks the paths and identifiers in claims against their projects' checkouts. Start at `operation`."""
