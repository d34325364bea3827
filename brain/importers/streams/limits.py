"""How much an import takes from one file. Each is far above what hosts write."""

VALUE_CHARACTERS = 256 * 1024 * 1024
"""The most that is parsed at once: one line of JSON Lines, or one conversation of an export."""

EXPANSION_RATIO = 100
EXPANSION_FLOOR = 512 * 1024 * 1024
"""An archive may expand to this many bytes, or to `EXPANSION_RATIO` times its size if that is more."""

ARCHIVE_MEMBERS = 200_000
