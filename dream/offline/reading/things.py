"""What a clause is about, in a form that tells whether another clause is about the same."""

import re
from dataclasses import dataclass, replace

from brain.text.words import stem, stems, words
from dream.offline.reading.clauses import restored
from dream.offline.reading.language import Language, detect
from dream.offline.reading.names import known_kind

_SORTS = ("of_books", "of_films", "of_music", "of_travel")
_NAME = re.compile(
    r"(?:the )?(?:§\d+|[^\Wa-z_][\w.&+#'-]*(?: (?:(?:of|on|in|the|de|&) )*[^\Wa-z_][\w.&+#'-]*)*)"
)
_ARTICLE = re.compile(r"(?:an?|the|my|our|some|to) ")
_CENTURY = re.compile(r"^(?:19|20)(?=\d0s$)")
_LONGEST = 6
_LONGEST_PHRASE = 8


@dataclass(frozen=True, slots=True)
class Thing:
    name: str
    """As it was said, without what limits it."""
    phrase: str
    """With what limits it: "coffee after lunch"."""
    core: tuple[str, ...]
    """The stems that tell it from other things."""
    sorts: frozenset[str]
    """Whether it was called a book, film and so on."""
    scope: frozenset[str]
    """The stems of what limits it."""
    proper: bool
    as_subject_matter: bool = False
    """Books about war are not war."""
    is_plain: bool = True
    """False if the phrase means nothing outside its sentence, as "songs from that time" does not."""
    is_aspect: bool = False
    """Whether it is only one side of the thing: "how Le Guin writes"."""

    @property
    def spellings(self) -> list[tuple[str, ...]]:
        """The stems to search for: the 80s are also the 1980s."""
        terms = tuple(each for each in self.core if each.isalnum())
        in_full = (tuple(re.sub(r"^(?=\d0s$)", century, each) for each in terms) for century in ("19", "20"))
        return list(dict.fromkeys((terms, *in_full)))

    def covers(self, other: "Thing") -> bool:
        """Whether giving this up gives up the other: "Redis" covers "Redis for queues"."""
        alike = not self.sorts or not other.sorts or bool(self.sorts & other.sorts)
        told_alike = other.is_aspect or self.as_subject_matter == other.as_subject_matter
        same = self.core == other.core and (told_alike or bool(self.sorts & other.sorts))
        return same and alike and self.scope <= other.scope

    def is_taken_up(self, reply: str) -> bool:
        heads = {self.core[-1], *(terms[-1] for terms in self.spellings if terms)}
        named = not heads.isdisjoint(stems(reply))
        return named or bool(detect(reply).pattern("going_on").match(reply))

    def is_asked_about(self, reply: str) -> bool:
        return self.is_taken_up(reply) and bool(detect(reply).pattern("asking_why").search(reply))

    def equals(self, other: "Thing") -> bool:
        return self.covers(other) and (self.scope, self.sorts) == (other.scope, other.sorts)


def trimmed_thing(text: str, spoken: Language) -> str:
    return spoken.pattern("thing_end").sub("", text).strip(" ,")


def named_thing(name: str, limit: str, spoken: Language) -> Thing:
    """A thing whose name is already known, limited by whatever the other words say."""
    around = _Phrase(spoken, ())
    return Thing(name, name, around.core(name), frozenset(), frozenset(around.telling(limit)), proper=True)


def things(text: str, quotations: tuple[str, ...], spoken: Language, limit: str = "") -> list[Thing | None]:
    """The things that a verb's object lists, with None for one that only its context could identify."""
    first, *others = spoken.pattern("thing_parallel").split(text)
    # "Redis for queues and Postgres for orders" limits each in its own way.
    parts = [first, *others] if spoken.pattern("thing_scope").search(first) else [text]
    return [each for part in parts for each in _alike(trimmed_thing(part, spoken), quotations, spoken, limit)]


