"""Connectors: read-only sources outside the memory, approved by the user, that Dream may read and cite."""

from dream.connectors.probes import Probes, fetched_sessions
from dream.connectors.transcripts import path_of, refresh, store_session

__all__ = ["Probes", "fetched_sessions", "path_of", "refresh", "store_session"]
