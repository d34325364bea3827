"""The retrieval benchmark, on invented files in the published shapes."""

import gzip
import json
import math
import sys

import pytest
from in_process import brain

from brain.errors import BrainError, FormatError, UsageError
from brain.search import SIGNALS
from evals import baselines
from evals.cases import all_found, share_found
from evals.datasets import loading, longmemeval
from evals.quality import retrieval
from evals.quality.retrieval import Plan

A, B, C = ("a", 1), ("a", 2), ("b", 1)


def locomo_sample():
    def turn(number, speaker, text):
        return {"dia_id": number, "speaker": speaker, "text": text}

    def qa(question, category, *evidence):
        return {"question": question, "answer": "LABEL", "category": category, "evidence": evidence}

    conversation = {
        "speaker_a": "Ines",
        "speaker_b": "Omar",
        "session_1_date_time": "1:00 pm on 2 March, 2026",
        "session_1": [turn("D1:1", "Ines", "I bought a kayak.")],
        "session_2_date_time": "1:00 pm on 9 April, 2026",
        "session_2": [turn("D2:1", "Omar", "My oboe cracked.")],
    }
    questions = [
        qa("Who has a kayak?", 4, "D1:1"),
        qa("Whose oboe?", 4, "D2:1"),
        qa("Any kayak news?", 1, "D1:1; D2:1"),
        qa("Whose tuba?", 5, "D2:1"),
        qa("Whose drum?", 2, "D9:9"),
    ]
    return {"sample_id": "c", "conversation": conversation, "qa": questions, "summary": "LABEL"}


def longmemeval_entry(identifier, question, gold):
    texts = {"answer_1": "I bought a kayak.", "answer_2": "My oboe cracked.", "filler": "Rain again."}
    ids = [*texts, "filler"]
    return {
        "question_id": identifier,
        "question_type": "multi-session",
        "question": question,
        "question_date": "2026/05/01 (Fri) 09:00",
        "answer": "LABEL",
        "answer_session_ids": gold,
        "haystack_session_ids": ids,
        "haystack_dates": [f"2026/04/0{day} (Wed) 10:00" for day in (4, 3, 2, 1)],
        "haystack_sessions": [[{"role": "user", "content": texts[name], "has_answer": True}] for name in ids],
    }


@pytest.fixture
def locomo_file(tmp_path):
    file = tmp_path / "first"
    file.write_text(json.dumps([locomo_sample()]), encoding="utf-8")
    return file


@pytest.fixture
def longmemeval_file(tmp_path):
    entries = [
        longmemeval_entry("both", "kayak and oboe", ["answer_1", "answer_2"]),
        longmemeval_entry("half", "kayak", ["answer_1", "answer_2"]),
        longmemeval_entry("none_abs", "tuba", ["answer_1"]),
    ]
    file = tmp_path / "second"
    file.write_bytes(gzip.compress(json.dumps(entries).encode()))
    return file


def test_scorers():
    evidence = [frozenset({A}), frozenset({B, C}), frozenset({("c", 1)}), frozenset({("c", 2)})]
    assert share_found(evidence, [A, A, B, C, ("z", 1)]) == 0.5
    assert all_found(evidence, [A, B, C, ("c", 1)]) == 0
    assert all_found(evidence[:2], [C, A]) == 1


def test_the_overall_score_is_a_mean_over_questions():
    row = retrieval.summarise("s", "m", [("x", 1), ("x", 1), ("x", 0.4), ("y", 0)])
    assert (row.score, row.categories) == (0.6, {"x": 0.8, "y": 0})


def test_only_whole_turns_count():
    turns = {A: "One.\nTwo.", B: "Three. Four.", C: "Five."}
    assert retrieval.whole_turns("t1 Ines: One.\n  Two.\nt2 Omar: Three. […]", turns) == [A]


def test_bm25_against_a_case_worked_by_hand():
    ranker = baselines.PlainBM25(
        [(A, "the kayaks, a kayak"), (B, "kayak oboe rain tuba"), (C, "rain oboe drum")]
    )
    # Lengths 2, 4 and 3; two of three passages have the word, so its weight is ln(1 + 1.5 / 2.5).
    assert ranker.scores("Which kayak?") == pytest.approx(
        {A: math.log(1.6) * 4.4 / 2.9, B: math.log(1.6) * 2.2 / 2.5}
    )
    assert ranker.search("kayak", 1) == [A]


