"""Parsers for other programs' transcripts and for documents. They only read; `brain.ops.importing` stores."""
