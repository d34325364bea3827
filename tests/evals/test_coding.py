import copy
import json
import re

import pytest
from support import git, imported, session

HISTORY = (
    session(
        "s1",
        "Always run the linter before a commit.",
        "The queue is kept in Redis.",
        ("assistant", "Shall I pin the compiler, since newer ones miscompile the parser?"),
        "Yes, pin it.",
        "Releases are cut on Tuesdays.",
        project="/work/kiln",
    ),
    session(
        "s2",
        "The queue moved to Postgres.",
        "Releases are now cut on Fridays.",
        "The  staging host\nis called Heron.",
        "Once more: releases are now cut on Fridays.",
        project="/work/kiln",
        started="2026-03-09T09:00:00Z",
    ),
)
LINT, REDIS, PIN, DAYS, HERON, CLOSED = (f"{letter}" * 10 for letter in "abcdef")
PAGE = f"""---
title: Kiln
type: project
project: /work/kiln
---

- Always run the linter before a commit. [cite:1] <!-- c:{LINT} kind=instruction -->
- The compiler is pinned. [cite:2] <!-- c:{PIN} kind=decision -->
- Releases moved from Tuesdays to Fridays. [cite:3] [cite:4] <!-- c:{DAYS} -->
- The queue moved. [cite:5] <!-- c:{CLOSED} -->

[cite:1]: ../../sessions/2026/03/s1/transcript.md#t1 "run the linter"
[cite:2]: ../../sessions/2026/03/s1/transcript.md#t4 "pin it"
[cite:3]: ../../sessions/2026/03/s1/transcript.md#t5 "Tuesdays"
[cite:4]: ../../sessions/2026/03/s2/transcript.md#t4 "Fridays"
[cite:5]: ../../sessions/2026/03/s2/transcript.md#t1 "The queue moved"
"""
NOTE = f"""---
title: Loose ends
---

- The queue is kept in Redis. [cite:1] <!-- c:{REDIS} -->
- The staging host is called Heron. [cite:2] <!-- c:{HERON} -->

[cite:1]: ../sessions/2026/03/s1/transcript.md#t2 "kept in Redis"
[cite:2]: ../sessions/2026/03/s2/transcript.md#t3 "Heron"
"""


def evidence(name, quote):
    return {"session": name, "quote": quote}


LABELS = {
    "keep": [
        {
            "id": "lint",
            "kind": "instruction",
            "gist": "Lint before committing.",
            "evidence": [evidence("s1", "run the linter")],
        },
        {
            "id": "pin",
            "gist": "The compiler is pinned.",
            "evidence": [evidence("s1", "miscompile the parser")],
        },
        {
            "id": "noted",
            "kind": "instruction",
            "gist": "Staging is Heron.",
            "evidence": [evidence("s2", "staging host is called")],
        },
        {
            "id": "closed",
            "gist": "Postgres has the queue.",
            "evidence": [evidence("s2", "moved to Postgres")],
        },
    ],
    "reversals": [
        {
            "id": "queue",
            "gist": "Queue moved.",
            "old": evidence("s1", "Redis"),
            "new": evidence("s2", "Postgres"),
        },
        {
            "id": "day",
            "gist": "Release day.",
            "old": evidence("s1", "Tuesdays"),
            "new": evidence("s2", "on Fridays"),
        },
    ],
    "questions": [
        {"id": "q1", "question": "When is the linter run?", "evidence": [evidence("s1", "run the linter")]},
        {
            "id": "q2",
            "question": "Staging host?",
            "evidence": [evidence("s2", "Heron"), evidence("s9", "Egret")],
        },
        {"id": "q3", "question": "Who owns the moon?", "evidence": []},
    ],
}


@pytest.fixture
def run(memory, cli, tmp_path):
    imported(memory, *HISTORY)
    for path, text in (("knowledge/projects/kiln.md", PAGE), ("notes/loose-ends.md", NOTE)):
        (memory.path / path).parent.mkdir(exist_ok=True)
        (memory.path / path).write_text(text, encoding="utf-8")
    memory.retract(CLOSED)

    def measure(*arguments, labels=LABELS):
        (tmp_path / "labels.json").write_text(json.dumps(labels), encoding="utf-8")
        return cli("--memory", memory.path, "eval", "coding", tmp_path, *arguments)

    return measure


def test_the_figures_follow_citations_and_the_memory_stays_as_it_was(run, memory):
    head = git(memory.path, "rev-parse", "HEAD")
    assert run("--json").json == {
        "keep": 4,
        "kept": 1,
        "missed": ["pin", "noted", "closed"],
        "reversals": 2,
        "clean": 1,
        "stale": {"queue": [REDIS]},
        "questions": 2,
        "unanswerable": 1,
        "instructions": 2,
        "instructions_at_start": 1,
        "search": "lexical",
        "recall_at_10": 0.75,
        "in_context": 0.75,
        # The start text has the linter, and the prompt hook adds the staging host.
        "pushed": 1,
        "unresolved": [{"label": "q2", "session": "s9", "missing": "session"}],
        "judged": None,
    }
    text = run().out
    assert re.search(r"Kept +1 of 4 +missed: pin, noted, closed", text)
    assert "proxies" in text and "q2: there is no session s9" in text
    assert (git(memory.path, "rev-parse", "HEAD"), git(memory.path, "status", "--porcelain")) == (head, "")


