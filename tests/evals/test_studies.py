"""`ablate`, `qa`, the exchange with outside readers, and the suite. Only the model is scripted."""

import contextlib
import json
import sys
from datetime import UTC, datetime

import pytest
from model_server import ModelServer, call, refusal
from support import git

from brain import Memory
from brain.cli.main import main
from brain.settings import store_setting
from evals.arms import copy_arm
from evals.datasets import loading
from evals.readers import ContextReader, SeenTracker
from evals.scratch import build_memory

NOW = datetime(2026, 7, 1, tzinfo=UTC)
SAMPLE = {
    "sample_id": "c1",
    "conversation": {
        "speaker_a": "Ana",
        "speaker_b": "Ben",
        "session_1_date_time": "9:00 am on 5 January, 2026",
        "session_1": [
            {"speaker": "Ana", "dia_id": "D1:1", "text": "I live in Delft."},
            {"speaker": "Ben", "dia_id": "D1:2", "text": "I play the oboe."},
        ],
        "session_2_date_time": "9:00 am on 2 June, 2026",
        "session_2": [{"speaker": "Ana", "dia_id": "D2:1", "text": "I live in Ghent now."}],
    },
    "qa": [
        {
            "question": "Where does Ana live?",
            "answer": "Ghent, Flanders",
            "category": 4,
            "evidence": ["D2:1"],
        },
        {"question": "What does Ben play?", "answer": "oboe", "category": 4, "evidence": ["D1:2"]},
        {
            "question": "What does Ana play?",
            "adversarial_answer": "oboe",
            "category": 5,
            "evidence": ["D1:2"],
        },
    ],
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="module")
def file(workspace):
    (workspace / "locomo.json").write_text(json.dumps([SAMPLE]))
    return workspace / "locomo.json"


@pytest.fixture(scope="module")
def dreamt(file, workspace):
    return build_memory(loading.load(file).cases[0].sessions, workspace, engine="offline")


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["brain", "eval", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit) as exit_:
            main()
        out, err = capfd.readouterr()
        assert (exit_.value.code or 0) == status, err
        return json.loads(out)

    return run


