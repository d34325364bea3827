"""Search over turns and claims."""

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
"""What ranks a hit besides its own words and meaning. Each can be switched off, to measure what it adds."""
