"""Code shared by Brain's HTTP servers: authentication, request limits and listening on a port."""
