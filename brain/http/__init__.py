"""The HTTP adapter: serves a memory to working sets and MCP clients on other machines."""
