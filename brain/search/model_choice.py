"""Which embedding model the user wants."""

import os

from brain.settings import Settings


def model_name() -> str | None:
    """A name on the hub, or a folder. None if embeddings are off."""
    name = os.environ.get("BRAIN_SEARCH_MODEL") or Settings.load().text("search.model")
    return None if name in ("", "off") else name
