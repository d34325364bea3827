"""Names that recur, and the claims that mention them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from brain.formats import markup
from brain.formats.claim import Claim
from brain.text.words import stems
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.reading import Subject

_MENTIONS_READ = 80
_SESSIONS_IF_SURE = 2
_SESSIONS_IF_UNSURE = 3


@dataclass(frozen=True, slots=True)
class Mentioned:
    name: str
    sure: bool
    kind: str


def gather(subjects: Iterable[Subject]) -> list[Mentioned]:
    """One entry a name, longest first, so that `Ann Lee` takes her mentions before `Ann` can."""
    found: dict[str, list[Subject]] = {}
    for subject in subjects:
        found.setdefault(subject.name, []).append(subject)
    merged = []
    for name, each in found.items():
        kinds = Counter(subject.kind for subject in each if subject.kind != "unknown")
        merged.append(
            Mentioned(name, any(s.sure for s in each), kinds.most_common(1)[0][0] if kinds else "unknown")
        )
    return sorted(merged, key=lambda mentioned: (-len(mentioned.name), mentioned.name))


def _places(text: str, name: str) -> Iterator[re.Match[str]]:
    """Where a claim's quoted words have the name: outside links and code, and not in a longer name."""
    taken = [match.span() for match in markup.scan(text) if match["link"] or match["code"]]
    whole = rf"(?<![A-Za-zÀ-ÿА-я0-9_/@\\.-]){re.escape(name)}(?![A-Za-zÀ-ÿА-я0-9_/@+#]|[.-]\w| [A-Z][a-z])"
    for match in re.finditer(whole, text[: text.rfind("”")] if "”" in text else text):
        longer = re.search(r"\w [A-Z][a-z]+ $", text[: match.start()])
        if not longer and not any(start <= match.start() < end for start, end in taken):
            yield match


def mentions(tree: Tree, name: str) -> list[Held]:
    """The engine's own current claims that name the subject, whether or not they link it yet."""
    return [
        held
        for held in claims.with_terms(tree, stems(name), _MENTIONS_READ)
        if not held.claim.closed
        and wording.is_own(held.claim, held.files)
        and (
            any(_places(held.claim.text, name))
            or any((link.label or link.target) == name for link in markup.links(held.claim.text))
        )
    ]


def recurs(mentioned: Mentioned, found: Iterable[Held]) -> bool:
    sessions = {citation.path for held in found for citation in held.claim.citations}
    return len(sessions) >= (_SESSIONS_IF_SURE if mentioned.sure else _SESSIONS_IF_UNSURE)


def linked(claim: Claim, name: str, link: str) -> Claim:
    """The claim with its first mention of the name as a link, where the link reads as the name."""
    place = next(_places(claim.text, name), None)
    if place is None or link in claim.text or markup.plain(link) != name:
        return claim
    before = claim.text[: place.start()]
    # `![[x]]` would embed the page.
    return replace(claim, text=re.sub(r"!$", r"\\!", before) + link + claim.text[place.end() :])
