"""Connectors: read-only sources outside the memory, approved by the user, that Dream may read and cite."""

from dream.connectors.keeping import keep, path_of, refresh
from dream.connectors.probes import Probes
from dream.connectors.replies import fetched

__all__ = ["Probes", "fetched", "keep", "path_of", "refresh"]
