"""Which embedding model to use, and whether this installation can run one. Quick to import."""

import os
from importlib.util import find_spec

from brain.settings import Settings

NO_RUNTIME = "the package onnxruntime is not installed; run `brain doctor` for details"


def model_name() -> str | None:
    """The model's name on the hub, or its folder. None if embeddings are switched off."""
    name = os.environ.get("BRAIN_SEARCH_MODEL") or Settings.load().text("search.model")
    return None if name in ("", "off") else name


def has_runtime() -> bool:
    """Whether onnxruntime is installed. pip skips it on the Pythons and platforms that have no wheel."""
    return find_spec("onnxruntime") is not None
