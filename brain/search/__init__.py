"""Keyword and embedding search over turns and claims.

`searcher` is the entry point. `indexer` and `passages` build the index. A query goes through `question`
(parsing), `candidates` (retrieval) and `ranking` (scoring).
"""

SIGNALS = (
    "neighbours",
    "session",
    "speaker",
    "dates",
    "aliases",
    "links",
    "citations",
    "priors",
    "feedback",
    "record",
)
"""Ranking signals besides a hit's own words and meaning. Each can be switched off to measure its effect."""
