"""Scoring the candidates, with the request's weights."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Set
from typing import Any
from heapq import nlargest
from operator import attrgetter

from brain.hits import Hit
from brain.search import gathering, ordering, question, schema, sessions
from brain.search.gathering import Candidate, Nearest, Pool
from brain.search.request import Request
from brain.search.view import Part, View, rarity

_DEPTH = 80
_CLAIM_DEPTH = 30
_SEEDS = 20
_LEADING_CLAIMS = 5
_REPLACEMENTS_FOLLOWED = 8

_UNRELATED, _RELATED = 0.12, 0.4
"""A cosine under the first means nothing, and the best one counts in full only from the second."""
_LEAST_SPAN = 0.02
_DAYS_TOLD_AFTER = 7
_MONTH_DAYS = 31
_FULL_PRIOR_FROM = 1.5

_LENGTH_SHARES = [math.log1p(length) / math.log1p(schema.LONGEST) for length in range(schema.LONGEST + 1)]


def rank(view: View, request: Request, asked: question.Question, nearest: Nearest | None) -> list[Hit]:
    depth = max(_DEPTH, request.limit * 2)
    while True:
        ranking = _Ranking(view, request, asked, nearest, depth)
        hits = ordering.distinct(ranking.candidates(), request)
        if len(hits) == request.limit or not ranking.has_more():
            return hits
        depth *= 4


class _Ranking:
    def __init__(
        self, view: View, request: Request, asked: question.Question, nearest: Nearest | None, depth: int
    ) -> None:
        self._view, self._request, self._asked, self._depth = view, request, asked, depth
        self._weights = request.weights
        self._turns: Pool | None = None
        self._claims: Pool | None = None
        self._successors: dict[Candidate, list[Candidate]] = {}
        self._outdated: set[int] = set()
        """The turns behind superseded claims that match."""
        if request.area in (None, "sessions"):
            self._turns = gathering.turn_pool(view, request, asked, depth)
            if nearest:
                self._turns.add_nearest(schema.TURNS, nearest, depth)
        if view.claims.size and (request.area != "sessions" or request.uses("citations")):
            claim_depth = depth * _CLAIM_DEPTH // _DEPTH
            self._claims = gathering.claim_pool(view, request, asked, claim_depth)
            if nearest:
                self._claims.add_nearest(schema.CLAIMS, nearest, claim_depth)

    def has_more(self) -> bool:
        return any(pool.has_more for pool in (self._turns, self._claims) if pool)

    def candidates(self) -> list[Candidate]:
        turns, claims = self._turns, self._claims
        shows_claims = self._request.area != "sessions"
        linked = set()
        if claims and shows_claims and self._asked.near:
            linked = {
                each.key for each in claims.add(_CLAIM_DEPTH, claims.part.among("near", self._asked.near))
            }
        pools = [pool for pool in (turns, claims if shows_claims else None) if pool]
        literal = {each for pool in pools for each in pool.add_literal(self._depth, self._asked.keywords)}
        for pool in filter(None, (turns, claims)):
            self._mark_exact(pool)
        # Those that also spell a keyword as it was typed come before those that have only its parts.
        literal = {each for each in literal if each.exact} or literal
        self._match()
        if claims and turns and self._request.uses("citations"):
            self._follow_citations(claims, turns)
        found: list[Candidate] = []
        if turns:
            self._choose_passages(turns, literal)
            self._score_turns(turns)
            found += turns.members.values()
        if claims and shows_claims:
            self._score_claims(claims, linked)
            found += claims.members.values()
        return ordering.literal_first(found, literal, self._successors)

    def _mark_exact(self, pool: Pool) -> None:
        """The rarer an identifier, the more it counts."""
        turns, identifiers = self._view.turns, self._asked.identifiers
        for terms in identifiers:
            count = max(min(map(turns.count_exact, terms)), 1)
            share = rarity(count, turns.size + 1) / rarity(1, turns.size + 1) / len(identifiers)
            for each in pool.add_literal(self._depth, terms, "exact"):
                each.exact += share

    def _match(self) -> None:
        """Words and meaning, each as a share of the best. Turns set the scale, whatever the claims."""
        turns = list(self._turns.passages.values()) if self._turns else []
        claims = list(self._claims.passages.values()) if self._claims else []
        by_flags = {flags: self._share(flags) for flags in {each.flags for each in turns}}
        shares = [by_flags[each.flags] for each in turns] + [1] * len(claims)
        everything = turns + claims
        words = [each.words * share for each, share in zip(everything, shares, strict=True)]
        best = max(max(words[: len(turns)], default=0), max(words, default=0) / 2) or 1
        cosines = sorted((each.meaning for each in turns or claims if each.meaning), reverse=True)
        floor = max(_UNRELATED, cosines[_DEPTH - 1] if len(cosines) >= _DEPTH else 0)
        span = max([_RELATED, floor + _LEAST_SPAN, *cosines[:1]]) - floor
        by_meaning = self._weights.meaning if any(each.meaning for each in everything) else 0
        for each, share, score in zip(everything, shares, words, strict=True):
            nearness = max(each.meaning - floor, 0)
            each.match = (1 - by_meaning) * score / best + by_meaning * share * nearness / span
            each.match += self._weights.exact * share * each.exact

    def _share(self, flags: int) -> float:
        """How much of a passage's match counts, given what kind of text it is."""
        weights = self._weights
        if not self._request.uses("priors"):
            return 1
        if not flags & schema.WORK:
            return 1 if flags & schema.USER else weights.not_user
        if flags & schema.MACHINE:
            return weights.output
        if flags & schema.NARRATION:
            return weights.narration
        return (weights.pasted if flags & schema.PASTED else 1) * (1 if flags & schema.USER else weights.x_asst)

    def _follow_citations(self, claims: Pool, turns: Pool) -> None:
        """A claim lends its match to its turns. A superseded one lends it to those of its successor."""
        weights = self._weights
        lent: dict[int, float] = {}
        quotes: dict[int, str] = {}
        outdated: set[int] = set()
        for claim in nlargest(int(weights.x_claims), claims.members.values(), key=attrgetter("match")):
            if not claim.match:
                break
            stored = claims.part.stored(claim.address)
            if claim.flags & schema.CLOSED:
                standing = _standing_successor(claims.part, stored["by"]) if self._request.uses("links") else None
                if standing is None:
                    continue
                outdated.update(key for key, _ in stored["cites"])
                stored = standing
            for key, quote in stored["cites"][:_SEEDS]:
                lent.setdefault(key, min(claim.match, weights.x_cap))
                quotes.setdefault(key, quote)
        self._outdated = outdated - lent.keys()
        for passage in turns.add_quoted(quotes):
            match = lent[passage.key]
            extra = weights.work_cited if passage.flags & schema.WORK else weights.cited_extra
            passage.match = max(passage.match, weights.cited * match) + extra * match

    def _choose_passages(self, pool: Pool, literal: Set[Candidate]) -> None:
        """A turn is as good as its best passage, and somewhat better for a second."""
        seconds: dict[int, float] = {}
        pool.members = {}
        for each in sorted(pool.passages.values(), key=lambda each: (each not in literal, -each.match)):
            if pool.members.setdefault(each.key, each) is not each:
                seconds.setdefault(each.key, each.match)
        for key, match in seconds.items():
            pool.members[key].match += self._weights.second_passage * match

    # Turns

    def _score_turns(self, pool: Pool) -> None:
        matched = [each for each in pool.members.values() if each.match]
        by_session, related = self._session_scores(matched)
        lent = self._lent(pool, matched) if self._request.uses("neighbours") else {}
        if self._asked.is_phrase:
            openings = [file << schema.PLACE_BITS | 1 for file in related]
            pool.add_keys([*sorted(lent, key=lent.__getitem__)[-3 * self._request.limit :], *openings])
        turns = list(pool.members.values())
        for turn in turns:
            turn.score = turn.match + lent.get(turn.key, 0) + by_session.get(turn.key >> schema.PLACE_BITS, 0) * (self._weights.work_session if turn.flags & schema.WORK else 1)
        self._add_speakers(turns)
        self._add_dates(pool, turns)
        turns = [
            turn for turn in turns if turn.score > 0 and (turn.match or turn.words or self._admits(turn))
        ]
        if self._request.uses("priors"):
            self._add_priors(turn for turn in turns if not turn.flags & schema.WORK)
            self._add_work_priors([turn for turn in turns if turn.flags & schema.WORK])
        for turn in turns:
            if turn.key in self._outdated:
                turn.score *= self._weights.outdated
        pool.members = {turn.key: turn for turn in turns}
        _demote_closed(turns, self._weights.closed)

    def _admits(self, turn: Candidate) -> bool:
        """Whether a turn that does not match may be a hit."""
        asked = self._asked
        return (asked.is_phrase or bool(asked.periods or asked.speakers)) and not turn.flags & schema.CLOSED

    def _lent(self, pool: Pool, matched: list[Candidate]) -> dict[int, float]:
        weights = self._weights
        steps = ((1, weights.one_on), (2, weights.two_on), (-1, weights.one_back), (-2, weights.two_back))
        lent: dict[int, float] = {}
        working = [turn for turn in matched if turn.flags & schema.WORK]
        partners = pool.part.column("partner", [turn.address for turn in working])
        for turn, partner in zip(working, partners, strict=True):
            if partner:
                key = turn.key & ~schema.LAST_PLACE | min(partner, schema.LAST_PLACE)
                weight = weights.to_conclusion if turn.flags & schema.USER else weights.to_prompt
                lent[key] = lent.get(key, 0) + weight * turn.match
            if not turn.flags & schema.MACHINE:
                lent[turn.key + 1] = lent.get(turn.key + 1, 0) + weights.x_on * turn.match
                lent[turn.key - 1] = lent.get(turn.key - 1, 0) + weights.x_back * turn.match
        for turn in matched:
            if turn.flags & schema.WORK:
                continue
            for step, weight in steps:
                lent[turn.key + step] = lent.get(turn.key + step, 0) + weight * turn.match
            if turn.flags & schema.ASKS:
                lent[turn.key + 1] += weights.answer * turn.match
        return lent

    def _session_scores(self, matched: Iterable[Candidate]) -> tuple[dict[int, float], list[int]]:
        """What each session adds to its turns, and the sessions that are best as a whole."""
        request, part, weights = self._request, self._view.sessions, self._weights
        best: dict[int, float] = {}
        telling: dict[int, float] = {}
        for turn in matched:
            file = turn.key >> schema.PLACE_BITS
            if turn.match > best.get(file, 0) and not turn.flags & schema.CLOSED:
                best[file], telling[file] = turn.match, turn.telling / schema.TELLING_STEPS
        whole = (
            sessions.matching(part, self._asked.terms, self._depth // 2) if request.uses("session") else {}
        )
        scores = _mix(
            (best, weights.best_in_session if request.uses("session") else 0),
            (whole, weights.per_session_whole if request.per_session else weights.whole_session),
        )
        if request.uses("feedback") and request.per_session and self._asked.is_phrase and best:
            leading = _mix(
                (best, 1), ({file: whole.get(file, 0) for file in best}, 1), (telling, weights.telling)
            )
            alike = {file: score**0.5 for file, score in sessions.alike(part, leading, self._depth).items()}
            scores = _mix((scores, 1), (alike, weights.per_session_alike))
        related = nlargest(request.limit * 2, scores, key=scores.__getitem__) if request.per_session else []
        return scores, related

    def _add_speakers(self, turns: Iterable[Candidate]) -> None:
        weight = self._weights.speaker
        if named := {schema.speaker_number(name): share for name, share in self._asked.speakers.items()}:
            for turn in turns:
                turn.score += weight * named.get(turn.speaker, 0)

    def _add_dates(self, pool: Pool, turns: list[Candidate]) -> None:
        periods, weights = self._asked.periods, self._weights
        if not periods:
            return
        weight = weights.per_session_date if self._request.per_session else weights.date
        for turn, packed in zip(
            turns, pool.part.column("mentioned", [each.address for each in turns]), strict=True
        ):
            turn.score += weight * _timeliness(turn.day, periods)
            days = schema.unpack_days(packed)
            if any(
                _overlap(days, period) and len(days) <= max(len(period), _MONTH_DAYS) for period in periods
            ):
                turn.score += weights.mentioned

    def _add_priors(self, turns: Iterable[Candidate]) -> None:
        """What makes a turn likely to be evidence, whatever the question."""
        weights = self._weights
        dated = weights.gives_time if self._asked.asks_time else 0
        of_flag = {schema.TELLS: weights.tells, schema.ASKS: weights.asks, schema.DATED: dated}
        telling, length, opens = weights.telling, weights.length, weights.opens
        # Keywords ask for the text that has them, not for a likely answer.
        share = 1 if self._asked.is_phrase else weights.keyword_priors
        by_flags: dict[int, float] = {}
        for turn in turns:
            if turn.flags not in by_flags:
                by_flags[turn.flags] = sum(weight for flag, weight in of_flag.items() if turn.flags & flag)
            prior = by_flags[turn.flags] + telling * turn.telling / schema.TELLING_STEPS
            if turn.flags & schema.USER:
                prior += length * _LENGTH_SHARES[turn.length] + opens * (turn.key & schema.LAST_PLACE == 1)
            turn.score += max(prior, 0) * share

    def _add_work_priors(self, turns: list[Candidate]) -> None:
        """In a project, what was asked and concluded is the evidence, and the later word is likelier to hold."""
        weights = self._weights
        share = 1 if self._asked.is_phrase else weights.keyword_priors
        days = sorted(turn.day for turn in nlargest(_SEEDS, turns, key=attrgetter("score")))
        for turn in turns:
            turn.score *= 1 + weights.recent * (bisect_left(days, turn.day) / len(days) - 0.5)
            if not turn.flags & (schema.MACHINE | schema.NARRATION | schema.PASTED):
                turn.score += share * (weights.dialogue + weights.x_user * bool(turn.flags & schema.USER) + weights.x_concl * bool(turn.flags & schema.CONCLUDES) + weights.x_len * _LENGTH_SHARES[turn.length] + weights.x_open * (turn.key & schema.LAST_PLACE == 1))

    # Claims

    def _score_claims(self, pool: Pool, linked: set[int]) -> None:
        asked, weights = self._asked, self._weights
        prior = weights.claim_prior * (1 if asked.is_phrase else weights.keyword_priors)
        prior += weights.speaker * bool(asked.speakers)
        for claim in pool.members.values():
            evidence = weights.claim * claim.match + weights.date * _timeliness(claim.day, asked.periods)
            if evidence:
                extra = weights.linked * (claim.key in linked)
                extra += weights.on_page * bool(claim.flags & schema.ON_PAGE)
                claim.score = evidence + extra + prior * min(evidence / _FULL_PRIOR_FROM, 1)
        closed = [claim for claim in pool.members.values() if claim.flags & schema.CLOSED and claim.score]
        if self._request.uses("links"):
            self._lift_successors(pool, nlargest(_LEADING_CLAIMS, closed, key=attrgetter("score")))
        _demote_closed(pool.members.values(), weights.closed)

    def _lift_successors(self, pool: Pool, closed: Iterable[Candidate]) -> None:
        """Whoever finds an old value is to see the new one first, though it has other words."""
        weights = self._weights
        for claim in closed:
            if successor := pool.part.stored(claim.address)["by"]:
                for copy in pool.add(_LEADING_CLAIMS, pool.part.term("claim", successor), optional=True):
                    self._successors.setdefault(claim, []).append(copy)
                    copy.score = max(
                        copy.score,
                        weights.cited * claim.score + weights.on_page * bool(copy.flags & schema.ON_PAGE),
                    )


def _standing_successor(claims: Part, claim_id: str | None) -> Any:
    """What is stored of the current claim at the end of a chain of replacements, if there is one."""
    for _ in range(_REPLACEMENTS_FOLLOWED):
        found = claims.search(claims.term("claim", claim_id), 1).addresses if claim_id else []
        if not found:
            return None
        stored = claims.stored(found[0])
        if stored["hit"]["status"] == "current":
            return stored
        claim_id = stored["by"]
    return None


def _mix(*weighted: tuple[Mapping[int, float], float]) -> dict[int, float]:
    total: dict[int, float] = {}
    for scores, weight in weighted:
        for key, score in scores.items():
            total[key] = total.get(key, 0) + weight * score
    return total


def _timeliness(day: int, periods: Iterable[range]) -> float:
    """One within a period, and a half just around it: things are told some days after they happen."""
    return max(
        (
            1 if day in days else 0.5 * (days.start - 1 <= day < days.stop + _DAYS_TOLD_AFTER)
            for days in periods
        ),
        default=0,
    )


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def _demote_closed(candidates: Iterable[Candidate], factor: float) -> None:
    for each in candidates:
        if each.flags & schema.CLOSED:
            each.score *= factor
