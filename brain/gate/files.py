"""The gate's checks on file paths, transcripts and rule files."""

from collections.abc import Container, Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.lazy_turns import unchanged_turns
from brain.formats.session import Session
from brain.formats.transcript import Transcript, TranscriptError
from brain.gate import forgotten, form
from brain.gate.consistency import rule_finding
from brain.gate.edits import WritePolicy
from brain.logic.diagnostics import RuleError
from brain.logic.syntax import Atom, Rule
from brain.store import history, worktree
from brain.text.secrets.private import find_custom
from brain.truth.world import TODAY
from brain.wiki import claims, rules
from brain.wiki.tree import Tree


def check_path(tree: Tree, path: str, write_policy: WritePolicy) -> Iterator[Finding]:
    is_new = not tree.base.case_collisions(path) or tree.base.read(path) is None
    if layout.is_transcript(path) and not write_policy.writable(path):
        message = f"`{write_policy.operation}` may not write a transcript: it is the evidence."
        yield Finding(path, 1, "transcript-changed", message, "Put the file back as it was.")
    elif not write_policy.writable(path):
        message = f"`{write_policy.operation}` may not write here."
        yield Finding(path, 1, "path-not-writable", message, "Write only pages, notes, summaries and rules.")
    elif is_new and not layout.is_portable(path):
        message = "This name is hidden, or cannot exist on every file system."
        yield Finding(path, 1, "bad-path", message, "Use letters, digits and hyphens.")
    elif is_new and (collisions := [other for other in tree.case_collisions(path) if other != path]):
        message = f"This name differs from {collisions[0]} only in case."
        yield Finding(path, 1, "bad-path", message, "Write to that file, or choose another name.")


def check_symlink(tree: Tree, path: str) -> Iterator[Finding]:
    if worktree.crosses_symlink(tree.git.root, path):
        yield symlink_finding(path)


def symlink_finding(path: str) -> Finding:
    return Finding(
        path,
        1,
        "symlink",
        "This path is, or leads through, a symlink.",
        "Replace it with a real file or folder.",
    )


def check_early(tree: Tree, path: str, write_policy: WritePolicy, redacted: Container[str]) -> None:
    """Check a transcript that was just written, while it is still parsed. Findings wait for the gate.

    `redacted` holds texts that `redact` returned. It has searched exactly those, and left no secret.
    """
    if not any(check_transcript(tree, path, write_policy, redacted)):
        tree.passed[path] = write_policy


def check_transcript(
    tree: Tree, path: str, write_policy: WritePolicy, redacted: Container[str] = ()
) -> Iterator[Finding]:
    if tree.passed.get(path) is write_policy:
        return
    data, old = tree.read(path), tree.base.session(path)
    if data is None:
        if not write_policy.restoring:
            yield Finding(path, 1, "transcript-changed", "A transcript would be deleted.", "Put it back.")
        return
    try:
        transcript = tree.catalog.transcript(data)
    except TranscriptError as error:
        if not write_policy.erasing:
            yield broken_transcript(path, error)
        return
    new = transcript.session
    if old and not write_policy.restoring and not _only_grew(old, new):
        yield Finding(path, 1, "transcript-changed", "A stored turn would change.", "Append a turn instead.")
    yield from forgotten.check_session(tree, path, old, new)
    if not write_policy.erasing:
        yield from transcript_secrets(path, transcript, old, redacted)


def transcript_secrets(
    path: str, transcript: Transcript, old: Session | None, redacted: Container[str] = ()
) -> Iterator[Finding]:
    """Check for secrets in whatever the transcript adds to `old`."""
    new = transcript.session
    if old is None or (old.title, old.project) != (new.title, new.project):
        yield from form.check_text_secrets(path, 1, "\n".join(filter(None, (new.id, new.title, new.project))))
    stored = len(old.turns) if old else 0
    for turn, line in zip(new.turns[stored:], transcript.lines(stored), strict=True):
        if turn.text not in redacted:
            yield from form.check_text_secrets(path, line, turn.text)


def broken_transcript(path: str, error: TranscriptError) -> Finding:
    remedy = "Fix the line, or restore the file from Git. Until then its last good version is read."
    return Finding(
        path, error.line, "bad-transcript", f"The transcript does not parse: {error.cause}.", remedy
    )


def _only_grew(old: Session, new: Session) -> bool:
    unchanged = unchanged_turns(old, new)
    pairs = zip(old.turns[unchanged:], new.turns[unchanged:], strict=False)
    same = all(
        before is after or before == replace(after, withdrawn=before.withdrawn) for before, after in pairs
    )
    return same and old.id == new.id and len(old.turns) <= len(new.turns)


def orphaned_citations(tree: Tree, path: str) -> Iterator[Finding]:
    """Refuse to remove turns that claims still cite."""
    if tree.base.session(path) is None:
        return
    session = tree.session(path)
    for stored in claims.citing(tree, path):
        if any(
            citation.path == path and not (session and session.turn(citation.turn))
            for citation in stored.claim.citations
        ):
            message = f"Claim {stored.id} cites a turn of {path} that would be gone."
            yield Finding(
                stored.files[0], 1, "unresolved-citation", message, "Undo the later Dream first.", stored.id
            )


def check_rule_syntax(tree: Tree, path: str) -> Iterator[Finding]:
    """Check that a rule file parses. The consistency check tests the rules together."""
    try:
        rules.program(tree, path)
    except RuleError as error:
        yield rule_finding(error)


def _depends_on_facts(rule: Rule) -> bool:
    return any(isinstance(literal, Atom) and literal.signature != TODAY for literal in rule.body)


def _unconditional_facts(tree: Tree, path: str) -> set[str]:
    """Return the facts that a rule file asserts without depending on any claim."""
    try:
        program = rules.program(tree, path)
    except RuleError:
        return set()
    unconditional = (rule.head for rule in program.rules if not _depends_on_facts(rule))
    return set(map(str, (*program.facts, *unconditional)))


def check_rule_changes(tree: Tree, path: str, write_policy: WritePolicy) -> Iterator[Finding]:
    old, new = (Encoding.read(version.read(path) or b"")[1].splitlines() for version in (tree.base, tree))
    new_text = "\n".join(line for line in new if line not in old)
    yield from form.check_text_secrets(path, 1, new_text)
    if write_policy.by_model and find_custom(new_text):
        message = "These rules contain text that matches the owner's redact.patterns."
        yield Finding(path, 1, "secret", message, "Leave it out.")
    if not write_policy.unattended:
        return
    if added := _unconditional_facts(tree, path) - _unconditional_facts(tree.base, path):
        message = f"The fact {min(added)} has no evidence."
        yield Finding(path, 1, "uncited", message, "Put it on a cited claim instead.")
    lost = [number for number, line in enumerate(old, 1) if line.strip() and line not in new]
    if lost and not _is_written_only_by_dream(tree, path):
        remedy = "Put the line back as it was. Propose rules in a file of their own."
        yield Finding(path, lost[0], "persons-text", "These rules are the owner's.", remedy)


def _is_written_only_by_dream(tree: Tree, path: str) -> bool:
    commits = history.commits(tree.git, tree.commit, "--", path)
    return all(commit.trailers.get(history.OPERATION) == "dream" for commit in commits)