def _alike(text: str, quotations: tuple[str, ...], spoken: Language, limit: str) -> list[Thing | None]:
    if aspect := spoken.pattern("aspect").fullmatch(text):
        whole = _Phrase(spoken, quotations).thing(aspect[1])
        return [whole and replace(whole, scope=frozenset(stems(aspect[2])), is_plain=False, is_aspect=True)]
    frame = spoken.pattern("thing_frame").match(text)
    lead, text = (frame[0], text[frame.end() :]) if frame else ("", text)
    if period := spoken.pattern("works_from").fullmatch(text):
        text = f"{period[2]} {period[1]}"
    matter = spoken.pattern("subject_matter").match(text)
    about, text = (matter[0], text[matter.end() :]) if matter else ("", text)
    name = _NAME.match(text)
    scope = spoken.pattern("thing_scope").search(text, name.end() if name else 0)
    head, tail = (text[: scope.start()], text[scope.start() :]) if scope else (text, "")
    around = _Phrase(spoken, quotations, lead, about, tail, limit)
    listed = [around.thing(each) for each in ([head] if about else _listed(head, spoken))]
    # If one item cannot be made out, this may be no list at all.
    found = [each for each in listed if each]
    if len(found) < len(listed):
        return [None]
    # Nor may "hot and dry places" be, so a fact takes such words whole.
    simple = not tail and all(each.proper or " " not in each.name for each in found)
    if simple or len(found) == 1:
        return list(found)
    phrase = around.restored(text)
    plain = all(each.is_plain for each in found) and len(phrase.split()) <= _LONGEST_PHRASE
    return [replace(each, phrase=phrase, is_plain=plain) for each in found]


def _listed(text: str, spoken: Language) -> list[str]:
    """Single capitalised words that "and" joins may be one title, unless they are known names."""
    items = spoken.pattern("thing_list").split(text)
    title = all(each.istitle() and " " not in each and not known_kind(each, spoken) for each in items)
    one_makers = spoken.pattern("makers_work").search(text) and "'" in items[0] and "'" not in items[-1]
    return [text] if title or one_makers or text.lower() in spoken.words("pairs") else items


@dataclass(frozen=True, slots=True)
class _Phrase:
    """The words round one or more things: "reading | books about | war | before bed"."""

    spoken: Language
    quotations: tuple[str, ...]
    lead: str = ""
    about: str = ""
    tail: str = ""
    limit: str = ""
    """What limits the things from elsewhere in the clause."""

    def thing(self, said: str) -> Thing | None:
        spoken = self.spoken
        work = spoken.pattern("makers_work").search(said)
        head = said[: work.start()] if work else said
        proper = bool(_NAME.fullmatch(head) or known_kind(head, spoken))
        bare = head[article.end() :] if (article := _ARTICLE.match(head)) else head
        unclear = spoken.pattern("not_a_thing").match(head if head.startswith("the ") else bare)
        name = self.restored(bare)
        empty = not spoken.substance(name) and not re.search(r"[\d+#]", name)
        if (unclear and not proper) or empty or len(name.split()) > _LONGEST:
            return None
        told = stems(f"{self.lead} {self.about} {self.restored(said)} {self.tail}")
        sorts = frozenset(sort for sort in _SORTS if not self._stems_of(sort).isdisjoint(told))
        scope = frozenset(self.telling(self.restored(f"{self.tail} {self.limit}")))
        phrase = self.restored(self.about + bare + (self.tail if scope or not proper else ""))
        plain = not spoken.pattern("points_away").search(self.tail) and len(phrase.split()) <= _LONGEST_PHRASE
        return Thing(name, phrase, self.core(name), sorts, scope, proper, bool(self.about), plain)

    def core(self, name: str) -> tuple[str, ...]:
        return (*(self.telling(name) or stems(name)), *re.findall(r"[+#]+", name))

    def restored(self, text: str) -> str:
        return restored(text, self.quotations)

    def _stems_of(self, listed: str) -> set[str]:
        return set(map(stem, self.spoken.words(listed)))

    def telling(self, text: str) -> list[str]:
        empty = set().union(*map(self._stems_of, (*_SORTS, "of_anything")))
        said = (stem(word) for word in words(text) if word not in self.spoken.words("common"))
        return [_CENTURY.sub("", each) for each in said if each not in empty]
