"""The `page alias`, `page rename` and `page merge` operations, and helpers shared with `undo` and `sync`."""
