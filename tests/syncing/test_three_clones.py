"""Three clones change at random and sync in random order.

For a longer run: SYNC_SEEDS=0:200 SYNC_STEPS=30 pytest tests/syncing/test_three_clones.py
"""

import os
import random

from clones import files_of, objects_of, published, sync_cut_short
from seeding import seeded
from support import drop_lines, edit, git, imported, session

from brain.errors import BrainError

FIRST, STOP = map(int, os.environ.get("SYNC_SEEDS", "1:2").split(":"))
STEPS = int(os.environ.get("SYNC_STEPS", "14"))

PEOPLE = ("Nadia", "Tomas")
SENTENCES = (
    "I work at {}.",
    "I prefer {} for my notes.",
    "My sister Mira lives in {}.",
    "I decided to use {}.",
)


class Simulation:
    """Each change contains a unique word, by which it can be found afterwards."""

    def __init__(self, clones, seed):
        self.clones, self.random = clones, random.Random(seed)
        self.words, self.forgotten, self.purged = [], set(), set()
        self.attached = set()
        self.drafts, self.reverted, self.built_on = {}, set(), set()
        self.sources = {clone.path: {} for clone in clones}
        self.seen, self.retracted, self.remembered, self.log = {}, set(), set(), []

    def word(self):
        self.words.append("Qu" + "".join(self.random.choices("bdfgklmnprstvz", k=5)) + "ia")
        return self.words[-1]

    def sentence(self):
        return self.random.choice(SENTENCES).format(self.word())

    def step(self, clone=None, action=None):
        clone = clone or self.random.choice(self.clones)
        weights = {"sync": 7, "add": 3, "grow": 4, "remember": 4, "retract": 2, "dream": 4}
        weights |= {"write": 2, "reword": 2, "alias": 1, "rename": 1, "forget": 1}
        weights |= {"draft": 3, "revert_draft": 4, "purge": 1, "merge_pages": 1, "interrupted_sync": 1}
        action = action or self.random.choices(list(weights), list(weights.values()))[0]
        self.log.append((self.clones.index(clone), action, getattr(self, action)(clone)))
        if action in ("remember", "dream", "sync"):
            self.seen |= {claim.id: claim for claim in clone.claims(all=True)}

    def sync(self, clone):
        return clone.sync().warnings

    def interrupted_sync(self, clone):
        stage = self.random.choice(("Searching the history", "Dropping the old history", "Sending"))
        sync_cut_short(clone, stage)
        return stage

    def draft(self, clone):
        """Write something to revert later. Its second word may be forgotten meanwhile."""
        kind = self.random.choice(("import", "remember", "paragraph", "file", "rules"))
        word, aside = self.word(), self.word()
        text, name = f"{word} goes with {aside}.", f"draft{len(self.words)}"
        if kind == "import":
            imported(clone, session(name, text))
        elif kind == "remember":
            clone.remember(text)
        elif kind == "rules":
            (clone.path / f"knowledge/rules/{name}.dl").write_text(f'% {aside}\n{name}("{word}").\n', "utf-8")
        else:
            file = (kind == "paragraph" and self.page(clone)) or clone.path / f"knowledge/{name}.md"
            file.write_text(f"{file.read_text('utf-8') if file.exists() else ''}\n{text}\n", "utf-8")
        self.drafts[word] = kind, aside
        return kind, word, aside

    def revert_draft(self, clone):
        files = files_of(clone)
        candidates = [
            (word, path)
            for word in self.drafts
            for path in sorted(files)
            if word in files[path] and not path.startswith("conflicts/") and not path.endswith("index.md")
            if (self.drafts[word][0] in ("import", "remember")) == path.endswith("transcript.md")
        ]
        if not candidates:
            return None
        word, path = self.random.choice(candidates)
        (kind, aside), file = self.drafts.pop(word), clone.path / path
        if kind in ("import", "remember"):
            try:
                clone.undo(git(clone.path, "log", "--format=%H", "--", path).split()[-1])
            except BrainError as error:
                return error
        elif kind == "rules":
            clone.remove_rules(file.stem)
        elif kind == "file":
            file.unlink()
        elif self.random.random() < 0.5:
            drop_lines(file, word)
        else:
            edit(file, word, self.word())
            aside = word
        self.reverted |= {word.lower(), aside.lower()}
        return kind, word

    def build_on(self, text):
        """What one clone builds on survives another clone's undo."""
        self.built_on.update(word.lower() for word in self.words if word in text)

    def add(self, clone):
        """Few ids, so that different sessions take the same one."""
        name, day = f"s{self.random.randrange(3)}", len(self.words)
        started = f"2026-{3 + day % 2:02}-{1 + day % 28:02}T09:{day % 60:02}:00Z"
        self.sources[clone.path][name, started] = []
        return self.extend(clone, name, started)

    def grow(self, clone):
        """Extend any clone's session, so that the clones have different continuations of it."""
        known = {key: messages for source in self.sources.values() for key, messages in source.items()}
        if known:
            key = self.random.choice(sorted(known))
            self.sources[clone.path].setdefault(key, list(known[key]))
            return self.extend(clone, *key)
        return None

    def extend(self, clone, name, started):
        messages = self.sources[clone.path][name, started]
        messages.append(self.sentence())
        imported(clone, session(name, *messages, started=started))
        return name, started, messages[-1]

    def remember(self, clone):
        subject = self.random.choice(PEOPLE)
        if self.random.random() < 0.3:
            result = clone.remember(f"{subject} likes tea", subject=subject)
        else:
            place, year = self.word(), self.random.randrange(2001, 2025)
            fact = f"works_at({subject.lower()}, {place.lower()})"
            result = clone.remember(
                f"{subject} works at {place}", subject=subject, facts=[fact], since=str(year)
            )
        self.remembered.add(result.id)
        return result.id

    def retract(self, clone):
        if claims := clone.claims():
            claim = self.random.choice(claims)
            clone.retract(claim.id)
            self.retracted.add(claim.id)
            self.build_on(claim.text)
            return claim.id
        return None

    def dream(self, clone):
        self.build_on("".join(text for path, text in files_of(clone).items() if path.startswith("sessions/")))
        return clone.dream().commit

    def page(self, clone):
        pages = sorted(clone.path.glob("knowledge/*/*.md"))
        return self.random.choice(pages) if pages else None

    def write(self, clone):
        file = self.page(clone) or clone.path / "instructions.md"
        file.write_text(f"{file.read_text('utf-8')}\nMy own note on {self.word()}.\n", "utf-8")
        return file.name

    def reword(self, clone):
        page = self.page(clone)
        lines = page.read_text("utf-8").splitlines() if page else []
        if claim_lines := [line for line in lines if " [cite:" in line and "~~" not in line]:
            line = self.random.choice(claim_lines)
            edit(page, line, line.replace(" [cite:", f" ({self.word().lower()}) [cite:", 1))
            self.attached.add(self.words[-1].lower())
            self.seen |= {claim.id: claim for claim in clone.claims(all=True)}
            return line
        return None

    def alias(self, clone):
        if page := self.page(clone):
            self.attached.add(self.word().lower())
            return clone.alias(page.relative_to(clone.path).as_posix(), self.words[-1]).aliases
        return None

    def rename(self, clone):
        if page := self.page(clone):
            title = f"{page.stem.title()} {self.random.choice('ABCDEFG')}"
            try:
                return clone.rename(page.relative_to(clone.path).as_posix(), title).path
            except BrainError as error:
                return error
        return None

    def merge_pages(self, clone):
        pages = [
            page.relative_to(clone.path).as_posix() for page in sorted(clone.path.glob("knowledge/*/*.md"))
        ]
        try:
            return clone.merge(*self.random.sample(pages, 2)).path if len(pages) > 1 else None
        except BrainError as error:
            return error

    def purge(self, clone):
        return self.forget(clone, purge=True)

    def forget(self, clone, purge=False):
        text = "".join(files_of(clone).values())
        if present := [word for word in self.words if word in text]:
            word = self.random.choice(present)
            clone.forget(text=word, purge=purge)
            self.forgotten.add(word.lower())
            self.purged.update([word.lower()] if purge else [])
            return word, purge
        return None

    def finish(self):
        """Force a purge between publishing a draft and reverting it, which random steps seldom do."""
        author, second, purger = (self.random.choice(self.clones) for _ in range(3))
        for action in ("draft", "draft", "draft", "sync"):
            self.step(author, action)
        self.step(second, "sync")
        self.step(author, "revert_draft")
        self.step(second, "revert_draft")
        self.step(purger, "purge")

    def may_be_gone(self, text):
        return any(word in text.lower() for word in self.forgotten | self.reverted)


