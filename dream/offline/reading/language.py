"""One language's cues, loaded from its TOML file, and telling which language a text is in."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any, Literal

from brain.text.words import stem, stems
from dream.offline.reading.results import Kind, SubjectKind

_DEFAULT = "en"
# What a phrase and an ambiguous word count towards a topic. Any other word counts for one.
_PHRASE, _AMBIGUOUS = 2, 0.5
_NEVER = "(?!)"
_TERM = re.compile(r"\{([a-z_]+)\}")
_WORD = re.compile(r"[^\W\d_]+")
_KANA = re.compile("[\u3040-\u30ff]")
_HAN = re.compile("[\u4e00-\u9fff]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_QUOTED = re.compile(r'"[^"\n]{1,300}"|“[^”\n]{1,300}”|«[^»\n]{1,300}»|「[^」\n]{1,300}」|`[^`\n]{1,300}`')

Setting = Literal["any", "chat", "work"]


@dataclass(frozen=True, slots=True)
class Cue:
    kind: Kind
    weight: float
    pattern: re.Pattern[str] = re.compile(_NEVER)
    """A cue that code picks has none."""
    setting: Setting = "any"
    needs: int = 1
    """How many words of substance the sentence must have."""
    topic: str | None = None


@dataclass(frozen=True, slots=True)
class NameCue:
    kind: SubjectKind
    before: re.Pattern[str]
    after: re.Pattern[str]


@dataclass(frozen=True, slots=True)
class ClauseCue:
    """An entry of `[[stances]]`, `[[choices]]` or `[[deeds]]`."""

    pattern: re.Pattern[str]
    relation: str | None = None
    fact: bool = True
    only: str | None = None
    place: bool = False
    begins: bool = False


class Language:
    """Patterns are compiled when first used, so a language that nobody speaks costs only its parsing."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.name: str = data["name"]
        self.spaced: bool = data.get("spaced", True)
        self.capitalises_nouns: bool = data.get("capitalises_nouns", False)
        self._data = data
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._words: dict[str, frozenset[str]] = {}

    def pattern(self, name: str) -> re.Pattern[str]:
        """An entry of `[patterns]`, ignoring case. One that the language lacks matches nothing."""
        if name not in self._patterns:
            self._patterns[name] = self._compile(self._data["patterns"].get(name), re.IGNORECASE)
        return self._patterns[name]

    def words(self, name: str) -> frozenset[str]:
        """An entry of `[words]`. An underscore there stands for a space."""
        if name not in self._words:
            listed = self._data.get("words", {}).get(name, "").split()
            self._words[name] = frozenset(word.replace("_", " ") for word in listed)
        return self._words[name]

    @cached_property
    def cues(self) -> tuple[Cue, ...]:
        return self._cues("cues")

    @cached_property
    def report_cues(self) -> tuple[Cue, ...]:
        return self._cues("reports")

    @cached_property
    def name_cues(self) -> tuple[NameCue, ...]:
        return tuple(
            NameCue(
                entry["kind"],
                self._compile(entry.get("before"), re.IGNORECASE, r"\b(?:%s) ?[\"“*_']?$"),
                self._compile(entry.get("after"), re.IGNORECASE),
            )
            for entry in self._data.get("names", ())
        )

    @cached_property
    def stance_cues(self) -> tuple[ClauseCue, ...]:
        return self._clause_cues("stances")

    @cached_property
    def choice_cues(self) -> tuple[ClauseCue, ...]:
        return self._clause_cues("choices")

    @cached_property
    def deed_cues(self) -> tuple[ClauseCue, ...]:
        return self._clause_cues("deeds")

    def spelt_out(self, text: str) -> str:
        """Without contractions, and in its own case."""
        text = text.replace("’", "'")
        for old, new in self._data.get("contractions", ()):
            text = re.sub(old, new, text, flags=re.IGNORECASE)
        return text

    def plain(self, sentence: str) -> str:
        """The form that cues are matched on: lower case, rewritten, and with every quotation as `§`."""
        text = " ".join(_QUOTED.sub("§", sentence).lower().replace("’", "'").split())
        for pattern, replacement in self._rewrites:
            text = pattern.sub(replacement, text)
        return text

    def substance(self, text: str) -> list[str]:
        """The words that say something: neither grammar nor the small change of conversation."""
        text = text.lower()
        if not self.spaced:
            return _WORD.findall(self.pattern("filler").sub(" ", text))
        return [word for word in _WORD.findall(text) if len(word) > 1 and word not in self._empty_words]

    def topic(self, *texts: str, least: float = 1) -> str | None:
        """The topic whose words count for most, if that is `least` or more. Of equals, the first listed."""
        text = self.pattern("figure_of_speech").sub(" ", " ".join(texts)).lower()
        hits: dict[str, float] = dict.fromkeys(self._data["topics"], 0)
        if self.spaced:
            found = [word if word in self._topics else stem(word) for word in self.substance(text)]
        else:
            found = [word for word in self._topics if word in text]
        for word in self._topics.keys() & found:
            hits[self._topics[word]] += _AMBIGUOUS if word in self._ambiguous else 1
        for topic, phrase in self._phrases.items():
            hits[topic] += _PHRASE * bool(phrase.search(text))
        best = max(hits, key=lambda topic: hits[topic])
        return best if hits[best] >= least else None

    @cached_property
    def _empty_words(self) -> frozenset[str]:
        return self.words("common") | self.words("vague")

    @cached_property
    def _topics(self) -> dict[str, str]:
        listings = self._data["topics"].items()
        return {self._key(word): topic for topic, listed in listings for word in listed.split()}

    @cached_property
    def _phrases(self) -> dict[str, re.Pattern[str]]:
        return {topic: self._compile(source) for topic, source in self._data.get("phrases", {}).items()}

    @cached_property
    def _ambiguous(self) -> frozenset[str]:
        return frozenset(map(self._key, self.words("ambiguous")))

    def _key(self, word: str) -> str:
        return stem(word) if self.spaced and word not in self.words("unstemmed") else word

    @cached_property
    def _rewrites(self) -> list[tuple[re.Pattern[str], str]]:
        return [(self._compile(old), new) for old, new in self._data.get("rewrites", ())]

    def _cues(self, table: str) -> tuple[Cue, ...]:
        return tuple(
            Cue(**{**entry, "pattern": self._compile(entry["pattern"])})
            for entry in self._data.get(table, ())
        )

    def _clause_cues(self, table: str) -> tuple[ClauseCue, ...]:
        return tuple(
            ClauseCue(**{**entry, "pattern": self._compile(entry["pattern"], re.IGNORECASE)})
            for entry in self._data.get(table, ())
        )

    def _compile(self, source: str | list[str] | None, flags: int = 0, frame: str = "%s") -> re.Pattern[str]:
        if not source:
            return re.compile(_NEVER)
        return re.compile(frame % self._expand(source), flags)

    def _expand(self, source: str | list[str]) -> str:
        joined = re.sub(r"\n\s*", "", source if isinstance(source, str) else "|".join(source))
        return _TERM.sub(lambda term: f"(?:{self._expand(self._data['terms'][term[1]])})", joined)