def test_a_reversal_that_cannot_be_checked_is_not_clean(run):
    lost = {
        "id": "lost",
        "gist": "Gone.",
        "old": evidence("s1", "never said"),
        "new": evidence("s2", "Heron"),
    }
    labels = {"keep": [], "reversals": [lost], "questions": []}
    report = run("--json", labels=labels).json
    assert (report["clean"], report["recall_at_10"], report["pushed"]) == (0, None, None)
    assert "lost: a quote is not in session s1" in run(labels=labels).out


def test_malformed_labels_are_refused_with_their_location(run):
    for change, message in (
        (lambda labels: labels.pop("keep"), 'labels.json has no "keep"'),
        (lambda labels: labels.update(questions={}), '"questions" must be a list'),
        (lambda labels: labels["keep"].append("x"), '"keep" item 5 must be a JSON object'),
        (lambda labels: labels["keep"][1].update(evidence=[]), 'item 2: "evidence" is empty'),
        (lambda labels: labels["keep"][1].update(id="day"), "'day' is used more than once"),
        (lambda labels: labels["reversals"][0]["new"].update(quote=" "), '"new": "quote" must be text'),
        (lambda labels: labels.update(keep=[], reversals=[], questions=[]), "has no labels"),
    ):
        change(labels := copy.deepcopy(LABELS))
        result = run(labels=labels)
        assert result.status and message in result.err


def export_task(run, file):
    assert run("--export", file).status == 0
    return dict(re.findall(r"^### (\w+)\n((?:.+\n)+)", file.read_text("utf-8"), re.MULTILINE))


def verdicts_on(items):
    answers = [[LINT], [PIN], [], [], [REDIS], []]
    verdicts = [{"id": name, "claims": claims} for name, claims in zip(items, answers, strict=False)]
    return verdicts + [
        {"id": name, "true": "Fridays" not in text, "useful": "linter" in text}
        for name, text in list(items.items())[len(answers) :]
    ]


def write_verdicts(file, verdicts):
    file.write_text("".join(json.dumps(verdict) + "\n" for verdict in verdicts), encoding="utf-8")
    return file


def test_a_judge_gets_candidates_and_evidence_and_its_verdicts_are_counted(run, tmp_path):
    items = export_task(run, tmp_path / "judge" / "TASK.md")
    lint, pin, noted, _, queue, _, *sample = items.values()
    assert f"- {LINT} [Kiln] Always run" in lint and PIN in pin and HERON not in noted
    assert f"- {REDIS} [a note]" in queue and CLOSED not in "".join(items.values())
    [reply] = [text for text in sample if "[Kiln] The compiler is pinned." in text]
    assert len(sample) == 3 and "Shall I pin" in reply and "2026-03-02, user: Yes, pin it." in reply

    file = write_verdicts(tmp_path / "verdicts.jsonl", verdicts_on(items))
    judged = run("--verdicts", file, "--json").json["judged"]
    assert sorted(judged.pop("not_useful")) == [PIN, DAYS]
    assert judged == {
        "confirmed": 1,
        "said_otherwise": ["pin"],
        "not_said": ["noted", "closed"],
        "clean": 1,
        "stale": {"queue": [REDIS]},
        "seed": 0,
        "sampled": 3,
        "true_and_useful": 1,
        "untrue": [DAYS],
    }
    assert re.search(r"true and useful +1 of 3", run("--verdicts", file).out)


def test_one_invalid_verdict_rejects_the_file(run, tmp_path):
    first, *middle, last = good = verdicts_on(export_task(run, tmp_path / "TASK.md"))
    for verdicts, message in (
        (good[1:], f"no verdict on 1 item: {first['id']}"),
        ([*good, last], "appears twice"),
        ([*good, {"id": "s00000000"}], "no item 's00000000'"),
        ([{**first, "claims": [HERON]}, *middle, last], "line 1: 'eeeeeeeeee' is not the id of a candidate"),
        ([{**first, "claims": "yes"}, *middle, last], '"claims" must be a list'),
        ([first, *middle, {**last, "true": "no"}], '"true" must be true or false'),
    ):
        result = run("--verdicts", write_verdicts(tmp_path / "verdicts.jsonl", verdicts))
        assert result.status and message in result.err


def test_the_task_overwrites_nothing_and_stays_out_of_the_memory(run, memory, tmp_path):
    assert "already exists" in run("--export", tmp_path / "labels.json").err
    assert "inside the memory" in run("--export", memory.path / "notes" / "task.md").err
