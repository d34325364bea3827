"""Scoring the candidates, with the request's weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from heapq import nlargest
from operator import attrgetter
from typing import Any

from brain.hits import Hit
from brain.search import candidates, question, relevance, schema, signals
from brain.search.candidates import Candidate, Pool, VectorQuery
from brain.search.index_view import IndexView, idf
from brain.search.request import Request
from brain.search.signals import Citations
from brain.search.terms import analyse, plain_words

_DEPTH = 80
_MOST_SPARE = 100
_CLAIM_DEPTH = 30
_SEEDS = 20
_LEADING_CLAIMS = 5

_UNRELATED, _RELATED = 0.12, 0.4
"""A cosine under the first means nothing, and the best one counts in full only from the second."""
_LEAST_SPAN = 0.02
_PRESUMED_NEARNESS = 0.5
"""A passage that awaits its vector is taken to match by meaning this share of what it does by words."""
_DAYS_TOLD_AFTER = 7
_MONTH_DAYS = 31
_FULL_PRIOR_FROM = 1.5

_LITERAL_FIRST = 5
_LITERAL_EDGE = 0.01


def rank(
    view: IndexView, request: Request, asked: question.Question, nearest: VectorQuery | None
) -> list[Hit]:
    depth = max(_DEPTH, request.limit + min(request.limit, _MOST_SPARE))
    while True:
        ranking = _Ranking(view, request, asked, nearest, depth)
        if ranking.is_unrelated():
            return []
        hits = distinct(ranking.candidates(), request)
        if len(hits) == request.limit or not ranking.has_more():
            return hits
        depth *= 4


class _Ranking:
    def __init__(
        self,
        view: IndexView,
        request: Request,
        asked: question.Question,
        nearest: VectorQuery | None,
        depth: int,
    ) -> None:
        self._view, self._request, self._asked, self._depth = view, request, asked, depth
        self._weights = request.weights
        self._turns: Pool | None = None
        self._claims: Pool | None = None
        self._successors: dict[Candidate, list[Candidate]] = {}
        self._citations: Citations | None = None
        self._lookalikes: set[int] = set()
        """The keys of those that have an identifier's parts, where others have it as it is spelt."""
        claim_depth = depth * _CLAIM_DEPTH // _DEPTH
        if request.area in (None, "sessions"):
            self._turns = candidates.turn_pool(view, request, asked, depth)
        if view.claims.size and (request.area != "sessions" or request.uses("citations")):
            self._claims = candidates.claim_pool(view, request, asked, claim_depth)
        self._pools = [pool for pool in (self._turns, self._claims) if pool]
        self._is_hybrid = nearest is not None
        if nearest:
            least = relevance.min_cosine(view, asked, self._pools)
            if self._turns:
                self._turns.add_nearest(schema.TURNS, nearest, depth, least)
            if self._claims:
                self._claims.add_nearest(schema.CLAIMS, nearest, claim_depth, least)

    def has_more(self) -> bool:
        return any(pool.has_more for pool in self._pools)

    def is_unrelated(self) -> bool:
        if self._is_hybrid and relevance.is_off_topic(self._view, self._asked, self._pools):
            return True
        return relevance.lacks_identifier(self._asked, self._pools)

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
        for pool in self._pools:
            self._mark_exact(pool)
        # Those that also spell a keyword as it was typed come before those that have only its parts.
        literal = {each for each in literal if each.exact} or literal
        self._match()
        if claims and turns and self._request.uses("citations"):
            self._citations = Citations(claims, turns, self._request)
            self._citations.lend()
        found: list[Candidate] = []
        if turns:
            self._choose_passages(turns, literal)
            self._score_turns(turns)
            found += turns.members.values()
        if claims and shows_claims:
            self._score_claims(claims, linked)
            found += claims.members.values()
        return literal_first(found, literal, self._successors)

    def _mark_exact(self, pool: Pool) -> None:
        """The rarer an identifier, the more it counts."""
        turns, identifiers = self._view.turns, self._asked.identifiers
        for terms in identifiers:
            count = max(min(turns.count_in("exact", term) for term in terms), 1)
            share = idf(count, turns.size + 1) / idf(1, turns.size + 1) / len(identifiers)
            exact = pool.add_literal(self._depth, terms, "exact")
            for each in exact:
                each.exact += share
            if exact:
                parts = set(analyse(" ".join(plain_words(" ".join(terms))))[0])
                self._lookalikes.update(each.key for each in pool.add_literal(self._depth, parts))
        self._lookalikes -= {each.key for each in pool.passages.values() if each.exact}

    def _demote_lookalikes(self, candidates: Iterable[Candidate]) -> None:
        for each in candidates:
            if each.key in self._lookalikes:
                each.score *= self._weights.lookalike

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
        unembedded = {each for pool in self._pools for each in pool.unembedded}
        for each, share, score in zip(everything, shares, words, strict=True):
            nearness = max(each.meaning - floor, 0)
            each.match = (1 - by_meaning) * score / best + by_meaning * share * nearness / span
            if each in unembedded:
                each.match += by_meaning * _PRESUMED_NEARNESS * score / best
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
        return weights.pasted if flags & schema.PASTED else 1

    def _choose_passages(self, pool: Pool, literal: Set[Candidate]) -> None:
        """A turn is as good as its best passage. A literal one, if it has any, is the one shown."""
        pool.members = {}
        passages = pool.passages.values()
        for passage in sorted(passages, key=lambda each: (each not in literal, -each.match - each.cited)):
            shown = pool.members.setdefault(passage.key, passage)
            shown.match, shown.cited = max(shown.match, passage.match), max(shown.cited, passage.cited)

    # Turns

    def _score_turns(self, pool: Pool) -> None:
        matched = [each for each in pool.members.values() if each.match]
        by_session, related = self._session_scores(matched)
        lending = matched if self._request.uses("neighbours") else []
        lent = self._lent(turn for turn in lending if not turn.flags & schema.WORK)
        work = signals.Exchanges(pool, [turn for turn in lending if turn.flags & schema.WORK])
        if self._asked.is_phrase:
            openings = [file << schema.POSITION_BITS | 1 for file in related]
            pool.add_keys([*sorted(lent, key=lent.__getitem__)[-3 * self._request.limit :], *openings])
            pool.add_bounds(work.around_best(_SEEDS))
        turns, weights = list(pool.members.values()), self._weights
        for turn in turns:
            in_session = by_session.get(turn.key >> schema.POSITION_BITS, 0)
            if turn.flags & schema.WORK:
                turn.score = signals.work_turn_score(turn, in_session, weights)
            else:
                turn.score = turn.match + lent.get(turn.key, 0) + in_session
        work.lend([turn for turn in turns if turn.flags & schema.WORK], weights)
        self._add_speakers(turns)
        self._add_dates(pool, turns)
        turns = [
            turn
            for turn in turns
            if turn.score > 0 and (turn.match or turn.words or turn.cited or self._admits(turn))
        ]
        if self._request.uses("priors"):
            # Keywords ask for the text that has them, not for a likely answer.
            share = 1 if self._asked.is_phrase else weights.keyword_priors
            self._add_priors((turn for turn in turns if not turn.flags & schema.WORK), share)
            signals.add_work_priors([turn for turn in turns if turn.flags & schema.WORK], weights, share)
        pool.members = {turn.key: turn for turn in turns}
        self._demote_lookalikes(turns)
        if self._citations:
            self._citations.put_current_first()
        _demote_closed(turns, self._weights.closed)

    def _admits(self, turn: Candidate) -> bool:
        """Whether a turn that does not match may be a hit."""
        asked = self._asked
        return (asked.is_phrase or bool(asked.periods or asked.speakers)) and not turn.flags & schema.CLOSED

    def _lent(self, matched: Iterable[Candidate]) -> dict[int, float]:
        weights = self._weights
        steps = ((1, weights.one_on), (2, weights.two_on), (-1, weights.one_back), (-2, weights.two_back))
        lent: dict[int, float] = {}
        for turn in matched:
            for step, weight in steps:
                lent[turn.key + step] = lent.get(turn.key + step, 0) + weight * turn.match
            if turn.flags & schema.QUESTION:
                lent[turn.key + 1] += weights.answer * turn.match
        return lent

    def _session_scores(self, matched: Iterable[Candidate]) -> tuple[dict[int, float], list[int]]:
        """What each session adds to its turns, and the sessions that are best as a whole."""
        request, part, weights = self._request, self._view.sessions, self._weights
        best: dict[int, float] = {}
        telling: dict[int, float] = {}
        at_work = set()
        for turn in matched:
            file = turn.key >> schema.POSITION_BITS
            if turn.match > best.get(file, 0) and not turn.flags & schema.CLOSED:
                best[file], telling[file] = turn.match, turn.telling / schema.FIRST_PERSON_STEPS
                if turn.flags & schema.WORK:
                    at_work.add(file)
        whole, scores = {}, {}
        if request.uses("session"):
            whole = signals.match_sessions(part, self._asked.terms, self._depth // 2)
            for file in best | whole:
                of_best = weights.work_session if file in at_work else weights.best_in_session
                of_whole = weights.work_whole_session if file in at_work else weights.whole_session
                of_whole = weights.per_session_whole if request.per_session else of_whole
                scores[file] = of_best * best.get(file, 0) + of_whole * whole.get(file, 0)
        if request.uses("feedback") and request.per_session and self._asked.is_phrase and best:
            leading = _mix(
                (best, 1), ({file: whole.get(file, 0) for file in best}, 1), (telling, weights.telling)
            )
            alike = {
                file: score**0.5
                for file, score in signals.similar_sessions(part, leading, self._depth).items()
            }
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

    def _add_priors(self, turns: Iterable[Candidate], share: float) -> None:
        """What makes a turn likely to be evidence, whatever the question."""
        weights = self._weights
        dated = weights.gives_time if self._asked.asks_time else 0
        of_flag = {schema.FIRST_PERSON: weights.tells, schema.QUESTION: weights.asks, schema.DATED: dated}
        telling, length, opens = weights.telling, weights.length, weights.opens
        by_flags: dict[int, float] = {}
        for turn in turns:
            if turn.flags not in by_flags:
                by_flags[turn.flags] = sum(weight for flag, weight in of_flag.items() if turn.flags & flag)
            prior = by_flags[turn.flags] + telling * turn.telling / schema.FIRST_PERSON_STEPS
            if turn.flags & schema.USER:
                prior += length * schema.LENGTH_SHARES[turn.length] + opens * (
                    turn.key & schema.MAX_POSITION == 1
                )
            turn.score += max(prior, 0) * share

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
        self._demote_lookalikes(pool.members.values())
        if self._citations:
            self._citations.lift_claims()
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


def literal_first(
    found: Iterable[Candidate], literal: Set[Candidate], successors: Mapping[Candidate, Sequence[Candidate]]
) -> list[Candidate]:
    """Best first, once a few `literal` matches are raised to lead: those that stand, then the closed ones.

    A closed claim takes its successor along, so the new value still comes before the old.
    """
    ranked = _best_first(found)
    standing = {each for each in literal if not each.flags & schema.CLOSED}
    closed = {new for old in literal for new in (old, *successors.get(old, ()))} - standing
    wanted = (each for group in (standing, closed) if group for each in ranked if each in group)
    leading: list[Candidate] = []
    hits = set()
    for each, fields in _read(wanted, per_session=False):
        hits.add(fields.get("claim") or each.key)
        if len(hits) > _LITERAL_FIRST:
            break
        leading.append(each)
    if not leading:
        return ranked
    floor = next((each.score for each in ranked if each not in leading), 0)
    for each in reversed(leading):
        if each.score < floor:
            each.score = floor + _LITERAL_EDGE
        floor = each.score
    return _best_first(ranked)


def _best_first(found: Iterable[Candidate]) -> list[Candidate]:
    return sorted(
        (each for each in found if each.score > 0), key=lambda each: (-each.score, -each.day, each.key)
    )


def distinct(candidates: Iterable[Candidate], request: Request) -> list[Hit]:
    """One hit for all the copies of a claim or, if that was asked for, for each session."""
    hits: dict[object, Hit] = {}
    for candidate, fields in _read(candidates, request.per_session):
        hit = Hit(**fields, score=round(candidate.score, 4))
        hits.setdefault((hit.session or hit.path) if request.per_session else hit.claim or candidate.key, hit)
        if len(hits) == request.limit:
            break
    return list(hits.values())


def _read(candidates: Iterable[Candidate], per_session: bool) -> Iterator[tuple[Candidate, dict[str, Any]]]:
    """Each with its stored hit. Where sessions are ranked, only the first turn of each is worth reading."""
    read = set()
    for each in candidates:
        file = each.key >> schema.POSITION_BITS
        if file not in read:
            fields = each.part.stored(each.address)["hit"]
            if per_session and "speaker" in fields:
                read.add(file)
            yield each, fields