@cache
def _all() -> dict[str, Language]:
    paths = sorted(files(__package__).joinpath("cues").iterdir(), key=lambda path: path.name)
    codes = {path.name.removesuffix(".toml"): path for path in paths if path.name.endswith(".toml")}
    return {code: Language(tomllib.loads(path.read_text("utf-8"))) for code, path in codes.items()}


def languages() -> dict[str, str]:
    """The name of each language that has cues, by its code."""
    return {code: language.name for code, language in _all().items()}


@cache
def fillers() -> frozenset[str]:
    """The words, of any language, that a repeat may add or drop."""
    return frozenset().union(*(language.words("fillers") for language in _all().values()))


@lru_cache(maxsize=8192)
def themes(text: str) -> frozenset[str]:
    """The stems that could mark an interest, were the speaker to return to them."""
    spoken = detect(text)
    ordinary = spoken.words("everyday") | spoken.words("not_names")
    telling = (word for word in spoken.substance(text) if word not in ordinary)
    return frozenset(each for word in telling for each in stems(word) if len(each) > 2 or not each.isascii())


def language(code: str = _DEFAULT) -> Language:
    return _all()[code]


def detect(text: str, otherwise: Language | None = None) -> Language:
    """By script, then by common words. A text too short to tell is in the language of the one before."""
    sample = text[:400].lower()
    found = _WORD.findall(sample)
    if not sample.isascii():
        if _KANA.search(sample) and len(_KANA.findall(sample)) >= len(found):
            return language("ja")
        if _HAN.search(sample) and len(_HAN.findall(sample)) >= len(found):
            return language("zh")
        if len(_CYRILLIC.findall(sample)) > len(sample) / 4:
            return language("ru")
    distinct = set(found)
    candidates = (otherwise or language(), language(), *_all().values())
    return max(candidates, key=lambda each: len(distinct & each.words("common")))
