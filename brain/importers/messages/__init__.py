"""What several readers need to make messages: text out of content, tool calls, and keys."""
