"""`brain eval tune`: propose changes, measure them, and keep only those that win on held-back memories."""
