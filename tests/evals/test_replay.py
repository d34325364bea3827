import json
from datetime import UTC, datetime

import pytest
from host_logs import shell, write_log
from model_server import ModelServer
from support import git, imported, session
from typer.testing import CliRunner

from brain.cli.commands.evaluation.command import app
from brain.cli.hook_runner import _Hook
from brain.errors import FormatError, UsageError
from brain.hooks.capture import HookInput
from brain.hooks.trial import NOTICE, enrol
from brain.ops.workspace import Workspace
from brain.settings import TRIAL_SHARE, parse_value, store_setting
from evals import index_trial
from evals.replay import Plan, read_questions, replay

QUESTIONS = """
[[question]]
text = "Where does Ines work?"
expect = [["Northwind", "NW"]]
sources = ["s1#t1"]

[[question]]
text = "Which boat does Zoltan sail?"
expect = ["dinghies", "Zoltan"]
"""


def run(memory, *arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], obj=memory.path, catch_exceptions=False)


def test_a_replay_pairs_the_arms_reports_a_loss_and_keeps_no_text(memory, tmp_path, home):
    imported(memory, session("s1", "I work at Northwind."))
    page = memory.path / "knowledge/entities/boats.md"
    page.parent.mkdir(exist_ok=True)
    page.write_text("---\ntitle: Boats\ntype: entity\n---\n\nZoltan sails two dinghies.\n")
    git(memory.path, "add", "-A")
    git(memory.path, "commit", "-m", "Add a page")
    (file := tmp_path / "questions.toml").write_text(QUESTIONS)
    head = git(memory.path, "rev-parse", "HEAD")

    first = json.loads(run(memory, file, "--json").stdout)
    # Without the page, the context says that it has nothing on Zoltan, which must not count as a find.
    assert [(row["own"]["score"], row["other"]["score"]) for row in first["questions"]] == [(1, 1), (1, 0)]
    assert (first["ok"], first["score"]["mean"], first["score"]["clear"]) == (True, 0.5, False)
    assert (git(memory.path, "rev-parse", "HEAD"), git(memory.path, "status", "--porcelain")) == (head, "")

    memory.retract(session="s1")
    (trend,) = (home / ".local/state/brain/replays").iterdir()
    trend.write_text(trend.read_text() + '{"time": "20')
    second = run(memory, file, "--quiet")
    assert second.exit_code == 1
    assert "Where does Ines work?  [WORSE; missing Northwind, s1#t1]" in second.stdout
    between = replay(memory.path, file, Plan(against=head, tolerate=1))
    assert between.ok
    assert [row.worse for row in between.questions] == [True, False]
    assert [point.score for point in between.trend] == [1, 0.5, 0.5]
    assert not any(word in trend.read_text() for word in ("Ines", "Northwind", "Zoltan", "s1"))


