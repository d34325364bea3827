"""`brain connect`: add Brain's MCP server, hooks and skill to a host's settings, or remove them."""
