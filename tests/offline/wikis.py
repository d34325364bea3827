"""Invented sessions, and a memory that dreams them."""

from support import imported, session


def on(month, *messages, **more):
    return session(f"s{month}", *messages, started=f"2025-{month:02}-03T10:00:00Z", **more)


def work(month, text, project="shop"):
    turns = [("assistant", part[3:]) if part.startswith("A: ") else part for part in text.split(" | ")]
    started = f"2025-{month:02}-03T10:00:00Z"
    return session(f"{project}-{month}", *turns, ("assistant", "OK."), started=started, project=f"/{project}")


def by(name, text):
    return {"role": "user", "name": name, "content": text}


class Wiki:
    """A memory in which every Dream must pass the gate whole, and leave no session waiting."""

    def __init__(self, memory):
        self.memory = memory
        self.root = memory.path

    def dream(self, *sessions):
        if sessions:
            assert not imported(self.memory, *sessions).skipped
        result = self.memory.dream()
        assert (result.left_out, result.waiting) == ((), 0)
        return result

    def passes_lint(self):
        return self.memory.lint().findings == ()

    def pages(self):
        return {page.stem for page in self.root.glob("knowledge/*/*.md")}

    def file(self, name):
        (path,) = self.root.glob(f"knowledge/*/{name}.md")
        return path

    def page(self, name):
        """The page without its citation definitions, which repeat every quote."""
        return self.file(name).read_text(encoding="utf-8").partition("\n[cite:")[0]

    def opening(self, name):
        """The text before the first heading."""
        return self.page(name).split("---\n")[2].partition("## ")[0].strip()

    def section(self, name, heading):
        return self.page(name).partition(f"## {heading}\n")[2].partition("\n## ")[0]

    def summary(self, session):
        (path,) = self.root.glob(f"sessions/**/{session}/summary.md")
        return path.read_text(encoding="utf-8").partition("\n[cite:")[0]

    def index_line(self, name):
        lines = (self.root / "knowledge/index.md").read_text(encoding="utf-8").splitlines()
        return next(line for line in lines if line.startswith(f"- [[{name}"))

    def noted(self):
        return [claim for claim in self.memory.claims() if any(f.startswith("notes/") for f in claim.files)]
