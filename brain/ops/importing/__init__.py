"""Stores what `brain.importers` reads.

Files come from `operations` (the user), `incremental` (registered sources) or `captures` (hooks). All of them
go through `batch`, which updates conversations with `reconcile` and files with `documents`.
"""
