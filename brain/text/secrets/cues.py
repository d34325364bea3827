"""Find in one pass which of the rules' many cues a text may contain. Most texts have two or three."""

import re
from collections.abc import Iterable

_LETTERS_ONLY = bytes(byte if ord("a") <= byte <= ord("z") else ord(" ") for byte in range(256))
_MAX_WORDS = 50_000
_LONGEST_KEPT = 40


class CueFinder(dict[bytes, frozenset[str]]):
    """Maps a run of letters to the cues whose longest run of letters is in it, in any case."""

    def __init__(self, cues: Iterable[str]) -> None:
        runs = {cue: max(re.findall(b"[a-z]*", cue.lower().encode()), key=len) for cue in cues}
        self._runs = {cue: run for cue, run in runs.items() if len(run) > 1}
        self._always = runs.keys() - self._runs.keys()
        self._any_run = re.compile(b"|".join(self._runs.values()))

    def __missing__(self, word: bytes) -> frozenset[str]:
        runs = self._runs.items() if self._any_run.search(word) else ()
        cues = frozenset(cue for cue, run in runs if run in word)
        if len(self) > _MAX_WORDS:
            self.clear()
        if len(word) <= _LONGEST_KEPT:
            self[word] = cues
        return cues

    def possible(self, folded: bytes) -> set[str]:
        """Every cue that is in the lower-case text, and perhaps others."""
        return self._always.union(
            *filter(None, map(self.__getitem__, folded.translate(_LETTERS_ONLY).split()))
        )
