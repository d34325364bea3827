"""Obsidian's "Excluded files" setting, which an import of a vault's folder obeys."""

import contextlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from brain.importers.streams.fields import Fields


@dataclass(frozen=True, slots=True)
class Vault:
    root: Path
    filters: tuple[re.Pattern[str], ...]

    def excludes(self, path: Path) -> bool:
        """Whether a filter matches the path from the vault's root. The path's folder must be resolved."""
        name = path.relative_to(self.root).as_posix() + ("/" if os.path.isdir(path) else "")  # noqa: PTH112
        return any(pattern.search(name) for pattern in self.filters)


def vault_of(folder: Path) -> Vault | None:
    """Return the vault that holds a resolved folder, if it excludes anything."""
    for root in (folder, *folder.parents):
        if os.path.isfile(settings := root / ".obsidian" / "app.json"):  # noqa: PTH113
            with contextlib.suppress(OSError, ValueError, RecursionError):
                texts = Fields(json.loads(settings.read_bytes())).items("userignorefilters")
                filters = tuple(
                    _pattern(text.strip()) for text in texts if isinstance(text, str) and text.strip()
                )
                return Vault(root, filters) if filters else None
    return None


def _pattern(text: str) -> re.Pattern[str]:
    """A filter is the start of a path, or a regular expression between slashes."""
    if len(text) > 2 and text[0] == text[-1] == "/":
        with contextlib.suppress(re.error, OverflowError):
            return re.compile(text[1:-1], re.IGNORECASE)
    return re.compile(f"^{re.escape(text)}", re.IGNORECASE)
