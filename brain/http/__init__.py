"""A memory over HTTP, for sandboxes on other machines: the server, and a working set's client."""
