"""The offline engine's part of a Dream: summarise, attach, update the wiki."""

from collections.abc import Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.gate import form
from brain.progress import Progress, track
from brain.wiki import claims
from brain.wiki.tree import Tree
from dream.offline.attaching import Attached, attach
from dream.offline.reading import read
from dream.offline.summaries import summarise
from dream.offline.updating import update_wiki
from dream.orient import Waiting

_HIGHLIGHT_WEIGHT = 0.45


def fill(tree: Tree, batch: Sequence[Waiting], progress: Progress) -> list[Finding]:
    """Lay the batch's summaries, notes and pages over the tree. Gives why any session still waits."""
    attached: list[Attached] = []
    outcomes: dict[str, list[str]] = {}
    obstacles: list[Finding] = []
    for waiting in track(batch, "Dreaming", progress):
        session, summary = tree.session(waiting.path), tree.document(layout.summary_of(waiting.path))
        if summary and summary.problems:
            obstacles += form.problems(summary)
        elif session:
            reading = read(session)
            new = list(attach(tree, session, waiting, reading.observations))
            best = sorted(new, key=lambda each: -each.seen.weight) if session.kind != "remember" else []
            weighty = (
                claims.get(tree, each.claim_id) for each in best if each.seen.weight >= _HIGHLIGHT_WEIGHT
            )
            highlights = [
                held.claim for held in weighty if held and held.claim.citations[0].path == waiting.path
            ]
            outcome = summarise(tree, session, waiting.path, reading.summary, highlights)
            if outcome and outcome.id and session.project:
                outcomes.setdefault(session.project, []).append(outcome.id)
            attached += new
    update_wiki(tree, attached, outcomes)
    return obstacles
