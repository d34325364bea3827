"""The `remember` operation. It stores the request as a one-turn session, and a claim that cites it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated

from brain.errors import BrainError, UsageError
from brain.formats import layout, markup
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.scope import Audience, Origin
from brain.formats.session import AGENT_LABEL, AGENT_SOURCE, Session, Turn, with_agent_label
from brain.formats.times import format_instant, start_of
from brain.gate.edits import WritePolicy
from brain.ops import access, arguments
from brain.ops.definition import PathLike, ToolSpec, as_strings, operation
from brain.ops.list_claims import labelled_claim_lines
from brain.ops.query import warn_of_unknown_relations
from brain.ops.sanitize import safe_agent_name, safe_label, safe_text, was_redacted
from brain.ops.suggestions import similar_pages
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Remembered
from brain.store.git import Git
from brain.store.history import Message
from brain.store.scope_filter import FILE
from brain.text.secrets import find_secrets, redact
from brain.text.words import clip, fold_space, stems
from brain.truth.conflicts import find_conflicts
from brain.truth.effects import effects_of
from brain.truth.world import World
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import is_global, scoped_to
from brain.wiki.tree import Tree

_WRITE_POLICY = WritePolicy("remember", lambda path: layout.is_transcript(path) or layout.holds_claims(path))
_MAX_CHARACTERS = 4000
_CLAIMS_COMPARED = 20
_FROM_AGENTS = "From agents"


@dataclass(frozen=True, slots=True)
class _Request:
    text: str
    subject: str | None
    facts: Sequence[str]
    when: str | None
    since: str | None
    until: str | None
    confidence: float | None
    agent: str | None
    audience: Audience | None = None
    """The project in which it is remembered."""
    all_projects: bool = False


@operation(
    "adds",
    tool=ToolSpec(
        "Remember something",
        "Keep something for later conversations: a decision, a finding, or what the user asked you to "
        "remember.\n\nIt is recorded as your word, under your name, and never replaces what the user said.",
        shows=("text", "subject", "facts", "since", "until", "when", "confidence"),
    ),
)
def remember(
    workspace: Workspace,
    text: Annotated[str, "One statement that stands alone: name who or what it is about, and give dates."],
    *,
    subject: Annotated[
        str | None,
        "The person, project or thing whose page it goes on; `owner` is the user. Default: a note.",
    ] = None,
    facts: Annotated[Sequence[str], "What it states, in Datalog: uses(atlas, postgres)."] = (),
    when: Annotated[str | None, "A fact: the claim is current only while the rules derive it."] = None,
    since: Annotated[str | None, "When it became true: 2026, 2026-06 or 2026-06-01."] = None,
    until: Annotated[str | None, "When it ends, if that is known."] = None,
    confidence: Annotated[float | None, "From 0 to 1, if you are unsure."] = None,
    agent: str | None = None,
    project: PathLike | None = None,
    all_projects: bool = False,
) -> Remembered:
    """Add a claim in the owner's words, to the subject's page or else to a note.

    With `when`, the claim is current while that atom can be derived. With `agent`, it is recorded and
    shown as the word of that agent, not of the owner. It belongs to `project`, or to the project that this
    memory is `within`; with `all_projects`, it is shown everywhere.
    """
    from brain.ops.audience import in_project

    audience = (workspace if project is None else in_project(workspace, project)).audience
    access.require_own_project(workspace.audience, audience.project if audience else None)
    speaker = workspace.agent or agent
    request = _Request(
        text, subject, as_strings(facts), when, since, until, confidence, speaker, audience, all_projects
    )
    with workspace.git() as git:
        return _remember(git, request, workspace.progress, workspace.warn)


@remember.text
def _remembered_lines(workspace: Workspace, result: Remembered) -> Iterator[str]:
    groups = {"Remembered": [result.id], "Closed": result.closed, "Reopened": result.reopened}
    yield from labelled_claim_lines(workspace, groups)
    if result.redacted:
        yield "A secret in it was redacted, and is not stored."
    if result.similar_pages:
        yield f"That page is new. Pages with a name like it: {', '.join(result.similar_pages)}."
    with workspace.world() as world:
        stored = claims.get(world.tree, result.id)
        for conflict in find_conflicts(world) if stored and stored.claim.facts else ():
            if result.id in conflict.claims:
                yield (
                    f"Conflict between {' and '.join(conflict.claims)}: {conflict.message} "
                    "If the user said that one is over, `retract` it with ended=true."
                )


def _remember(git: Git, request: _Request, progress: Progress, warn: Callable[[str], None]) -> Remembered:
    from brain.ops.importing import captures
    from brain.ops.promote import share_claim
    from brain.wiki.sessions import add_session
    from brain.write.writer import open_writer

    text, subject = safe_text(fold_space(safe_text(request.text))), safe_label(request.subject)
    agent = None if request.agent is None else safe_agent_name(request.agent)
    claim = _new_claim(text, agent, request)
    if agent and request.all_projects:
        raise UsageError("Only the owner can give a claim to all projects, with `brain promote`.")
    captures.drain(git, progress)
    with open_writer(git, progress) as writer:
        tree, now = writer.tree, start_of(format_instant(datetime.now(UTC)))
        project = request.audience.project if request.audience else None
        # The owner may name any page from outside a project.
        visible = scoped_to(tree, request.audience if agent or project else None)
        page = _page_of(visible, subject) if subject else None
        project = project or _project_of(tree, page)
        session = replace(_new_session(tree, text, subject, claim, agent, now), project=project)
        if tree.tombstones.phrases.found_in(session.turns[0].text, agent):
            raise BrainError(
                "This holds a phrase that was forgotten, so it is not stored. "
                "To allow that phrase again, the owner deletes its entry from deletions.md."
            )
        # Dream treats notes under the topic `remembered` as the owner's own words.
        topic = _FROM_AGENTS if agent else "remembered"
        document = page or pages.note_for(tree, topic, now.date().isoformat())
        is_new_page = bool(subject) and not pages.by_path(tree, document.path)
        similar = similar_pages(visible, document.title) if is_new_page else []
        claim = replace(claim, project=project).with_citations(Citation(add_session(tree, session), 1, text))
        # A repeat adds a citation, so that the claim survives the retraction of either session.
        duplicate = _find_duplicate(tree, claim, document)
        # The owner who repeats an outdated claim says that it holds.
        confirms = bool(duplicate and duplicate.claim.outdated and not (agent or request.all_projects))
        if duplicate:
            claim_id, repeated = duplicate.id, duplicate.claim.with_citations(*claim.citations)
            claims.update(tree, replace(repeated, mark=repeated.mark.dismissed()) if confirms else repeated)
        else:
            claim_id = _add_claim(tree, claim, document, _FROM_AGENTS if agent and subject else None, now)
        if request.all_projects and (stored := claims.get(tree, claim_id)):
            share_claim(tree, stored.claim)
        where, author = f" on {document.path}" if subject else "", f" from the agent {agent}" if agent else ""
        policy = replace(_WRITE_POLICY, audience=visible.audience, restoring=confirms)
        commit = writer.land(policy, Message(f"Remember {claim_id}{where}{author}"))
        result = replace(
            _result(tree, claim_id, session.id, commit),
            project=project,
            everywhere=is_global(tree, claim_id),
            redacted=was_redacted(request.text, text) or was_redacted(request.subject, subject),
            new_page=document.path if is_new_page else None,
            similar_pages=tuple(similar),
        )
        if claim.when and result.status != "current":
            warn_of_unknown_relations(World(visible), arguments.goal(claim.when), warn)
        return result


def _result(tree: Tree, claim_id: str, session_id: str, commit: str | None) -> Remembered:
    stored, effects = claims.get(tree, claim_id), effects_of(tree)
    assert stored
    return Remembered(
        id=claim_id,
        session=session_id,
        files=stored.files,
        commit=commit,
        status=stored.claim.status,
        closed=effects.closed,
        reopened=effects.reopened,
    )


def _new_claim(text: str, agent: str | None, request: _Request) -> Claim:
    """Validate the request, and build its claim without a citation."""
    if not text:
        raise UsageError("There is nothing to remember: the text is empty.")
    if len(text) > _MAX_CHARACTERS:
        raise UsageError(
            f"A claim is one statement, of at most {_MAX_CHARACTERS:,} characters. Import longer text."
        )
    start, end = arguments.moment(request.since), arguments.moment(request.until)
    if start is not None and end is not None and end <= start:
        raise UsageError(f"It cannot end on {request.until} if it begins on {request.since}.")
    if request.confidence is not None and not 0 <= request.confidence <= 1:
        raise UsageError(f"Confidence is a number from 0 to 1, not {request.confidence}.")
    if any(redact(atom) != atom for atom in (*request.facts, request.when or "") if not find_secrets(atom)):
        raise UsageError("A fact holds private text, or matches one of your redact.patterns. Leave that out.")
    return Claim(
        text=markup.escape(with_agent_label(text, agent) if agent else text),
        facts=tuple(dict.fromkeys(str(arguments.fact(fact)) for fact in request.facts)),
        when=str(arguments.fact(request.when)) if request.when else None,
        since=request.since or None,
        until=request.until or None,
        confidence=request.confidence,
    )


def _new_session(
    tree: Tree, text: str, subject: str | None, claim: Claim, agent: str | None, now: datetime
) -> Session:
    """A session whose one turn records the text and every argument."""
    fields = [("subject", subject), *(("fact", fact) for fact in claim.facts), ("when", claim.when)]
    fields += [
        ("since", claim.since),
        ("until", claim.until),
        ("conf", None if claim.confidence is None else str(claim.confidence)),
    ]
    record = "\n".join((text, *(f"{key}: {value}" for key, value in fields if value)))
    identifier = f"remember-{now:%Y%m%d}-{layout.short_hash(f'{now} {record}')}"
    while sessions.by_id(tree, identifier):
        identifier = f"remember-{now:%Y%m%d}-{layout.short_hash(identifier)}"
    if agent:
        turn, title = Turn(1, "agent", record, agent, now), clip(f"{AGENT_LABEL} {text}", 60)
        return Session(identifier, (turn,), "remember", AGENT_SOURCE, title, now)
    return Session(identifier, (Turn(1, "user", record, time=now),), "remember", "brain", clip(text, 60), now)


def _page_of(tree: Tree, subject: str) -> Document:
    """The subject's page, which is created if there is none."""
    paths = pages.writable_for_subject(tree, subject)
    if not paths and pages.is_owner_alias(subject):
        subject = tree.policy.owner or pages.UNNAMED_OWNER
        paths = [path] if (path := pages.of_owner(tree.whole)) else []
    if len(paths) > 1:
        raise UsageError(
            f"{subject!r} could mean {' or '.join(paths)}. Name the one you mean by its file name."
        )
    return (tree.whole.document(paths[0]) if paths else None) or pages.new_page(tree.whole, subject)


