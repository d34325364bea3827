"""Acts as the Dream agent without a model: edits a stage's files, then checks or commits them."""

import posixpath

from brain.progress import silent
from brain.store.git import Git
from dream import landing, own_agent

NADIA = "knowledge/entities/nadia.md"
S1 = "sessions/2026/03/s1/transcript.md"


def page(title, *lines, cites=(), file=NADIA):
    """A page whose citations are (transcript, turn, quote), numbered from 1."""
    folder = posixpath.dirname(file)
    definitions = [
        f'[cite:{number}]: {posixpath.relpath(path, folder)}#t{turn} "{quote}"'
        for number, (path, turn, quote) in enumerate(cites, 1)
    ]
    return "\n".join(["---", f"title: {title}", "type: entity", "---", "", *lines, "", *definitions, ""])


class Staged:
    def __init__(self, memory, limit=100):
        self.memory = memory
        with Git(memory.path) as git:
            self.stage, _ = own_agent.begin(git, limit, silent)
        self.folder = self.stage.folder

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", newline="")
        return self

    def check(self):
        with Git(self.memory.path) as git:
            return landing.check(git, own_agent.open_stage(git), silent)

    def codes(self):
        return {finding.code for finding in self.check().findings}

    def commit(self, partial=False):
        with Git(self.memory.path) as git:
            return own_agent.commit(git, silent, partial=partial)
