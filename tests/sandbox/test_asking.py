"""`ask` and `recall` with a model. Only its replies are scripted."""

import contextlib
import json

import pytest
from histories import POTTERY, fill
from in_process import brain
from model_server import PROVIDERS, ModelServer, call, calls
from support import open_workspace

from brain import Memory, UsageError
from brain.settings import store_setting
from sandbox.agent.budget import BudgetError
from sandbox.memory_agent import check_citations


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("known") / "memory") as memory:
        fill(memory).remember("I have two cats.", subject="Owner")
        memory.retract(session="sesame")
        yield memory


@contextlib.contextmanager
def scripted(script, provider="anthropic"):
    with ModelServer(script, quirks=["no_key"]) as server:
        store_setting("dream.engine", provider)
        store_setting("model.name", "any-model")
        store_setting("model.base_url", server.url_for(provider))
        yield server


def claim_about(memory, word):
    return next(claim for claim in memory.claims(all=True) if word in claim.text and claim.citations)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_starts_from_the_index_explores_and_cites(known, provider):
    ghent = claim_about(known, "Ghent")
    looking = calls(
        call("read", path="Owner"),
        call("links", page="Owner"),
        call("grep", pattern="kiln"),
        call("follow", source=ghent.id),
        call("log"),
        call("query", goal="lives_in(owner, X)"),
        call("query", goal="live_in(owner, X)"),
        call("context", question="sister"),
    )
    with scripted([looking, f"In Ghent [c:{ghent.id}]; Ines pots [pottery#t1]."], provider) as server:
        answer = known.ask("Where do I live, and what does Ines do?")
    first, second = server.requests
    assert "knowledge/entities/owner.md" in first.text and "Where do I live" in first.text
    for seen in ("Linked from", "Delft", "I live in Ghent", "Remember", "X = ghent", "lives_in"):
        assert seen in second.last_text
    assert (answer.verdict, answer.engine) == ("answered", provider) and answer.tokens
    assert [(citation.session, citation.turn) for citation in answer.citations] == [
        ("hello", 1),
        ("pottery", 1),
    ]


def test_it_can_send_the_memory_agent(known):
    script = [call("recall", need="kiln"), "Delft [pottery#t2].", "A workshop in Delft [pottery#t2]."]
    with scripted(script) as server:
        assert known.ask("What was suggested for Ines?").verdict == "answered"
    assert "kiln workshop" in server.requests[1].text and "recall" not in server.requests[1].tools
    assert server.requests[2].last_text == "Delft [pottery#t2]."


def test_a_citation_that_does_not_resolve_goes_back_to_the_model(known):
    with scripted(["Pottery [pottery#t9].", "Pottery.", "Pottery [pottery#t1]."]) as server:
        assert known.ask("What does Ines love?").verdict == "answered"
    assert "no turn 9" in server.requests[1].last_text and "cites nothing" in server.requests[2].last_text


def test_an_answer_that_stays_unverified_is_marked_and_fails(known):
    with scripted(lambda request: "Chess [club#t1]."):
        done = brain("--memory", known.path, "ask", "What does Ines love?")
    assert done.returncode == 1 and "[unresolved: club#t1]" in done.stdout and "not verified" in done.stderr


@pytest.mark.parametrize(
    ("text", "verdict", "count"),
    [
        ("Unknown: no brother is mentioned.", "unknown", 0),
        ("**False premise:** Ines is your sister [pottery#t1].", "false premise", 1),
        ("False premise: you have no brother.", "unverified", 0),
        (f"Both [pottery#t1, {POTTERY}#t2], see [[owner]] and a[0].", "answered", 2),
        ("A page [knowledge/entities/owner.md:2].", "answered", 1),
        ("A page [knowledge/entities/owner.md:999].", "unverified", 0),
        ("Outside [../x.md:1] [pottery#t1].", "unverified", 1),
        ("Copied from a page [cite:1].", "unverified", 0),
        ("Invented [c:0000000000].", "unverified", 0),
        ("Retracted [sesame#t1].", "unverified", 0),
    ],
)
def test_verdicts(known, text, verdict, count):
    with open_workspace(known).tree() as tree:
        checked = check_citations(tree, text)
    assert (checked.verdict, len(checked.citations)) == (verdict, count)


def test_a_retracted_claim_is_no_evidence(known):
    with open_workspace(known).tree() as tree:
        assert (
            "not evidence" in check_citations(tree, f"Yes [c:{claim_about(known, 'sesame').id}].").faults[0]
        )


def test_recall_gives_the_synthesis_and_the_files_that_it_cites(known):
    ghent = claim_about(known, "Ghent")
    with scripted([call("search", query="home"), f"Ghent [c:{ghent.id}], and a sister [pottery#t1]."]):
        found = known.recall("home and family")
    assert "Ghent [c:" in found.text and found.engine == "anthropic"
    assert found.files == ("knowledge/entities/owner.md", ghent.citations[0].path, POTTERY)


def test_the_budget_holds(known):
    with scripted(lambda request: call("grep", pattern=f"x{request.step}")) as server:
        store_setting("budget.run_steps", 3)
        with pytest.raises(BudgetError):
            known.ask("Anything?")
    assert len(server.requests) == 3


def test_with_no_model_it_prints_the_evidence_and_says_so(known):
    with scripted([]) as server:
        done = brain("--memory", known.path, "ask", "What does Ines love?", "--engine", "offline")
        store_setting("dream.engine", "command")
        result = json.loads(brain("--memory", known.path, "recall", "Ines", "--json").stdout)
    assert done.stdout.startswith("No model was asked") and "loves pottery" in done.stdout
    assert POTTERY in result["files"] and result["engine"] == "offline" and not server.requests
    with pytest.raises(UsageError, match="no engine 'gpt'"):
        known.ask("Why?", engine="gpt")