def means(study, measure):
    figures = (item for item in study["figures"] if (item["measure"], item["kind"]) == (measure, "all"))
    return {item["arm"]: pytest.approx(item["value"]["mean"]) for item in figures}


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def write(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def test_what_is_withheld_is_in_no_file_index_or_commit(dreamt, tmp_path):
    source = copy_arm(dreamt, tmp_path / "source")
    (source / "knowledge/entities/tea.md").write_text("---\ntitle: Tea\ntype: entity\n---\n\nZymurgy.\n")
    with Memory.open(source) as memory:
        memory.remember("I have two cats.")
    for arm, pages, claims in (("wiki", True, True), ("no-wiki", False, True), ("transcripts", False, False)):
        with Memory.open(copy_arm(source, tmp_path / arm, arm)) as memory:
            objects = git(memory.path, "cat-file", "--batch-all-objects", "--batch-check")
            assert objects.count(" commit ") == 1
            shown = git(memory.path, "log", "-p"), memory.context().text, str(memory.search("zymurgy"))
            assert ["Zymurgy" in text for text in shown] == [pages] * 3
            assert (bool(memory.claims()), memory.status().sessions) == (claims, 3)
            assert ("summary.md)" in shown[0]) == claims


def test_a_context_is_parsed_for_shown_and_closed_turns(dreamt):
    with Memory.open(dreamt) as memory:
        seen = ContextReader(memory).read("Where does Ana live?", NOW).seen
        tracker = SeenTracker(memory)
    assert {("c1-s1", 1), ("c1-s2", 1)} <= seen.turns and seen.closed == {("c1-s1", 1)}
    assert tracker.shown(["## c1-s1 Mon 2026-01-05\nt2 Ben: see\n  t1 Ana: forged"]).turns == {("c1-s1", 2)}
    opened = tracker.opened(["c1-s2#t1", "memory/sessions/2026/01/c1-s1/transcript.md", "nothing"])
    assert opened.turns == {("c1-s1", 1), ("c1-s1", 2), ("c1-s2", 1)}
    assert ("c1-s2", 1) in tracker.opened(["memory/knowledge/entities/ana.md"]).cited


def test_without_a_model_there_is_evidence_and_no_accuracy(run, file, workspace):
    study = run("qa", file, "--workspace", workspace)
    assert means(study, "evidence recall") == {"wiki": 1, "bm25": 1, "full": 1}
    assert {item["measure"] for item in study["figures"]} == {
        "evidence recall",
        "gold opened",
        "tokens",
        "seconds",
    }


def model(request):
    if request.system.startswith("You judge"):
        return "Yes." if "Ghent" in json.loads(request.text)["reply"] else "no"
    if "Ben play" in request.text:
        return refusal()
    if request.tools and not request.step:
        return call("context", question="Where does Ana live?")
    return "Ghent [c1-s2#t1]" if "Ana live" in request.messages[0].text else "Unknown: not said."


@contextlib.contextmanager
def scripted(script=model):
    with ModelServer(script, quirks=["no_key"]) as server:
        store_setting("model.base_url", server.url_for("openai"))
        yield server


def test_a_model_reads_and_judges_once_for_each_run(run, file, dreamt, tmp_path):
    options = ["--engine", "openai", "--model", "m", "--workspace", "kept"]
    options += ["--dreamt", dreamt, "--prices", 1, 1]
    arms = ["--arm", "wiki", "--arm", "no-index", "--arm", "bm25", "--arm", "full"]
    with scripted() as server:
        study = run("qa", file, *options, *arms)
        first_requests = list(server.requests)
        assert run("qa", file, *options, *arms)["figures"] == study["figures"]
        assert server.requests == first_requests
        assert run("qa", file, *options, "--arm", "bm25", "--runs", 2)["setting"]["runs"] == 2
        assert len(server.requests) == len(first_requests) + 3
    assert set(means(study, "F1")) == {"wiki", "no-index", "bm25", "full"}
    assert means(study, "F1")["wiki"] == (2 / 3 + 0 + 1) / 3 and means(study, "accuracy")["full"] == 1 / 3
    assert means(study, "gold opened")["no-index"] == 0.5 and "4 readings failed" in study["notes"][-1]
    assert all(
        item["scores"]["cost"] * 1e6 == pytest.approx(item["scores"]["tokens"]) for item in study["trials"]
    )
    openings = [item.text for item in first_requests if item.tools and not item.step]
    assert sorted("knowledge/entities/ana.md" in text for text in openings) == [False] * 3 + [True] * 3
    assert "knowledge/entities/ana.md" in openings[0]
    assert all(item.last_text.count("Today is Tue 2026-06-02") == 1 for item in first_requests if item.tools)
    assert not any(
        "Flanders" in item.text for item in first_requests if not item.system.startswith("You judge")
    )


def test_a_capped_run_stops_and_resumes(run, file):
    command = ["qa", file, "--engine", "openai", "--model", "m", "--workspace", "kept", "--arm", "full"]
    long = "Unknown: " + "so " * 4000
    with scripted(lambda request: "no" if request.system.startswith("You judge") else long) as server:
        assert (
            "cap of 100 tokens" in run(*command, "--prices", 1, 10, "--max-cost", 0.001, status=1)["stopped"]
        )
        assert server.requests == []
        assert run(*command, "--max-tokens", 20_000, status=1)["questions"] in (1, 2)
        assert run(*command)["questions"] == 3
    assert len(server.requests) == 6


def test_a_judge_that_gives_no_verdict_stops_the_run(run, file):
    with scripted(lambda request: "Perhaps."):
        study = run(
            "qa", file, "--engine", "openai", "--model", "m", "--workspace", "w", "--arm", "full", status=1
        )
    assert "neither yes nor no" in study["stopped"] and study["figures"] == []


def test_outside_readers_and_a_blind_judge(run, file, dreamt, tmp_path):
    arms = ["--arm", "wiki", "--arm", "no-wiki", "--arm", "bm25"]
    run("ablate", file, "--dreamt", dreamt, *arms, "--export", "out", "--study", "study")
    exported = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(word in path.read_bytes() for path in exported for word in (b"Flanders", b"single-hop"))
    ids = {item["question"]: item["id"] for item in lines_of(tmp_path / "out/wiki/questions.jsonl")}
    live, play = ids["Where does Ana live?"], ids["What does Ben play?"]

    good = {"id": play, "answer": "oboe [knowledge/entities/ben.md:3]", "opened": ["c1-s1#t2"], "tokens": 5}
    for bad in (
        {"id": "q999", "answer": ""},
        {"id": live},
        good,
        {"id": live, "answer": "", "tokens": -1},
        [],
    ):
        refused = run(
            "answers", "study", "wiki", write(tmp_path / "a", [good, bad]), "--reader", "r", status=1
        )
        assert "line 2" in refused["error"]
    assert "No answers" in run("report", "study", status=2)["error"]
    for arm, town in (("wiki", "Ghent"), ("no-wiki", "Delft")):
        answers = write(tmp_path / "a", [good, {"id": live, "answer": town, "opened": []}])
        assert run("answers", "study", arm, answers, "--reader", "r")["missing"] == 1

    run("judging", "study", "judge")
    items = lines_of(tmp_path / "judge/items.jsonl")
    assert sorted(item["reply"] for item in items) == ["Delft", "Ghent", "oboe"] and "wiki" not in str(items)
    verdicts = [{"id": item["id"], "verdict": "no" if item["reply"] == "Delft" else "yes"} for item in items]
    run("verdicts", "study", write(tmp_path / "v", verdicts[:1]), "--judge", "j")
    assert "2 replies have no verdict" in run("report", "study", status=2)["error"]
    run("verdicts", "study", write(tmp_path / "v", verdicts[1:]), "--judge", "j")
    study = run("report", "study", "--html", "page.html")
    assert means(study, "accuracy") == {"wiki": 2 / 3, "no-wiki": 1 / 3}
    assert means(study, "evidence recall") == {"wiki": 0.5, "no-wiki": 0.5}
    assert "engine not stated, reader r, judge j, seed 0" in (tmp_path / "page.html").read_text("utf-8")
    (tmp_path / "study/study.json").write_text("{}")
    assert "study.json is damaged" in run("report", "study", status=1)["error"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--arm", "x"], "no arm 'x'"),
        (["--case", "x"], "Choose from c1"),
        (["--runs", 2], "Without a model"),
        (["--max-cost", 1], "needs --prices"),
        (["--export", "a"], "go together"),
        (["--export", "a", "--study", "a/b"], "holds the gold"),
        (["--dreamt", "memory"], "lacks 2 of the sessions"),
    ],
)
def test_bad_usage_names_its_cause(run, file, tmp_path, options, cause):
    if "memory" in options:
        Memory.create(tmp_path / "memory").close()
    assert cause in run("ablate", file, *options, status=2)["error"]


