"""`brain eval tune`: changes that are proposed, measured, and kept only if they win on other memories."""
