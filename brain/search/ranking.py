"""Scores candidate passages by a weighted sum of ranking signals, and turns the best into hits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from heapq import nlargest
from operator import attrgetter
from typing import Any

from brain.hits import Hit
from brain.search import candidates, schema, signals, thresholds
from brain.search.candidates import Candidate, Pool, VectorQuery
from brain.search.index_view import IndexView, idf
from brain.search.question import Question
from brain.search.request import Request
from brain.search.signals import Citations
from brain.search.terms import analyse
from brain.text.words import plain_words

_DEPTH = 80
_MAX_EXTRA_DEPTH = 100
_CLAIM_DEPTH = 30
_SEEDS = 20
_LEADING_CLAIMS = 5

_UNRELATED, _RELATED = 0.12, 0.4
"""A cosine below the first value counts as zero. The best cosine counts in full only above the second."""
_MIN_COSINE_SPAN = 0.02
_UNEMBEDDED_SHARE = 0.5
"""A passage that has no vector yet gets this share of its keyword match as its semantic match."""
_REPORTING_DELAY_DAYS = 7
_MONTH_DAYS = 31
_FULL_PRIOR_FROM = 1.5

_MAX_PROMOTED = 5
_PROMOTION_MARGIN = 0.01


def rank(view: IndexView, request: Request, question: Question, nearest: VectorQuery | None) -> list[Hit]:
    """Rank the candidates, retrieving deeper until there are enough hits or no more matches."""
    depth = max(_DEPTH, request.limit + min(request.limit, _MAX_EXTRA_DEPTH))
    while True:
        ranking = _Ranking(view, request, question, nearest, depth)
        if ranking.is_unrelated():
            return []
        hits = _distinct_hits(ranking.candidates(), request)
        if len(hits) == request.limit or not ranking.has_more():
            return hits
        depth *= 4


class _Ranking:
    def __init__(
        self,
        view: IndexView,
        request: Request,
        question: Question,
        nearest: VectorQuery | None,
        depth: int,
    ) -> None:
        self._view, self._request, self._question, self._depth = view, request, question, depth
        self._weights = request.weights
        self._turns: Pool | None = None
        self._claims: Pool | None = None
        self._successors: dict[Candidate, list[Candidate]] = {}
        self._citations: Citations | None = None
        self._lookalikes: set[int] = set()
        """Keys of passages that have only an identifier's parts, when others have it exactly."""
        claim_depth = depth * _CLAIM_DEPTH // _DEPTH
        if request.area in (None, "sessions"):
            self._turns = candidates.turn_pool(view, request, question, depth)
        if view.claims.size and (request.area != "sessions" or request.uses("citations")):
            self._claims = candidates.claim_pool(view, request, question, claim_depth)
        self._pools = [pool for pool in (self._turns, self._claims) if pool]
        self._is_hybrid = nearest is not None
        if nearest:
            min_cosine = thresholds.min_cosine(view, question, self._pools)
            if self._turns:
                self._turns.add_nearest(schema.TURNS, nearest, depth, min_cosine)
            if self._claims:
                self._claims.add_nearest(schema.CLAIMS, nearest, claim_depth, min_cosine)

    def has_more(self) -> bool:
        return any(pool.has_more for pool in self._pools)

    def is_unrelated(self) -> bool:
        if self._is_hybrid and thresholds.is_off_topic(self._view, self._question, self._pools):
            return True
        return thresholds.lacks_identifier(self._question, self._pools)

    def candidates(self) -> list[Candidate]:
        turns, claims = self._turns, self._claims
        shows_claims = self._request.area != "sessions"
        linked = set()
        if claims and shows_claims and self._question.near:
            linked = {
                claim.key
                for claim in claims.add(_CLAIM_DEPTH, claims.part.among("near", self._question.near))
            }
        pools = [pool for pool in (turns, claims if shows_claims else None) if pool]
        literal = {
            passage for pool in pools for passage in pool.add_literal(self._depth, self._question.keywords)
        }
        for pool in self._pools:
            self._mark_exact(pool)
        # If any literal match has a keyword exactly as typed, promote only those.
        literal = {passage for passage in literal if passage.exact} or literal
        self._compute_matches()
        if claims and turns and self._request.uses("citations"):
            self._citations = Citations(claims, turns, self._request)
            self._citations.boost_turns()
        scored: list[Candidate] = []
        if turns:
            self._choose_passages(turns, literal)
            self._score_turns(turns)
            scored += turns.members.values()
        if claims and shows_claims:
            self._score_claims(claims, linked)
            scored += claims.members.values()
        return _promote_literal_matches(scored, literal, self._successors)

    def _mark_exact(self, pool: Pool) -> None:
        """Score exact identifier matches. A rarer identifier counts for more."""
        turns, identifiers = self._view.turns, self._question.identifiers
        for terms in identifiers:
            count = max(min(turns.count_in("exact", term) for term in terms), 1)
            share = idf(count, turns.size + 1) / idf(1, turns.size + 1) / len(identifiers)
            exact = pool.add_literal(self._depth, terms, "exact")
            for passage in exact:
                passage.exact += share
            if exact:
                parts = set(analyse(" ".join(plain_words(" ".join(terms))))[0])
                self._lookalikes.update(passage.key for passage in pool.add_literal(self._depth, parts))
        self._lookalikes -= {passage.key for passage in pool.passages.values() if passage.exact}

    def _demote_lookalikes(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            if candidate.key in self._lookalikes:
                candidate.score *= self._weights.lookalike

    def _compute_matches(self) -> None:
        """Combine keyword and semantic scores, each relative to the best. Turns set the scale."""
        turns = list(self._turns.passages.values()) if self._turns else []
        claims = list(self._claims.passages.values()) if self._claims else []
        by_flags = {flags: self._match_factor(flags) for flags in {passage.flags for passage in turns}}
        factors = [by_flags[passage.flags] for passage in turns] + [1] * len(claims)
        everything = turns + claims
        words = [passage.words * factor for passage, factor in zip(everything, factors, strict=True)]
        best = max(max(words[: len(turns)], default=0), max(words, default=0) / 2) or 1
        cosines = sorted((passage.meaning for passage in turns or claims if passage.meaning), reverse=True)
        floor = max(_UNRELATED, cosines[_DEPTH - 1] if len(cosines) >= _DEPTH else 0)
        span = max([_RELATED, floor + _MIN_COSINE_SPAN, *cosines[:1]]) - floor
        by_meaning = self._weights.meaning if any(passage.meaning for passage in everything) else 0
        unembedded = {passage for pool in self._pools for passage in pool.unembedded}
        for passage, factor, score in zip(everything, factors, words, strict=True):
            nearness = max(passage.meaning - floor, 0)
            passage.match = (1 - by_meaning) * score / best + by_meaning * factor * nearness / span
            if passage in unembedded:
                passage.match += by_meaning * _UNEMBEDDED_SHARE * score / best
            passage.match += self._weights.exact * factor * passage.exact

    def _match_factor(self, flags: int) -> float:
        """The factor on a passage's match for its kind of text."""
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
        """Give each turn the match of its best passage. Show a literal match if the turn has one."""
        pool.members = {}
        passages = pool.passages.values()
        for passage in sorted(
            passages, key=lambda candidate: (candidate not in literal, -candidate.match - candidate.cited)
        ):
            shown = pool.members.setdefault(passage.key, passage)
            shown.match, shown.cited = max(shown.match, passage.match), max(shown.cited, passage.cited)

    # Turns

    def _score_turns(self, pool: Pool) -> None:
        matched = [turn for turn in pool.members.values() if turn.match]
        by_session, related = self._session_scores(matched)
        scoring_neighbours = matched if self._request.uses("neighbours") else []
        from_neighbours = self._neighbour_scores(
            turn for turn in scoring_neighbours if not turn.flags & schema.WORK
        )
        work = signals.Exchanges(pool, [turn for turn in scoring_neighbours if turn.flags & schema.WORK])
        if self._question.is_phrase:
            openings = [file << schema.POSITION_BITS | 1 for file in related]
            pool.add_keys(
                [
                    *sorted(from_neighbours, key=from_neighbours.__getitem__)[-3 * self._request.limit :],
                    *openings,
                ]
            )
            pool.add_prompts_and_conclusions(work.around_best(_SEEDS))
        turns, weights = list(pool.members.values()), self._weights
        for turn in turns:
            in_session = by_session.get(turn.key >> schema.POSITION_BITS, 0)
            if turn.flags & schema.WORK:
                turn.score = signals.work_turn_score(turn, in_session, weights)
            else:
                turn.score = turn.match + from_neighbours.get(turn.key, 0) + in_session
        work.boost_turns([turn for turn in turns if turn.flags & schema.WORK], weights)
        self._add_speakers(turns)
        self._add_dates(pool, turns)
        turns = [
            turn
            for turn in turns
            if turn.score > 0 and (turn.match or turn.words or turn.cited or self._may_rank_unmatched(turn))
        ]
        if self._request.uses("priors"):
            # A keyword query asks for text that contains the words, so priors count for less.
            share = 1 if self._question.is_phrase else weights.keyword_priors
            self._add_priors((turn for turn in turns if not turn.flags & schema.WORK), share)
            signals.add_work_priors([turn for turn in turns if turn.flags & schema.WORK], weights, share)
        pool.members = {turn.key: turn for turn in turns}
        self._demote_lookalikes(turns)
        if self._citations:
            self._citations.put_current_first()
        _demote_closed(turns, self._weights.closed)

    def _may_rank_unmatched(self, turn: Candidate) -> bool:
        """Whether a turn with no match of its own may be a hit."""
        question = self._question
        return (
            question.is_phrase or bool(question.periods or question.speakers)
        ) and not turn.flags & schema.CLOSED

    def _neighbour_scores(self, matched: Iterable[Candidate]) -> dict[int, float]:
        weights = self._weights
        steps = ((1, weights.one_on), (2, weights.two_on), (-1, weights.one_back), (-2, weights.two_back))
        from_neighbours: dict[int, float] = {}
        for turn in matched:
            for step, weight in steps:
                from_neighbours[turn.key + step] = (
                    from_neighbours.get(turn.key + step, 0) + weight * turn.match
                )
            if turn.flags & schema.QUESTION:
                from_neighbours[turn.key + 1] += weights.answer * turn.match
        return from_neighbours

    def _session_scores(self, matched: Iterable[Candidate]) -> tuple[dict[int, float], list[int]]:
        """Each session's bonus for its turns and, when ranking sessions, the best sessions."""
        request, part, weights = self._request, self._view.sessions, self._weights
        best: dict[int, float] = {}
        first_person: dict[int, float] = {}
        work_sessions = set()
        for turn in matched:
            file = turn.key >> schema.POSITION_BITS
            if turn.match > best.get(file, 0) and not turn.flags & schema.CLOSED:
                best[file], first_person[file] = turn.match, turn.first_person / schema.FIRST_PERSON_STEPS
                if turn.flags & schema.WORK:
                    work_sessions.add(file)
        whole, scores = {}, {}
        if request.uses("session"):
            whole = signals.match_sessions(part, self._question.terms, self._depth // 2)
            for file in best | whole:
                of_best = weights.work_session if file in work_sessions else weights.best_in_session
                of_whole = weights.work_whole_session if file in work_sessions else weights.whole_session
                of_whole = weights.per_session_whole if request.per_session else of_whole
                scores[file] = of_best * best.get(file, 0) + of_whole * whole.get(file, 0)
        if request.uses("feedback") and request.per_session and self._question.is_phrase and best:
            leading = _weighted_sum(
                (best, 1), ({file: whole.get(file, 0) for file in best}, 1), (first_person, weights.telling)
            )
            similar = {
                file: score**0.5
                for file, score in signals.similar_sessions(part, leading, self._depth).items()
            }
            scores = _weighted_sum((scores, 1), (similar, weights.per_session_alike))
        related = nlargest(request.limit * 2, scores, key=scores.__getitem__) if request.per_session else []
        return scores, related

    def _add_speakers(self, turns: Iterable[Candidate]) -> None:
        weight = self._weights.speaker
        if named := {schema.speaker_number(name): share for name, share in self._question.speakers.items()}:
            for turn in turns:
                turn.score += weight * named.get(turn.speaker, 0)

    def _add_dates(self, pool: Pool, turns: list[Candidate]) -> None:
        periods, weights = self._question.periods, self._weights
        if not periods:
            return
        weight = weights.per_session_date if self._request.per_session else weights.date
        for turn, packed in zip(
            turns, pool.part.column("mentioned", [candidate.address for candidate in turns]), strict=True
        ):
            turn.score += weight * _date_match(turn.day, periods)
            days = schema.unpack_days(packed)
            if any(
                _overlap(days, period) and len(days) <= max(len(period), _MONTH_DAYS) for period in periods
            ):
                turn.score += weights.mentioned

    def _add_priors(self, turns: Iterable[Candidate], share: float) -> None:
        """Favour the turns that are likely to be evidence for any question."""
        weights = self._weights
        dated = weights.gives_time if self._question.asks_time else 0
        of_flag = {schema.FIRST_PERSON: weights.tells, schema.QUESTION: weights.asks, schema.DATED: dated}
        first_person, length, opens = weights.telling, weights.length, weights.opens
        by_flags: dict[int, float] = {}
        for turn in turns:
            if turn.flags not in by_flags:
                by_flags[turn.flags] = sum(weight for flag, weight in of_flag.items() if turn.flags & flag)
            prior = by_flags[turn.flags] + first_person * turn.first_person / schema.FIRST_PERSON_STEPS
            if turn.flags & schema.USER:
                prior += length * schema.LENGTH_SHARES[turn.length] + opens * (
                    turn.key & schema.MAX_POSITION == 1
                )
            turn.score += max(prior, 0) * share

    # Claims

    def _score_claims(self, pool: Pool, linked: set[int]) -> None:
        question, weights = self._question, self._weights
        prior = weights.claim_prior * (1 if question.is_phrase else weights.keyword_priors)
        prior += weights.speaker * bool(question.speakers)
        for claim in pool.members.values():
            evidence = weights.claim * claim.match + weights.date * _date_match(claim.day, question.periods)
            if evidence:
                extra = weights.linked * (claim.key in linked)
                extra += weights.on_page * bool(claim.flags & schema.ON_PAGE)
                claim.score = evidence + extra + prior * min(evidence / _FULL_PRIOR_FROM, 1)
        self._demote_lookalikes(pool.members.values())
        if self._citations:
            self._citations.boost_claims()
        closed = [claim for claim in pool.members.values() if claim.flags & schema.CLOSED and claim.score]
        if self._request.uses("links"):
            self._boost_successors(pool, nlargest(_LEADING_CLAIMS, closed, key=attrgetter("score")))
        _demote_closed(pool.members.values(), weights.closed)

    def _boost_successors(self, pool: Pool, closed: Iterable[Candidate]) -> None:
        """Rank a closed claim's successor above it, even if the successor has other words."""
        weights = self._weights
        for claim in closed:
            if successor := pool.part.stored(claim.address)["by"]:
                for copy in pool.add(_LEADING_CLAIMS, pool.part.term("claim", successor), optional=True):
                    self._successors.setdefault(claim, []).append(copy)
                    copy.score = max(
                        copy.score,
                        weights.cited * claim.score + weights.on_page * bool(copy.flags & schema.ON_PAGE),
                    )


def _weighted_sum(*weighted: tuple[Mapping[int, float], float]) -> dict[int, float]:
    total: dict[int, float] = {}
    for scores, weight in weighted:
        for key, score in scores.items():
            total[key] = total.get(key, 0) + weight * score
    return total


def _date_match(day: int, periods: Iterable[range]) -> float:
    """1 for a day within a period, and 0.5 just outside it: people report events some days later."""
    return max(
        (
            1 if day in days else 0.5 * (days.start - 1 <= day < days.stop + _REPORTING_DELAY_DAYS)
            for days in periods
        ),
        default=0,
    )


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def _demote_closed(candidates: Iterable[Candidate], factor: float) -> None:
    for candidate in candidates:
        if candidate.flags & schema.CLOSED:
            candidate.score *= factor


def _promote_literal_matches(
    scored: Iterable[Candidate], literal: Set[Candidate], successors: Mapping[Candidate, Sequence[Candidate]]
) -> list[Candidate]:
    """Sort best first, after moving a few `literal` matches to the top, current before closed.

    A closed claim's successor is promoted with it, so the new value still comes before the old.
    """
    ranked = _best_first(scored)
    current = {candidate for candidate in literal if not candidate.flags & schema.CLOSED}
    closed = {new for old in literal for new in (old, *successors.get(old, ()))} - current
    wanted = (candidate for group in (current, closed) if group for candidate in ranked if candidate in group)
    leading: list[Candidate] = []
    hits = set()
    for candidate, fields in _with_stored_hits(wanted, per_session=False):
        hits.add(fields.get("claim") or candidate.key)
        if len(hits) > _MAX_PROMOTED:
            break
        leading.append(candidate)
    if not leading:
        return ranked
    floor = next((candidate.score for candidate in ranked if candidate not in leading), 0)
    for candidate in reversed(leading):
        if candidate.score < floor:
            candidate.score = floor + _PROMOTION_MARGIN
        floor = candidate.score
    return _best_first(ranked)


def _best_first(scored: Iterable[Candidate]) -> list[Candidate]:
    return sorted(
        (candidate for candidate in scored if candidate.score > 0),
        key=lambda candidate: (-candidate.score, -candidate.day, candidate.key),
    )


def _distinct_hits(candidates: Iterable[Candidate], request: Request) -> list[Hit]:
    """One hit for all copies of a claim or, with `per_session`, one hit for each session."""
    hits: dict[object, Hit] = {}
    for candidate, fields in _with_stored_hits(candidates, request.per_session):
        hit = Hit(**fields, score=round(candidate.score, 4))
        hits.setdefault((hit.session or hit.path) if request.per_session else hit.claim or candidate.key, hit)
        if len(hits) == request.limit:
            break
    return list(hits.values())


def _with_stored_hits(
    candidates: Iterable[Candidate], per_session: bool
) -> Iterator[tuple[Candidate, dict[str, Any]]]:
    """Pair each candidate with its stored hit. With `per_session`, skip a session's later turns."""
    seen_files = set()
    for candidate in candidates:
        file = candidate.key >> schema.POSITION_BITS
        if file not in seen_files:
            fields = candidate.part.stored(candidate.address)["hit"]
            if per_session and "speaker" in fields:
                seen_files.add(file)
            yield candidate, fields