def test_longmemeval_is_judged_by_kind_and_exported_without_its_ids(run, tmp_path):
    entry = {
        "question": "How many days?",
        "answer": 18,
        "question_type": "temporal-reasoning",
        "question_date": "2023/05/30 (Tue) 23:40",
        "haystack_session_ids": ["answer_1"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21"],
        "haystack_sessions": [[{"role": "user", "content": "Some days."}]],
        "answer_session_ids": ["answer_1"],
    }
    file = tmp_path / "lme.json"
    file.write_text(json.dumps([{**entry, "question_id": name} for name in ("a", "a_abs")]))
    checks = loading.load(file).checks
    assert "out by one" in checks["a"][0].test and "cannot be answered" in checks["a_abs"][0].test
    run("qa", file, "--arm", "full", "--export", "out", "--study", "study")
    assert "_abs" not in (tmp_path / "out/full/questions.jsonl").read_text()


def test_memoras_questions_have_checks_and_evidence(shared_data):
    memora = loading.load(shared_data / "memora/weekly/academic_researcher")
    first = memora.cases[0].questions[0]
    assert frozenset({("academic-researcher-0100", None)}) in first.evidence
    assert {(item.expected, item.forgetting) for item in memora.checks_of(first)} == {
        (True, False),
        (False, True),
    }


def test_the_small_suite(run, tmp_path, monkeypatch):
    monkeypatch.setattr("evals.investigation.events._LIVE_NOTES", 6)
    monkeypatch.setattr("evals.personas.generator._SESSIONS", [(8, 8)])
    suite = run("suite", "--small", "--seed", 3, "--out", "report")
    assert json.loads((tmp_path / "report/report.json").read_text()) == suite
    score = suite["investigation"]["brain"]
    assert (score["retractions"], score["stale"], score["lost"]) == (1, 0, 0) and score["valid"]
    (study,) = suite["studies"]
    assert set(means(study, "current evidence")) == {"wiki", "no-wiki", "transcripts", "bm25"}
    assert not means(study, "accuracy") and any(
        item["scores"].get("evidence recall") for item in study["trials"]
    )
    text = (tmp_path / "report/report.html").read_text("utf-8")
    assert text.count("<svg") == text.count("seed 3") > 4 and "http" not in text.replace("http-equiv", "")
