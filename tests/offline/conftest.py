import pytest
from support import imported

from brain import Memory


class Wiki:
    """A memory in which every Dream must pass the gate whole, and leave nothing for the next."""

    def __init__(self, memory):
        self.memory = memory
        self.root = memory.path

    def dream(self, *sessions):
        if sessions:
            assert not imported(self.memory, *sessions).skipped
        result = self.memory.dream()
        assert (result.left_out, result.waiting) == ((), 0)
        assert self.memory.dream().commit is None
        return result

    def sound(self):
        return self.memory.lint().findings == ()

    def pages(self):
        return {page.stem for page in self.root.glob("knowledge/*/*.md")}

    def file(self, name):
        (found,) = self.root.glob(f"knowledge/*/{name}.md")
        return found

    def page(self, name):
        """Without the definitions, which repeat every quote."""
        return self.file(name).read_text(encoding="utf-8").partition("\n[cite:")[0]

    def section(self, name, heading):
        return self.page(name).partition(f"## {heading}\n")[2].partition("\n## ")[0]

    def summary(self, session):
        (found,) = self.root.glob(f"sessions/**/{session}/summary.md")
        return found.read_text(encoding="utf-8").partition("\n[cite:")[0]

    def index_line(self, name):
        lines = (self.root / "knowledge/index.md").read_text(encoding="utf-8").splitlines()
        return next(line for line in lines if line.startswith(f"- [[{name}"))

    def noted(self):
        return [claim for claim in self.memory.claims() if any(f.startswith("notes/") for f in claim.files)]


@pytest.fixture
def wiki(memory):
    return Wiki(memory)


@pytest.fixture
def other_wiki(tmp_path, home):
    return Wiki(Memory.create(tmp_path / "other"))
