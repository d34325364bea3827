"""Finds, renames and merges pages, for `edit_pages`, `undo` and `sync`."""
