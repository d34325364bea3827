"""Putting questions to readers, scoring what comes back, and reporting it: `ablate`, `qa` and `suite`."""
