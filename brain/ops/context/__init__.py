"""`brain context QUESTION`: what the memory knows about a question, within a token budget.

`assembly` is the entry point. It searches with `retrieval`, selects with `packer`, formats with `entries`,
and lays out with `builder`.
"""