def _project_of(tree: Tree, page: Document | None) -> str | None:
    """The project that a page belongs to. A claim remembered on the page belongs to it too."""
    label = tree.origins(page.path).get(FILE) if page and layout.is_page(page.path) else None
    return Origin.parse(label).project if label else None


def _find_duplicate(tree: Tree, claim: Claim, document: Document) -> StoredClaim | None:
    """A current claim that says the same: on the same page or, for a note, anywhere."""
    if layout.is_page(document.path):
        others = document.claims()
    else:
        others = [
            stored.claim
            for stored in claims.with_terms(tree, stems(markup.plain(claim.text)), _CLAIMS_COMPARED)
        ]
    for other in others:
        # Dream may have added a fact and a date to the earlier claim.
        completed = replace(claim, since=claim.since or other.since, facts=claim.facts or other.facts)
        is_same = completed.content == other.content
        is_same = (
            is_same
            and other.confidence == claim.confidence
            and _cited_projects(tree, other) <= _cited_projects(tree, claim)
        )
        if other.id and is_same and not other.closed:
            return claims.get(tree, other.id)
    return None


def _cited_projects(tree: Tree, claim: Claim) -> set[str | None]:
    """The projects of the sessions that a claim cites."""
    return {info.project for citation in claim.citations if (info := sessions.by_path(tree, citation.path))}


def _add_claim(tree: Tree, claim: Claim, document: Document, section: str | None, now: datetime) -> str:
    # By default a fact holds from the moment it is stated, so that it supersedes older values.
    dated = claim.facts and not (claim.since or claim.until or claim.when)
    claim_id = claim.fresh_id()
    document.add(replace(claim, id=claim_id, since=format_instant(now) if dated else claim.since), section)
    tree.save(document)
    return claim_id