@seeded(STOP - FIRST, FIRST)
def test_three_clones_converge_and_lose_nothing(memory, seed):
    hub, *others = published(memory, 2)
    simulation = Simulation([memory, *others], seed)
    for _ in range(STEPS):
        simulation.step()
    simulation.finish()
    print(*simulation.log, sep="\n")  # noqa: T201 (shown if the test fails)
    order = simulation.random.sample(simulation.clones, 3)
    for clone in (*order, *order[:2]):
        clone.sync()

    again = [clone.sync() for clone in order]
    assert {(result.commit, result.received, result.sent) for result in again} == {
        (git(hub, "rev-parse", "HEAD"), False, False)
    }
    files = files_of(memory)
    assert all(files_of(clone) == files and not git(clone.path, "status", "--porcelain") for clone in others)
    assert memory.lint().findings == ()

    everything = "\n".join((*files, *files.values())).lower()
    claims = {claim.id: claim for claim in memory.claims(all=True)}
    assert "<<<<<<<" not in everything
    assert [word for word in simulation.forgotten if word in everything] == []
    assert [word for word in simulation.reverted - simulation.built_on if word in everything] == []
    for folder in (hub, *(clone.path for clone in order)) if simulation.purged else ():
        if folder == hub:
            git(hub, "gc", "--quiet", "--prune=now")
        assert [word for word in simulation.purged if word.encode() in objects_of(folder)] == []
    lost = {word.lower() for word in simulation.words if word.lower() not in everything}
    lost -= simulation.forgotten | simulation.reverted
    # An alias goes with a page whose claims are all forgotten, and a rewording with its forgotten claim.
    assert not lost - (simulation.attached if simulation.forgotten else set())
    assert [
        key
        for key, claim in simulation.seen.items()
        if key not in claims and not simulation.may_be_gone(repr(claim))
    ] == []
    assert [key for key in simulation.retracted if key in claims and claims[key].status != "retracted"] == []
    for key in (simulation.remembered & claims.keys()) - simulation.retracted:
        assert claims[key].status in ("current", "superseded", "merged")
    for claim in claims.values():
        for citation in claim.citations:
            turn = files[citation.path].split(f"## t{citation.turn}\n")[1].split("\n## t")[0]
            assert citation.quote in turn
