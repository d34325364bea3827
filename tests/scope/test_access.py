"""Only the owner opens a private project, whichever adapter an agent uses."""

import sys
from pathlib import Path

import pytest
from host_logs import write_log
from in_process import brain
from mcp_calls import call_tool
from prebuilt import prebuilt_memory

from brain import BrainError, Memory, NotFoundError
from brain.cli.workspace import is_agents_shell
from brain.settings import store_setting
from dream.run import Loop


@prebuilt_memory
def memory(memory):
    """A private project, `acme`, and an open one, `blog`. Every copy shares their empty folders."""
    folder = memory.path.parent
    for name, text in (("acme", "Never name the Heron merger."), ("blog", "Never post on Sundays.")):
        (folder / name).mkdir()
        memory.import_paths([write_log(folder, name, folder / name, text)])
    memory.dream()
    memory.set_private("acme")


@pytest.fixture
def acme(memory):
    """The private project's folder."""
    return next(Path(project.name) for project in memory.projects() if project.private)


def test_an_agent_in_a_private_project_cannot_open_it_from_its_shell(memory, acme, monkeypatch):
    claim, before = memory.within(acme).claims()[0].id, memory.log()
    monkeypatch.setenv("CLAUDECODE", "1")
    for line in (
        *("undo", "undo HEAD", "project private acme --undo", "project merge acme blog", f"promote {claim}"),
        "config set owner acme",
        *("setup --yes --owner acme --no-connect --no-schedule", "forget --text acme --yes"),
        *("sync ../elsewhere", "sync --keep brain.toml", "page merge acme owner"),
        "page alias acme acme --remove",
    ):
        refused = brain("--memory", memory.path, *line.split(), cwd=acme)
        assert refused.returncode and "Ask the owner" in refused.stderr, (line, refused.stderr)
    for line in ("config set private []", "config unset private"):
        assert brain("--memory", memory.path, *line.split(), cwd=acme).returncode
    assert memory.log() == before


def test_an_agent_undoes_an_ordinary_write_but_no_change_of_scope(memory, acme):
    agent = memory.within(acme)
    written = agent.remember("Heron signs in May.", agent="helper")
    assert agent.undo().commit and written.id not in [claim.id for claim in memory.claims()]
    claim = agent.claims()[0].id
    memory.promote(claim)
    for owners_write in (
        lambda: memory.promote(claim, undo=True),
        lambda: memory.merge_projects("blog", "acme"),
    ):
        commit = owners_write().commit
        with pytest.raises(BrainError, match="the owner's to run"):
            agent.undo(commit)
        assert memory.log(limit=1)[0].commit == commit
    assert memory.undo().commit


def test_a_view_refuses_what_an_agents_shell_does(memory, tmp_path):
    agent, before = memory.within("blog"), memory.log()
    for method, arguments in (
        (agent.import_paths, [[tmp_path]]),
        (agent.remove_source, [tmp_path]),
        (agent.set_private, ["blog", False]),
        (agent.merge_projects, ["acme", "blog"]),
        (agent.set_policy, ["owner", "acme"]),
        (agent.promote, [agent.claims()[0].id]),
        (agent.settle, ["brain.toml"]),
        (lambda: agent.forget(session="acme"), []),
        (lambda: agent.dream(dry_run=True), []),
        *((method, []) for method in (agent.sources, agent.sync, agent.undo, agent.lint)),
    ):
        with pytest.raises(BrainError, match="Ask the owner"):
            method(*arguments)
    assert memory.log() == before and "acme" not in repr(agent.log())
    memory.set_private("acme", False)
    assert agent.lint().ok and agent.set_policy("page_claims", 30)


def test_a_view_changes_only_its_own_projects_rules(memory, acme, tmp_path):
    call_tool(memory.within(acme), "set_rules", {"name": "deals", "text": "open(X) :- deal(X)."})
    agent, file = memory.within("blog"), tmp_path / "posts.dl"
    file.write_text("live(X) :- post(X).\n", encoding="utf-8")
    with pytest.raises(NotFoundError):
        agent.remove_rules("deals")
    with pytest.raises(BrainError, match="not this project's alone"):
        agent.add_rules(file, name="deals")
    agent.add_rules(file)
    assert "posts" not in [rules.name for rules in memory.within(acme).rules()]
    assert agent.remove_rules("posts").commit


def test_a_dream_tells_a_view_elsewhere_only_counts(memory, acme, tmp_path, monkeypatch):
    memory.import_paths([write_log(tmp_path, "later", acme, "Always shred the Heron papers.")])
    store_setting("command.run", [sys.executable, "-S", "-c", "raise SystemExit('Heron')"])
    agent = memory.within("blog")
    assert "Heron" in repr(memory.dream(engine="command"))
    stopped = agent.dream(engine="command", retry=True)
    assert stopped.stopped and "Heron" not in repr((stopped, agent.status()))
    result = agent.dream(retry=True)
    assert result.sessions == 1 and "acme" not in repr(result)
    monkeypatch.setattr(Loop, "run", lambda self: {}["Heron"])
    with pytest.raises(BrainError) as failure:
        agent.dream()
    assert "Heron" not in str(failure.value) and "Heron" in memory.status().failed_dream.reason


@pytest.mark.parametrize(
    ("variables", "has_terminal", "is_agent"),
    [
        ((), True, False),
        ((), False, False),
        (("CLAUDECODE",), True, False),
        (("CLAUDECODE",), False, True),
        (("CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"), True, True),
        (("CODEX_THREAD_ID",), True, True),
        (("GEMINI_CLI",), True, True),
    ],
)
def test_an_agent_that_has_a_terminal_is_still_an_agent(monkeypatch, variables, has_terminal, is_agent):
    for variable in variables:
        monkeypatch.setenv(variable, "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: has_terminal)
    assert is_agents_shell() == is_agent


def test_an_eval_cannot_read_a_private_project_through_a_path_argument(memory, tmp_path, monkeypatch):
    Memory.create(tmp_path / "other").close()
    monkeypatch.setenv("BRAIN_PROJECT", "blog")
    for line in (
        ("cold", memory.path, "--question", "Heron"),
        ("qa", "--dreamt", memory.path),
        ("ablate", "--dreamt", memory.path.name, "--export", "out", "--study", "study"),
    ):
        refused = brain("--memory", tmp_path / "other", "eval", *line, cwd=memory.path.parent)
        assert refused.returncode and "Ask the owner" in refused.stderr, (line, refused.stderr)


def test_completion_offers_an_agent_only_the_names_in_its_scope(memory, tmp_path, monkeypatch):
    for project, name in (("acme", "heron"), ("blog", "sundays")):
        memory.within(project).remember(f"The plan is called {name}.", subject=name.title(), agent="helper")
        (tmp_path / f"{name}.dl").write_text(f"{name}(X) :- planned(X).\n")
        memory.within(project).add_rules(tmp_path / f"{name}.dl")

    def offered(line):
        monkeypatch.setenv("COMP_WORDS", f"brain {line} ")
        monkeypatch.setenv("COMP_CWORD", "3")
        return {"heron", "sundays"}.intersection(brain(cwd=tmp_path).stdout.split())

    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    monkeypatch.setenv("_BRAIN_COMPLETE", "complete_bash")
    assert offered("claims --page") == offered("rules remove") == {"heron", "sundays"}
    for project, name in (("acme", "heron"), ("blog", "sundays")):
        monkeypatch.setenv("BRAIN_PROJECT", project)
        assert offered("claims --page") == offered("rules remove") == {name}
