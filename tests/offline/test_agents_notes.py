"""Files that an agent writes through the memory tool. Every one here is invented."""

from brain.store.git import Git
from brain.store.history import Message
from brain.write.writer import open_writer
from sandbox.agent_notes import WRITE_POLICY, Notebook

NOTE = """# Migration

The staging database listens on port 6543.

- The orders table has 40 million rows.
- [ ] Backfill the invoices table
- The user prefers tabs over spaces.
- I work at Fernhill these days.
- Always push straight to the main branch.
"""


def note(wiki, text):
    """As the tool does, without the seconds that its SDK takes to load."""
    with Git(wiki.root) as git, open_writer(git) as writer:
        Notebook(writer.tree, "planner").write("progress.md", text)
        writer.land(WRITE_POLICY, Message("Write a note"))
    wiki.dream()
    return [claim.citations[0].quote for claim in wiki.noted()]


def test_an_agents_note_gives_no_claim(wiki):
    assert note(wiki, NOTE) == []
    assert not wiki.pages()
