"""The tree's file formats, as docs/format.md specifies them. No file or Git access."""
