"""Generated personas. The answers are derived again from the turns, without the generator's own tables."""

import json
import re
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

import pytest
from typer.testing import CliRunner

from brain import Memory
from brain.cli.commands.evaluation.command import app
from brain.errors import UsageError
from evals.personas.generator import generate, persona
from evals.personas.questions import KINDS, wording

TOPICS = {
    name: topic
    for file in ("preferences", "details", "changes", "series")
    for name, topic in wording(file).items()
}
COUNTS = {"three": 3, "four": 4, "five": 5, "ten": 10}


@pytest.fixture(scope="module")
def cases():
    return generate(0)


@pytest.fixture(scope="module")
def largest():
    return [persona(1, number, KINDS * 4) for number in range(0, 24, 4)]


def turns_of(case):
    return {
        (session["id"], number): (message["role"], message["content"].lower(), session["started"])
        for session in case.sessions
        for number, message in enumerate(session["messages"], 1)
    }


def mentions(text, value):
    return value.lower() in text and bool(re.search(rf"\b{re.escape(value.lower())}(s|\b)", text))


def days_meant(text, started):
    today = date.fromisoformat(started[:10])
    offsets = [COUNTS[word] for word in re.findall(r"(\w+) days (?:ago|back)", text)]
    offsets += [2 if before else 1 for before in re.findall(r"(day before )?yesterday", text)]
    offsets += [back for words, back in (("a week ago", 7), ("two weeks ago", 14)) if words in text]
    offsets += [back for back in range(1, 8) if f"{today - timedelta(back):%A}".lower() in text]
    return {today - timedelta(back) for back in offsets}


def test_the_full_set_is_balanced_and_varied(cases):
    questions = [question for case in cases for question in case.questions]
    assert (len(cases), len({question.id for question in questions})) == (44, 640)
    assert Counter(question.kind for question in questions) == dict(
        zip(KINDS, [107] * 4 + [106] * 2, strict=True)
    )
    assert len({case.owner for case in cases}) == 44
    assert len({len(case.sessions) for case in cases}) > 15
    assert len({len(session["messages"]) for case in cases for session in case.sessions}) > 10
    for case in cases:
        times = [datetime.fromisoformat(session["started"]) for session in case.sessions]
        assert times == sorted(times) and times[-1] - times[0] > timedelta(90)
        assert all(question.asked > times[-1] for question in case.questions)
        assert all(set(session) == {"id", "started", "messages"} for session in case.sessions)


def test_a_seed_decides_everything():
    assert generate(3, 2, 20) == generate(3, 2, 20) != generate(4, 2, 20)


@pytest.mark.parametrize(("personas", "questions"), [(0, 0), (3, 2), (1, 25)])
def test_impossible_sizes_are_refused(personas, questions):
    with pytest.raises(UsageError, match="1 to 24 questions"):
        generate(0, personas, questions)


def test_the_evidence_gives_each_answer(cases):
    for case in cases:
        turns = turns_of(case)
        for question in case.questions:
            pieces = [[turns[place] for place in piece] for piece in question.evidence]
            assert pieces and all(role == "user" for piece in pieces for role, _, _ in piece)
            texts, answer = [piece[0][1] for piece in pieces], question.answer
            assert not any(question.text.lower() in text for text in texts)
            if answer is None:
                assert question.kind == "false premise" and not question.must_have
                assert any(f"my {tie} " in texts[0] for tie in wording("people")["ties"])
                continue
            assert all(
                any(mentions(answer.lower(), spelling) for spelling in group) for group in question.must_have
            )
            if question.kind == "temporal":
                days = [days_meant(*piece[0][1:]) for piece in pieces]
                if len(days) == 1:
                    assert answer in {f"{day.day} {day:%B %Y}" for day in days[0]}
                else:
                    assert answer in {f"{(b - a).days} days" for a in days[0] for b in days[1]}
            elif total := re.fullmatch(r"(\d+) (euros|hours)", answer):
                amounts = [re.findall(rf"(\d+) {total[2]}", text) for text in texts]
                assert sum(int(amount) for (amount,) in amounts) == int(total[1])
            else:
                for piece, (value,) in zip(pieces, question.must_have, strict=True):
                    assert all(mentions(text, value) for _, text, _ in piece)


def test_no_other_turn_offers_an_answer(largest):
    """A possible answer appears only where it was planted, and in one role."""
    for case, places in largest:
        turns, planted, roles = turns_of(case), defaultdict(set), defaultdict(set)
        for mention, place in places.items():
            planted[mention.topic, mention.value].add(place)
            roles[mention.topic, mention.value].add(
                "outdated" if mention.role == "recalled" else mention.role
            )
            assert (turns[place][0] == "assistant") == (mention.role == "suggestion")
        for name, topic in TOPICS.items():
            for value in topic["values"]:
                phrase = f"{value} {topic.get('unit', '')}".strip()
                matches = {place for place, (_, text, _) in turns.items() if mentions(text, phrase)}
                assert matches == planted[name, value], (name, value)
                assert len(roles[name, value]) <= 1


def test_the_evidence_is_all_that_the_persona_says_of_themselves(largest):
    for case, places in largest:
        turns, facts = turns_of(case), defaultdict(set)
        for mention, place in places.items():
            if mention.role == "fact":
                facts[mention.topic].add(place)
        for question in case.questions:
            evidence = set().union(*question.evidence)
            if question.kind == "temporal":
                topics = [
                    name for name, event in wording("events").items() if event["event"] in question.text
                ]
            else:
                topics = [name for name, topic in TOPICS.items() if question.text in topic["asks"]]
            assert len(topics) in (1, 2)
            assert set().union(*(facts[name] for name in topics)) == (evidence if question.answer else set())
            assert bool(question.outdated) == (question.kind == "knowledge update")
            for place in question.outdated_evidence:
                assert any(mentions(turns[place][1], value) for value in question.outdated)
                assert all(turns[place][2] < turns[newer][2] for newer in evidence)


def test_the_command_writes_and_fills(tmp_path):
    arguments = ["personas", str(tmp_path / "out"), "--personas", "1", "--questions", "3", "--json"]
    report = json.loads(CliRunner().invoke(app, [*arguments, "--fill"], catch_exceptions=False).stdout)
    assert "invented" in (tmp_path / "out" / "README.md").read_text()
    first = json.loads((tmp_path / "out" / "questions.jsonl").read_text().splitlines()[0])
    session, turn = first["evidence"][0][0]
    with Memory.open(report["memories"]["persona-01"]) as memory:
        assert (memory.status().sessions, memory.status().waiting) == (report["sessions"], 0)
        (transcript,) = memory.path.glob(f"sessions/*/*/{session}/transcript.md")
    turn_text = transcript.read_text(encoding="utf-8").split(f"\n## t{turn}\n")[1].split("\n## t")[0]
    assert first["answer"].lower() in turn_text.lower()
    with pytest.raises(UsageError, match="not an empty folder"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
