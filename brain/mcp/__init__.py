"""The MCP adapter: offers the operations as tools."""
