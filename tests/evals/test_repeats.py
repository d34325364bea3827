"""`brain eval repeats`, with a scripted model and with an outside agent and judge."""

import json
import re

import pytest
from dream_script import file_every_observation, role, script
from model_server import ModelServer, fail
from support import git, imported, session

from brain import Memory
from brain.settings import store_setting
from evals.repeats import shown
from evals.repeats.history import History

LINT, TABS = "Always run the linter before a commit.", "Never use tabs in this repository."
LATE = {"role": "user", "content": "Now the zeppelin.", "time": "2026-03-10T09:00:00Z"}


@pytest.fixture
def history(memory):
    def talk(name, day, *messages, **more):
        return session(name, *messages, started=f"2026-03-{day:02}T09:00:00Z", project="/work/shop", **more)

    imported(
        memory,
        talk("first", 2, LINT, ("assistant", "I will."), LATE, title="Linter and zeppelin"),
        talk("second", 11, "Fix the basket.", TABS),
        talk("third", 12, "Fix the checkout.", LINT, TABS, TABS),
    )
    return memory


def verdict_on(text):
    """A judge for whom an instruction is the same only in the same words."""
    if instruction := re.search(r"^Instruction: (.+)\.$", text, re.MULTILINE):
        lines = re.findall(r"^\[(\d+)\] (.*)", text, re.MULTILINE)
        return {"lines": [int(number) for number, line in lines if instruction[1] in line]}
    first, repeats = {}, []
    for mark, number, words in re.findall(r"^(\* )?\[(\d+)\] conversation \d+: (.*)", text, re.MULTILINE):
        if first.setdefault(words, number) != number and mark:
            repeats.append({"turn": int(number), "earlier": int(first[words]), "instruction": words})
    return {"repeats": repeats}


def judge(folder):
    lines = (json.dumps({"id": file.stem} | verdict_on(file.read_text())) for file in folder.glob("items/*"))
    (folder / "verdicts.jsonl").write_text("\n".join(lines))


def test_a_model_dreams_only_the_past_judges_and_is_not_paid_twice(history, cli, monkeypatch):
    dream, dreamt, broken = script(file_every_observation), [], [True]

    def reply(request):
        if request.schema and request.schema["properties"].keys() & {"repeats", "lines"}:
            return json.dumps(verdict_on(request.text))
        if broken and role(request) == "author":
            return fail(401)
        dreamt.append(repr(request.messages))
        return dream(request)

    head = git(history.path, "rev-parse", "HEAD")
    command = ("--memory", history.path, "eval", "repeats", "--workspace", "w", "--engine", "anthropic")
    with ModelServer(reply) as server:
        store_setting("model.base_url", server.url_for("anthropic"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        assert "Dream stopped" in cli(*command, "--judge", "anthropic").err
        broken.clear()
        report = cli(*command, "--judge", "anthropic", "--json").json
        sent = len(server.requests)
        assert re.search(r"All +3 +1 \(33%\) +3 \(100%\)", cli(*command, "--judge", "anthropic").out)
        assert len(server.requests) == sent
    assert report["dreamt"] == {"repeats": 1, "brain": 1, "baseline": 1}
    assert "linter" in "".join(dreamt) and not re.search("zeppelin|tabs|basket", "".join(dreamt))
    assert git(history.path, "rev-parse", "HEAD") == head
    assert "engine is 'anthropic'" in cli(*command[:-2]).err


def test_an_outside_agent_and_judge_take_turns_with_it(history, cli, tmp_path):
    command = ("--memory", history.path, "eval", "repeats", "--workspace", "w", "--engine", "agent", "--json")
    folder = tmp_path / "w"
    dreaming, finding = cli(*command).json["waiting_for"]
    assert "1 session from before 2026-03-09" in dreaming and "find/TASK.md" in finding
    assert "zeppelin" not in git(folder / "memory", "log", "--patch", "--all").lower()

    def stage(*arguments):
        assert cli("--memory", folder / "memory", "dream", *arguments).status == 0

    stage("begin")
    (tmp_path / "summary.json").write_text(json.dumps({"session": "first", "title": "The linter"}))
    stage("summarise", "summary.json")
    stage("commit")
    item = next(folder.glob("judge/find/items/*")).stem
    wrong = {"id": item, "repeats": [{"turn": 99, "earlier": 0, "instruction": "Lint."}]}
    (folder / "judge/find/verdicts.jsonl").write_text(json.dumps(wrong))
    assert "line 1: Turn 99 is not marked" in cli(*command).err
    judge(folder / "judge/find")
    report = cli(*command).json
    assert report["all"] is None and "held/TASK.md" in report["waiting_for"][0]
    judge(folder / "judge/held")
    assert cli(*command).json["all"]["baseline"] == 3


def test_a_session_from_outside_the_history_stops_the_replay(history, cli, tmp_path):
    command = ("--memory", history.path, "eval", "repeats", "--workspace", "w", "--engine", "agent")
    cli(*command)
    with Memory.open(tmp_path / "w/memory") as copy:
        copy.remember(TABS)
        copy.dream(embed=False)
    assert "which is not from before 2026-03-09" in cli(*command).err


def test_a_turn_is_shown_only_what_came_before_it(history, monkeypatch):
    monkeypatch.setattr(shown, "_run_hook", lambda root, event, fields: f"<{fields.get('prompt', event)}>")
    replayed = History(history.path, 7)
    opening, lint, *_ = (turn for turn in replayed.turns if turn.session == "third")
    assert shown.by_hooks(replayed, history.path, "HEAD", [opening, lint]) == [
        "<session-start>",
        "<session-start><Fix the checkout.>",
    ]
    assert shown.by_baseline(replayed, lint) == f"{LINT}\nNow the zeppelin.\nFix the basket.\n{TABS}"
    monkeypatch.setattr(shown, "BASELINE_TOKENS", 3)
    assert shown.by_baseline(replayed, lint) == TABS[-12:]