def test_locomo_is_scored_by_category_against_the_baselines(locomo_file):
    report = retrieval.measure(locomo_file, Plan())
    assert (report.data_set, report.categories) == ("LoCoMo", {"multi-hop": 1, "single-hop": 2})
    assert [(row.system, row.measure) for row in report.rows] == [
        ("bm25", "turn recall@10"),
        ("whoosh", "turn recall@10"),
        ("brain lexical", "turn recall@10"),
        ("brain lexical", "context of 2700"),
    ]
    for row in report.rows:
        assert (row.score, row.categories) == (0.8333, {"multi-hop": 0.5, "single-hop": 1})


def test_longmemeval_needs_every_gold_session(longmemeval_file):
    report = retrieval.measure(longmemeval_file, Plan())
    assert (report.data_set, report.questions) == ("LongMemEval", 2)
    assert [(row.measure, row.score) for row in report.rows] == [("all@5", 0.5)] * 3


def test_a_repeated_session_keeps_both_copies(tmp_path):
    (question,) = longmemeval.parse([longmemeval_entry("q", "rain", ["filler"])], tmp_path)
    assert question.evidence == (frozenset(session["id"] for session in question.sessions[2:]),)
    assert len({session["id"] for session in question.sessions}) == 4


def test_no_label_reaches_a_memory_and_a_workspace_is_used_again(locomo_file, longmemeval_file, tmp_path):
    plan = Plan(workspace=tmp_path / "kept", dream=True, baselines=("none",))
    first = [retrieval.measure(file, plan) for file in (locomo_file, longmemeval_file)]
    files = {file: file.stat().st_mtime_ns for file in plan.workspace.glob("*/sessions/**/*.md")}
    written = "".join(f"{file.relative_to(tmp_path)} {file.read_text('utf-8')}" for file in files)
    assert "kayak" in written
    assert "summary.md" in written
    assert not [label for label in ("LABEL", "answer_", "has_answer", "filler", "D1:1") if label in written]
    assert [retrieval.measure(file, plan) for file in (locomo_file, longmemeval_file)] == first
    assert files == {file: file.stat().st_mtime_ns for file in plan.workspace.glob("*/sessions/**/*.md")}


def test_ablation_leaves_out_each_signal(locomo_file):
    plan = Plan(ablate=True, without=SIGNALS[:1], baselines=("none",), budget=0)
    assert [row.system for row in retrieval.measure(locomo_file, plan).rows] == [
        f"brain lexical without {SIGNALS[0]}",
        *(f"brain lexical without {SIGNALS[0]}, {signal}" for signal in SIGNALS[1:]),
    ]


@pytest.mark.parametrize("plan", [Plan(modes=("auto",)), Plan(without=("luck",)), Plan(baselines=("grep",))])
def test_an_unknown_choice_is_bad_usage(locomo_file, plan):
    with pytest.raises(UsageError, match="Choose from"):
        retrieval.measure(locomo_file, plan)


@pytest.mark.parametrize(
    "content",
    [b"", b"\x1f\x8bcut", b"[]", b'{"a": 1}', b'[{"conversation": 1}]', b'[{"haystack_sessions": []}]'],
)
def test_an_unknown_file_format_names_the_file(tmp_path, content):
    (tmp_path / "odd.json").write_bytes(content)
    with pytest.raises(FormatError, match=r"odd\.json is"):
        loading.load_benchmark(tmp_path / "odd.json")


def test_without_whoosh_the_error_says_how_to_get_it(locomo_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "whoosh", None)
    with pytest.raises(BrainError, match=r"brain-memory\[evals\]"):
        retrieval.measure(locomo_file, Plan())


def test_the_command(longmemeval_file):
    run = brain("eval", "retrieval", longmemeval_file, "--limit", 1, "--baseline", "bm25", "--json")
    assert [(row["system"], row["score"]) for row in json.loads(run.stdout)["rows"]] == [
        ("bm25", 1),
        ("brain lexical", 1),
    ]


def test_plain_bm25_is_near_its_published_figure(shared_data):
    benchmark = loading.load_benchmark(shared_data / "locomo/locomo_dev.json")
    scores = []
    for case in benchmark.cases:
        ranker = baselines.PlainBM25(baselines.passages(case.sessions, per_session=False))
        scores += [
            benchmark.score(question.evidence, ranker.search(question.text, 10))
            for question in case.questions
        ]
    assert sum(scores) / len(scores) == pytest.approx(0.624, abs=0.015)