def test_with_a_model_the_answer_is_scored(memory, tmp_path, monkeypatch):
    imported(memory, session("s1", "I work at Northwind."))
    (file := tmp_path / "questions.toml").write_text('[[question]]\ntext = "My job?"\nexpect = "Northwind"')
    with ModelServer(["Northwind [s1#t1]", "Unknown: nothing says."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url_for("openai"))
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        (row,) = replay(memory.path, file, Plan(engine="openai", model="any")).questions
    assert (row.own.score, row.other.score, row.other.missing) == (1, 0, ("Northwind",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[question", "not TOML"),
        ("", "one or more"),
        ("question = [3]", "not a table"),
        ('[[question]]\ntext = "A?"\nexpected = ["x"]', "Question 1 .* no key 'expected'"),
        ('[[question]]\ntext = "A?"\nexpect = [3]', "words in quotes"),
        ('[[question]]\ntext = "A?"\nsources = [""]', "sessions and turns"),
        ('[[question]]\ntext = "A?"\nasked = "soon"', "Question 1 .*soon"),
        ('[[question]]\ntext = "A?"\n' * 2, "Question 2 .* repeats"),
    ],
)
def test_an_invalid_questions_file_names_the_error(tmp_path, text, cause):
    (file := tmp_path / "questions.toml").write_text(text)
    with pytest.raises(FormatError, match=cause):
        read_questions(file, datetime.now(UTC))


def start_session(memory, capsys, identifier, source="startup"):
    call = json.dumps({"session_id": identifier, "cwd": "/home/ada", "source": source})
    hook = _Hook("session-start")
    hook._session_start(memory.path, HookInput.parse(call.encode()))
    hook.send_reply()
    return capsys.readouterr()


def test_the_hook_withholds_the_index_only_in_a_trial_and_keeps_each_arm(memory, capsys):
    imported(memory, session("s1", "I prefer short answers. I work at Northwind."))
    memory.dream()
    usual = start_session(memory, capsys, "old").out
    assert "Northwind" in usual
    assert not (memory.path / ".git/brain-trial").exists()

    store_setting(TRIAL_SHARE, 1)
    withheld = start_session(memory, capsys, "new")
    assert NOTICE in withheld.out
    assert NOTICE in withheld.err
    assert "short answers" in withheld.out
    assert "Northwind" not in withheld.out
    assert start_session(memory, capsys, "old", "compact").out == usual
    store_setting(TRIAL_SHARE, 0.001)
    assert start_session(memory, capsys, "new", "compact").out == withheld.out

    store_setting(TRIAL_SHARE, 50)
    broken = start_session(memory, capsys, "new")
    assert broken.out == usual
    assert "from 0 to 1" in broken.err
    with pytest.raises(UsageError, match="from 0 to 1"):
        parse_value(TRIAL_SHARE, "nan", 0.0)


def test_arms_follow_the_share_and_a_new_salt_reassigns_them(memory):
    def arms():
        return [enrol(memory.path, f"c{number}", continues=False).withheld for number in range(300)]

    store_setting(TRIAL_SHARE, 0.2)
    first = arms()
    store_setting("trial.salt", "second")
    assert 40 < sum(first) < 80
    assert arms() != first


def test_the_trial_compares_its_conversations_and_warns_of_too_few(memory, tmp_path):
    store_setting(TRIAL_SHARE, 0.5)
    arms = {f"c{number}": enrol(memory.path, f"c{number}", continues=False).withheld for number in range(8)}
    (logs := tmp_path / "logs").mkdir()
    for name, withheld in (*arms.items(), ("outside", True)):
        command = "brain context basket" if withheld else "grep brain search.py"
        log = write_log(logs, name, "/work/shop", f"Fix basket {name}.", *shell(command, "Found."))
        usage = {"input_tokens": 900 if withheld else 400, "output_tokens": 100}
        records = [json.loads(line) for line in log.read_text().splitlines()]
        for record in records[1:]:
            record["message"] |= {"id": name, "usage": usage}
        log.write_text("".join(json.dumps(record) + "\n" for record in records))
    memory.import_paths([logs])
    report = index_trial.compare(Workspace(memory.path), [logs])
    assert (report.withheld, report.shown) == (sum(arms.values()), 8 - sum(arms.values()))
    means = {
        comparison.measure: (comparison.shown.mean, comparison.withheld.mean)
        for comparison in report.comparisons
    }
    assert means["share that used the memory"] == (0, 1)
    assert means["tokens counted by the host"] == (500, 1000)
    printed = run(memory, "--trial").stdout
    assert "Too few conversations" in printed
    assert "missing for 8 conversations" in printed


def test_the_interval_between_arms_is_near_welchs():
    shown, withheld = ([{"x": start + value} for value in range(40)] for start in (10, 0))
    difference = index_trial._compare_arms("x", shown, withheld).difference
    # Each arm's variance is 136.7, so the error is sqrt(2 * 136.7 / 40) = 2.61, and t is 1.99.
    assert (difference.mean, difference.high) == (10, pytest.approx(15.2, abs=0.3))
