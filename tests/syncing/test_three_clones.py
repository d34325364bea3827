"""Three clones change at random and sync in random order.

For a longer run: SYNC_SEEDS=0:200 SYNC_STEPS=30 pytest tests/syncing/test_three_clones.py
"""

import os
import random

import pytest
from clones import files_of, objects_of, published
from support import edit, git, imported, session

from brain.errors import BrainError

SEEDS = range(*map(int, os.environ.get("SYNC_SEEDS", "0:1").split(":")))
STEPS = int(os.environ.get("SYNC_STEPS", "14"))

PEOPLE = ("Nadia", "Tomas")
SAYINGS = (
    "I work at {}.",
    "I prefer {} for my notes.",
    "My sister Mira lives in {}.",
    "I decided to use {}.",
)


class Play:
    """Each change brings a word of its own, by which it can be found afterwards."""

    def __init__(self, clones, seed):
        self.clones, self.random = clones, random.Random(seed)
        self.words, self.forgotten, self.purged = [], set(), set()
        self.attached = set()
        self.sources = {clone.path: {} for clone in clones}
        self.seen, self.retracted, self.remembered, self.log = {}, set(), set(), []

    def word(self):
        self.words.append("Qu" + "".join(self.random.choices("bdfgklmnprstvz", k=5)) + "ia")
        return self.words[-1]

    def saying(self):
        return self.random.choice(SAYINGS).format(self.word())

    def step(self):
        clone = self.random.choice(self.clones)
        weights = {"sync": 7, "add": 3, "grow": 4, "remember": 4, "retract": 2, "dream": 4}
        weights |= {"write": 2, "reword": 2, "alias": 1, "rename": 1, "forget": 1}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.log.append((self.clones.index(clone), action, getattr(self, action)(clone)))
        if action in ("remember", "dream", "sync"):
            self.seen |= {claim.id: claim for claim in clone.claims(all=True)}

    def sync(self, clone):
        return clone.sync().warnings

    def add(self, clone):
        """Few ids, so that different sessions take the same one."""
        name, day = f"s{self.random.randrange(3)}", len(self.words)
        started = f"2026-{3 + day % 2:02}-{1 + day % 28:02}T09:{day % 60:02}:00Z"
        self.sources[clone.path][name, started] = []
        return self.extend(clone, name, started)

    def grow(self, clone):
        """Any clone's session: each then has a continuation of its own."""
        known = {key: messages for source in self.sources.values() for key, messages in source.items()}
        if known:
            key = self.random.choice(sorted(known))
            self.sources[clone.path].setdefault(key, list(known[key]))
            return self.extend(clone, *key)
        return None

    def extend(self, clone, name, started):
        messages = self.sources[clone.path][name, started]
        messages.append(self.saying())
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
        if found := clone.claims():
            claim = self.random.choice(found)
            clone.retract(claim.id)
            self.retracted.add(claim.id)
            return claim.id
        return None

    def dream(self, clone):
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
        if found := [line for line in lines if " [cite:" in line and "~~" not in line]:
            line = self.random.choice(found)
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

    def forget(self, clone):
        held = "".join(files_of(clone).values())
        if found := [word for word in self.words if word in held]:
            word, purge = self.random.choice(found), self.random.random() < 0.5
            clone.forget(text=word, purge=purge)
            self.forgotten.add(word.lower())
            self.purged.update([word.lower()] if purge else [])
            return word, purge
        return None

    def is_forgotten(self, text):
        return any(word in text.lower() for word in self.forgotten)


@pytest.mark.parametrize("seed", SEEDS)
def test_three_clones_converge_and_lose_nothing(memory, seed):
    hub, *others = published(memory, 2)
    play = Play([memory, *others], seed)
    for _ in range(STEPS):
        play.step()
    print(*play.log, sep="\n")  # noqa: T201 (shown if the test fails)
    order = play.random.sample(play.clones, 3)
    for clone in (*order, *order[:2]):
        clone.sync()

    again = [clone.sync() for clone in order]
    assert {(each.commit, each.received, each.sent) for each in again} == {
        (git(hub, "rev-parse", "HEAD"), False, False)
    }
    files = files_of(memory)
    assert all(files_of(clone) == files and not git(clone.path, "status", "--porcelain") for clone in others)
    assert memory.lint().findings == ()

    everything = "\n".join((*files, *files.values())).lower()
    claims = {claim.id: claim for claim in memory.claims(all=True)}
    assert "<<<<<<<" not in everything
    assert [word for word in play.forgotten if word in everything] == []
    for folder in (hub, *(clone.path for clone in order)) if play.purged else ():
        if folder == hub:
            git(hub, "gc", "--quiet", "--prune=now")
        assert [word for word in play.purged if word.encode() in objects_of(folder)] == []
    lost = {word.lower() for word in play.words if word.lower() not in everything} - play.forgotten
    # An alias goes with a page whose claims are all forgotten, and a rewording with its forgotten claim.
    assert not lost - (play.attached if play.forgotten else set())
    assert [
        key for key, claim in play.seen.items() if key not in claims and not play.is_forgotten(repr(claim))
    ] == []
    assert [key for key in play.retracted if key in claims and claims[key].status != "retracted"] == []
    for key in (play.remembered & claims.keys()) - play.retracted:
        assert claims[key].status in ("current", "superseded", "merged")
    for claim in claims.values():
        for citation in claim.citations:
            turn = files[citation.path].split(f"## t{citation.turn}\n")[1].split("\n## t")[0]
            assert citation.quote in turn
