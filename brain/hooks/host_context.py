"""The statements that a host has loaded by itself, from the block that `brain publish` put in AGENTS.md."""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from brain.formats.encoding import Encoding
from brain.text.own_output import PUBLISHER, imports_agents_file

_MAX_BYTES = 1 << 20
_SHORTEST_QUOTE = 4


class Loaded(NamedTuple):
    statements: Sequence[str] = ()
    """As words, each with and without the page title that may come before it."""

    @classmethod
    def read(cls, folder: str, hosts_file: str) -> "Loaded":
        """From the nearest AGENTS.md with statements, if the file that the host reads is it or imports it."""
        for parent in (Path(folder), *Path(folder).parents):
            with contextlib.suppress(OSError, ValueError):
                agents, own = parent / "AGENTS.md", parent / hosts_file
                text = _read(agents)
                if "<!-- b:" in text and (own.samefile(agents) or imports_agents_file(_read(own))):
                    lines = (line[1] for line in re.finditer(rf"(?m)^[-*+] (.*){PUBLISHER}", text))
                    return cls([_words(form) for line in lines for form in (line, line.partition(": ")[2])])
                if (parent / ".git").exists():
                    break
        return cls()

    def has(self, text: str, evidence: str) -> bool:
        """Whether a claim is one of the statements, or rests only on them. `evidence` is its citations."""
        if not self.statements:
            return False
        # Publishing gives the owner another name.
        wording = ".{1,80}".join(map(re.escape, _words(text).split("the owner")))
        quotes = [_words(quote) for _, _, quote in json.loads(evidence)]
        return any(re.fullmatch(wording, line) for line in self.statements if line) or (
            bool(quotes)
            and all(
                len(quote.split()) >= _SHORTEST_QUOTE and any(quote in line for line in self.statements)
                for quote in quotes
            )
        )


NOTHING = Loaded()


def _read(file: Path) -> str:
    is_readable = file.is_file() and file.stat().st_size < _MAX_BYTES
    return Encoding.read(file.read_bytes())[1] if is_readable else ""


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
