"""`brain context QUESTION`: what the memory knows about a question, within a token budget.

`operation` calls `assembly`, which searches with `retrieval`, selects with `packer`, formats with `entries`,
and lays out with `builder`.
"""
