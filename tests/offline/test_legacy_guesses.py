"""A memory that the first release dreamt offline, from an invented history."""

import re
import subprocess
from pathlib import Path

import pytest
from in_process import brain
from support import edit, git, open_workspace

from brain import Memory
from brain.hooks.session_start import start_context
from brain.store.git import Git
from brain.store.legacy_guesses import GUESSED_NOTE
from dream import own_agent
from dream.backlog import BacklogFilter
from sandbox.exploring.read_tools import Reader, read_tools
from sandbox.workset.local import LocalSource

GUESSES = (
    "I like Option C",
    "media education",
    "send invoices",
    "I work at FastPay",
    "root cause",
    "tests pass",
)


@pytest.fixture
def memory(tmp_path):
    git(tmp_path, "init", "--quiet", "--initial-branch=main", "--object-format=sha1")
    stream = Path(__file__).with_name("released.fast-export").read_bytes()
    subprocess.run(["git", "-C", tmp_path, "fast-import", "--quiet"], input=stream, check=True)
    git(tmp_path, "reset", "--quiet", "--hard")
    with Memory.open(tmp_path) as opened:
        yield opened


def guesses(memory):
    matches = [claim for claim in memory.claims(all=True) if any(words in claim.text for words in GUESSES)]
    return [claim for claim in matches if not claim.text.startswith(("Reply, ", "Asked, "))]


def current(memory):
    return " ".join(claim.text for claim in memory.claims() if "knowledge/" in claim.files[0])


def test_before_any_dream_no_agent_is_given_a_guess(memory):
    ids = [claim.id for claim in guesses(memory)]
    assert len(ids) == len(GUESSES)
    with open_workspace(memory).tree() as tree:
        reader = Reader(tree)
        read = [reader.read("ada"), reader.read("knowledge/index.md"), reader.grep("“", "notes")]
        [search] = (tool for tool in read_tools(tree) if tool.name == "search")
        matches = [search.run({"query": words}) for words in GUESSES]
    files = LocalSource(open_workspace(memory)).start(20_000, {}).files
    whole = [
        *read,
        "".join(
            re.sub(r"(?s)Last conversations.*?\n\n", "", start_context(memory.path, folder))
            for folder in ("/src/shop", "/home/ada")
        ),
        memory.context().text,
        # A summary's title is its session's, and no claim.
        *(
            re.sub(r"(?m)^title: .*", "", file.data.decode())
            for path, file in files.items()
            if not path.endswith("transcript.md")
        ),
    ]
    asked = [memory.context(f"What did I say about {words}?").text for words in GUESSES]
    assert not [words for words in GUESSES if words in "\n".join(whole)]
    assert not [claim_id for claim_id in ids if claim_id in "\n".join((*matches, *asked))]
    assert all(words in whole[3] for words in ("I love opera", "Never commit", "I keep bees", "York"))
    assert not memory.query("works_at(owner, fastpay)")
    assert memory.status().edited == 0


def test_a_person_can_still_find_and_trace_one(memory):
    hit = next(hit for hit in memory.search("Option C") if hit.claim)
    assert hit.status == "guessed"
    assert "I like Option C" in brain("--memory", memory.path, "why", hit.claim).stdout


def test_the_next_dream_closes_them_all_and_keeps_the_rest(wiki):
    memory, before = wiki.memory, {claim.id for claim in wiki.memory.claims(all=True)}
    result = wiki.dream()
    assert result.closed > 5 and result.commit
    assert {claim.status for claim in guesses(memory)} == {"unsupported"}
    assert GUESSED_NOTE in (wiki.root / "notes/general/2025.md").read_text(encoding="utf-8")
    assert before < {claim.id for claim in memory.claims(all=True)}
    assert "quote" not in git(wiki.root, "diff", "HEAD~1", "--", "deletions.md")
    kept = ("opera", "York", "penicillin", "Fernhill", "Never commit", "bees", "Measure twice", "pilot")
    assert [words for words in kept if words not in current(memory)] == []
    assert not any(words in current(memory) for words in ("Leeds", "We use Jest"))
    assert wiki.pages() == {"ada", "ines", "shop"}
    assert not any(words in wiki.page(name) for words in GUESSES for name in wiki.pages())
    assert wiki.passes_lint()
    assert memory.dream().commit is None


def test_a_quote_that_says_more_than_its_statement_is_a_guess_and_is_replaced(wiki):
    for file in wiki.root.glob("*/**/*.md"):
        if "I love opera." in (text := file.read_text("utf-8")):
            longer = text.replace("I love opera.", "I love opera. Verdi wrote plenty.")
            file.write_text(longer.replace("c:n06vttyp68", "c:n06vttyp69"), "utf-8")
    git(wiki.root, "commit", "--quiet", "--all", "--amend", "--no-edit")
    assert "opera" not in start_context(wiki.root, "/src/shop")
    assert wiki.dream().added
    assert "“I love opera.”" in current(wiki.memory) and "Verdi" not in current(wiki.memory)


def test_a_dream_by_an_agent_closes_them_too(memory):
    with Git(memory.path) as repository:
        own_agent.begin(repository, 1, lambda *step: None)
    assert {claim.status for claim in guesses(memory)} == {"unsupported"}


def test_a_guess_that_a_person_reworded_is_theirs(wiki):
    edit(wiki.file("ada"), "“I like Option C.”", "“I like short slogans.”")
    assert "short slogans" in start_context(wiki.root, "/home/ada")
    wiki.dream()
    assert "short slogans" in current(wiki.memory)


def test_a_page_that_a_person_wrote_on_stays(wiki):
    edit(wiki.file("tomas"), "## Related", "Met at the club.\n\n## Related")
    wiki.dream()
    assert "Met at the club." in wiki.page("tomas") and "chess" not in wiki.page("tomas")


def test_no_empty_page_is_left_when_a_model_has_read_everything(wiki):
    wiki.dream()
    with Git(wiki.root) as repository:
        for _ in ("the shop", "outside any project"):
            stage, _ = own_agent.begin(repository, 50, lambda *step: None, BacklogFilter(redo=True))
            for summary in stage.folder.glob("sessions/**/summary.md"):
                edit(summary, "engine: offline", "engine: agent")
            own_agent.commit(repository, lambda *step: None, partial=False)
    assert wiki.pages() == {"ada"}
    assert "I keep bees" in wiki.page("ada") and "opera" not in wiki.page("ada")
    assert wiki.passes_lint()
