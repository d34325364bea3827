"""Remarks shown to a person with search results: a filter matches nothing, or no query word was found."""

from collections.abc import Collection, Sequence

from brain.hits import Hit
from brain.search import candidates, question, ranking, schema
from brain.search.index_view import IndexView
from brain.search.request import Request
from brain.search.terms import analyse, name_term, project_terms
from brain.text.words import clip

_ROLES = ("user", "assistant")
_MAX_NAMES_READ = 2000
_MAX_NAMES_LISTED = 8
_NAME_CHARACTERS = 80


def remarks_on(view: IndexView, request: Request, hits: Sequence[Hit]) -> list[str]:
    if not hits:
        return _unknown_filters(view, request)
    terms = set(analyse(request.query)[0])
    if any(terms.intersection(analyse(hit.text)[0]) for hit in hits):
        return []
    by_words = request._replace(limit=1)
    if ranking.rank(view, by_words, question.parse_question(view, by_words), None):
        return []
    return ["No word of the query was found. These are only the nearest in meaning, and may be unrelated."]


def has_project(view: IndexView, project: str) -> bool:
    term = project_terms(project)[0]
    return any(part.search(part.term("project", term), 1).addresses for part in (view.turns, view.claims))


def _has_speaker(view: IndexView, speaker: str) -> bool:
    return bool(view.turns.search(candidates.speaker_filter(view, view.turns, speaker), 1).addresses)


def _unknown_filters(view: IndexView, request: Request) -> list[str]:
    remarks = []
    if request.project is not None and not has_project(view, request.project):
        parts = (view.turns, view.claims)
        endings = {name for part in parts for name in part.terms_with_prefix("", _MAX_NAMES_READ, "project")}
        names = {name for name in endings if name and "/" not in name}
        typed = project_terms(request.project)[-1]
        remarks.append(_unknown_name_remark("project", request.project, typed, names))
    if request.speaker is not None and not _has_speaker(view, request.speaker):
        typed = name_term(request.speaker)
        names = {*view.state.speakers, view.state.owner, *_ROLES} - {"", schema.OWNER, typed}
        remarks.append(_unknown_name_remark("speaker", request.speaker, typed, names))
    return remarks


def _unknown_name_remark(kind: str, value: str, term: str, names: Collection[str]) -> str:
    from difflib import get_close_matches

    unknown = f"No session has the {kind} {clip(value, _NAME_CHARACTERS)!r}."
    if closest := get_close_matches(term, {*names, *(word for name in names for word in name.split())}, 1):
        return f"{unknown} Did you mean {closest[0]!r}?"
    listed = [clip(name, _NAME_CHARACTERS) for name in sorted(names)[:_MAX_NAMES_LISTED]]
    rest = f", and {len(names) - len(listed):,} more" if len(names) > len(listed) else ""
    return f"{unknown} The {kind}s are: {', '.join(listed) or 'none'}{rest}."
