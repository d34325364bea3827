"""The memory as an MCP server. Listing the tools loads nothing heavy: each imports its work when called."""
