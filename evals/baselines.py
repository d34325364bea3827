"""Search baselines: plain BM25 and Whoosh. Neither shares code with Brain's ranking."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from importlib.util import find_spec
from typing import Any, Protocol

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from brain.errors import BrainError
from evals.cases import TurnAddress

Passage = tuple[TurnAddress, str]

_K1, _B = 1.2, 0.75
# Lucene's English stop words, with the pronouns, auxiliaries and question words.
_STOP_WORDS = """
    a an and are as at be but by for if in into is it no not of on or such that the their then there these
    they this to was will with i me my you your he him his she her we us our them its am were been being do
    does did have has had would could should can what when where which who whom why how from about s t
"""


class Ranker(Protocol):
    def search(self, query: str, limit: int) -> list[TurnAddress]: ...


def passages(sessions: Iterable[Mapping[str, Any]], *, per_session: bool) -> Iterator[Passage]:
    """Yield each turn, or each whole session, with speaker names and the session's date in words."""
    for session in sessions:
        started = datetime.fromisoformat(session["started"])
        date = f"{started.day} {started:%B %Y}"
        turns = [f"{message.get('name', '')} {message['content']}" for message in session["messages"]]
        if per_session:
            yield (session["id"], None), "\n".join((date, *turns))
        else:
            yield from (((session["id"], n), f"{date} {turn}") for n, turn in enumerate(turns, 1))


class PlainBM25:
    """Okapi BM25 over stemmed words, without stop words."""

    def __init__(self, documents: Iterable[Passage]) -> None:
        self._analyzer = (
            TextAnalyzerBuilder(Tokenizer.simple())
            .filter(Filter.lowercase())
            .filter(Filter.custom_stopword(_STOP_WORDS.split()))
            .filter(Filter.stemmer("english"))
            .build()
        )
        self._lengths: dict[TurnAddress, int] = {}
        self._postings: dict[str, dict[TurnAddress, int]] = defaultdict(dict)
        for place, text in documents:
            terms = self._analyzer.analyze(text)
            self._lengths[place] = len(terms)
            for term, count in Counter(terms).items():
                self._postings[term][place] = count
        self._mean_length = sum(self._lengths.values()) / max(len(self._lengths), 1)

    def scores(self, query: str) -> dict[TurnAddress, float]:
        scores: dict[TurnAddress, float] = defaultdict(float)
        for term in dict.fromkeys(self._analyzer.analyze(query)):
            counts = self._postings.get(term, {})
            idf = math.log(1 + (len(self._lengths) - len(counts) + 0.5) / (len(counts) + 0.5))
            for place, count in counts.items():
                damping = _K1 * (1 - _B + _B * self._lengths[place] / self._mean_length)
                scores[place] += idf * count * (_K1 + 1) / (count + damping)
        return dict(scores)

    def search(self, query: str, limit: int) -> list[TurnAddress]:
        scores = self.scores(query)
        return sorted(scores, key=lambda place: -scores[place])[:limit]


class Whoosh:
    """Whoosh's BM25F and stemming analyser, in memory, matching any word of the query."""

    def __init__(self, documents: Iterable[Passage]) -> None:
        require_whoosh()
        from whoosh import analysis, fields
        from whoosh.filedb.filestore import RamStorage

        self._analyzer = analysis.StemmingAnalyzer(stoplist=frozenset(_STOP_WORDS.split()))
        schema = fields.Schema(place=fields.STORED, text=fields.TEXT(self._analyzer, phrase=False))
        index = RamStorage().create_index(schema)
        with index.writer() as writer:
            for place, text in documents:
                writer.add_document(place=place, text=text)
        self._searcher = index.searcher()

    def search(self, query: str, limit: int) -> list[TurnAddress]:
        from whoosh.query import Or, Term

        terms = dict.fromkeys(token.text for token in self._analyzer(query))
        hits = self._searcher.search(Or([Term("text", term) for term in terms]), limit=limit)
        return [hit["place"] for hit in hits]


def require_whoosh() -> None:
    if find_spec("whoosh") is None:
        raise BrainError(
            "The Whoosh baseline is not installed. Run `pip install 'brain-memory[evals]'`, "
            "or leave it out with `--baseline bm25`."
        )
