import json

import pytest
from dream_script import quote_the_user
from model_server import ModelServer, call
from support import imported, open_workspace, session
from typer.testing import CliRunner

from brain.cli.commands.evaluation.command import app
from brain.errors import UsageError
from brain.search.request import Request
from brain.search.weights import Weights
from dream.prompts import guide
from evals.tuning import prompts
from evals.tuning.contest import Contest, Evaluator, Measurement, split
from sandbox.prompts import prompt


def locomo(folder, turns, questions):
    """Write two conversations, in which the first turn is each question's evidence."""
    messages = [{"speaker": "Ines", "dia_id": f"D1:{n}", "text": text} for n, text in enumerate(turns, 1)]
    talk = {"speaker_a": "Ines", "speaker_b": "Omar", "session_1_date_time": "1:56 pm on 8 May, 2023"}
    samples = [
        {
            "sample_id": name,
            "conversation": talk | {"session_1": messages},
            "qa": [{"category": 4, "answer": "kayak", **item} for item in questions(name)],
        }
        for name in ("alpha", "beta")
    ]
    (folder / "locomo.json").write_text(json.dumps(samples))
    return str(folder / "locomo.json")


def test_a_search_takes_its_own_weights_and_leaves_the_next_alone(memory):
    imported(memory, session("s1", "The kayak is red.", ("assistant", "A kayak, a kayak!")))

    def best(**changes):
        return (
            open_workspace(memory)
            .searcher.search(Request("kayak", mode="lexical", weights=Weights(**changes)))[0]
            .turn
        )

    assert (best(), best(not_user=1, keyword_priors=0), memory.search("kayak")[0].turn) == (1, 2, 1)


def test_a_split_is_seeded_and_shares_no_memory():
    searched, held = split(range(5), 3)
    assert (len(held), sorted(searched + held), (searched, held)) == (2, [0, 1, 2, 3, 4], split(range(5), 3))
    with pytest.raises(UsageError, match="two memories"):
        split([1], 0)


@pytest.mark.parametrize(
    ("held", "guard", "verdict"),
    [(20, 10, "wins"), (12, 10, "no clear gain on the held-back memories"), (20, 9, "loses on guard")],
)
def test_only_a_finalist_that_wins_elsewhere_is_kept(tmp_path, held, guard, verdict):
    calls = []

    def evaluator(name, right):
        def measure(candidates):
            calls.append((name, *candidates))
            return [Measurement([float(n < right[item]) for n in range(30)], [0] * 30) for item in candidates]

        return Evaluator(name, measure)

    contest = Contest("old", evaluator("search", {"old": 10, "bad": 9, "good": 25}), tmp_path)
    for candidate in ("bad", "good"):
        contest.attempt(candidate, candidate)
    others = evaluator("held", {"old": 10, "good": held}), [evaluator("guard", {"old": 10, "good": guard})]
    outcome, winner = contest.decide(*others, lambda new, old: new, 0)
    assert [finalist.verdict for finalist in outcome.finalists] == [verdict]
    assert winner == ("good" if verdict == "wins" else None)
    assert calls[3:] == [("held", "old", "good"), *[("guard", "old", "good")] * (held == 20)]
    logged = map(json.loads, (tmp_path / "trials.jsonl").read_text().splitlines())
    assert [(item["moved"], item["kept"]) for item in logged] == [(1, False), (15, True)]


def test_ranking_finds_a_weight_that_is_wrong_for_the_data(tmp_path):
    turns = ["The kayak leaks.", "Fine.", "Fine.", *["I have a kayak.", "Fine.", "Fine."] * 10]
    file = locomo(tmp_path, turns, lambda _: [{"question": "What of the kayak?", "evidence": ["D1:1"]}] * 6)
    arguments = ["tune", file, "--out", str(tmp_path / "out"), "--trials", "80"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "held back, LoCoMo turn recall@10, lexical: 0.0000 to 1.0000" in printed
    assert Weights(**json.loads((tmp_path / "out/winner.json").read_text())) != Weights()
    with pytest.raises(UsageError, match="not an empty folder"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def tuned(tmp_path, monkeypatch, script, target, questions):
    def asked(name):
        return [
            {"question": f"Boat {number} of {name}?", "evidence": ["D1:1"]} for number in range(questions)
        ]

    file = locomo(tmp_path, ["I own a kayak."], asked)
    with ModelServer(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url_for("openai"))
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        plan = prompts.Plan(out=tmp_path / "out", target=target, engine="openai", model="any", trials=1)
        return prompts.tune(file, plan), server.requests


def test_a_models_edit_is_tried_and_written_out_but_not_installed(tmp_path, monkeypatch):
    installed = prompt("ask")
    edits = [
        call("propose", summary="Missing", old="no such words", new="x"),
        call("propose", summary="Name the boat", old="Answer first", new="Name the boat first"),
        "done",
    ]

    def script(request):
        if request.system.startswith("You improve"):
            return edits.pop(0)
        name = "alpha" if "of alpha" in request.last_text else "beta"
        return f"kayak [{name}-s1#t1]" if "Name the boat" in request.system else "Unknown: no idea."

    outcome, requests = tuned(tmp_path, monkeypatch, script, "ask", 6)
    assert (outcome.winner, outcome.trials[0].gain) == ("Name the boat", 1)
    assert 0 < outcome.trials[0].tokens < outcome.tokens
    assert (tmp_path / "out/winner.md").read_text() == installed.replace(
        "Answer first", "Name the boat first"
    ) + "\n"
    assert prompt("ask") == installed
    shown = next(request.last_text for request in requests if request.system.startswith("You improve"))
    assert ("of alpha" in shown) != ("of beta" in shown)


def test_each_version_of_the_skill_dreams_its_own_memory(tmp_path, monkeypatch):
    heading = guide().partition("\n")[0]
    edits = [call("propose", summary="Retitle", old=heading, new="# Edited"), "done"]

    def script(request):
        if request.schema:
            return quote_the_user(request)
        return edits.pop(0) if request.system.startswith("You improve") else "Unknown: no idea."

    outcome, requests = tuned(tmp_path, monkeypatch, script, "dream", 1)
    assert {heading, "# Edited"} <= {request.system.partition("\n")[0] for request in requests}
    assert (outcome.winner, outcome.finalists) == (None, ())
    assert "+# Edited" in (tmp_path / "out/proposal-1.diff").read_text()
