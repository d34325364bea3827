"""A read-only view of a memory in a browser, served live or exported as a static site."""
