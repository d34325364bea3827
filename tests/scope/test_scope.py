"""What is said in a project stays in it, until the owner says otherwise."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
from anthropic.tools import ToolError
from clones import published
from host_logs import write_log
from in_process import brain
from mcp_calls import call_tool
from staging import Staged
from support import edit, git, imported, session

from brain import BrainError, Memory, NotFoundError, RefusedError, UsageError
from brain.hooks.session_start import start_context
from sandbox.memory_tool import BrainMemoryTool

MERGER = "Never name the Heron merger in commit messages."
RULE = "Always run the linter before pushing."


class Places:
    """A memory and three project folders. `count` is the number of sessions that `say` has imported."""

    def __init__(self, memory, folder, count=0):
        self.memory, self.folder, self.count = memory, folder, count
        self.acme, self.blog, self.shop = (folder / name for name in ("acme", "blog", "shop"))

    def say(self, folder, *texts):
        self.count += 1
        self.memory.import_paths([write_log(self.folder, f"s{self.count}", folder, *texts)])

    def start(self, folder):
        return start_context(self.memory.path, str(folder))

    def search(self, folder, word, **options):
        return [hit.text for hit in self.memory.within(folder, **options).search(word) if word in hit.text]

    def run(self, *arguments, cwd):
        return brain("--memory", self.memory.path, *arguments, cwd=cwd)

    def claim(self, word):
        return next(
            claim for claim in self.memory.claims() if word in claim.text and "notes/" in str(claim.files)
        )


def build_places(folder):
    with Memory.create(folder / "memory") as memory:
        places = Places(memory, folder)
        for project in (places.acme, places.blog, places.shop):
            project.mkdir()
        places.say(places.acme, MERGER)
        imported(memory, session("chat", "I am allergic to peanuts."))
        memory.dream()


@pytest.fixture
def places(tmp_path, tmp_path_factory):
    """Built once, then restored to the same path for each test, since a project is named by its folder."""
    folder, snapshot = (tmp_path_factory.getbasetemp() / name for name in ("places", "places-snapshot"))
    if snapshot.exists():
        shutil.copytree(snapshot, folder)
    else:
        build_places(folder)
        shutil.copytree(folder, snapshot)
    with Memory.open(folder / "memory") as memory:
        yield Places(memory, folder, count=1)
    folder.rename(tmp_path / "places")


def test_a_project_and_a_personal_chat_are_given_only_where_they_were_said(places, home):
    assert "Heron" in places.start(places.acme) and "peanuts" not in places.start(places.acme)
    assert "peanuts" in places.start(home) and "Heron" not in places.start(home)
    assert "Heron" not in places.start(places.blog) and "peanuts" not in places.start(places.blog)
    assert not places.search(places.blog, "Heron") and not places.search(places.blog, "peanuts")
    assert places.search(places.blog, "peanuts", all_projects=True)
    asked = places.run("context", "Heron", cwd=home)
    assert "merger" not in asked.stdout and "--all-projects" in asked.stderr
    assert "project acme" in places.run("context", "Heron", "--all-projects", cwd=home).stdout
    assert "merger" in places.run("context", "Heron", "--project", "acme", cwd=home).stdout
    wide = call_tool(places.memory.within(places.blog), "search", {"query": "Heron", "all_projects": True})
    assert "merger" in wide and f'(from "{places.acme.as_posix()}")' in wide


def test_a_link_line_on_a_shared_page_is_hidden_with_the_page_that_it_names(places):
    acme, blog = places.memory.within(places.acme), places.memory.within(places.blog)
    path = "knowledge/entities/tools.md"
    (places.memory.path / path).write_text("---\ntitle: Tools\ntype: entity\n---\n\nSee [[heron-plan]].\n")
    blog.remember("The drafts are in Markdown.", subject="Tools")
    assert "See [[heron-plan]]" in call_tool(blog, "read", {"path": path})

    acme.remember("It is due in May.", subject="Heron plan")
    page = call_tool(blog, "read", {"path": path})
    assert "drafts" in page
    assert "heron" not in f"{page} {places.start(places.blog)} {blog.search('heron plan')}".lower()


def test_a_private_project_is_given_to_a_person_and_to_its_own_agents_alone(places, monkeypatch):
    assert "is private" in places.run("project", "private", "acme", cwd=places.blog).stdout
    assert places.search(places.acme, "Heron") and not places.search(places.blog, "Heron", all_projects=True)
    by_person = places.run("search", "Heron", cwd=places.blog).stdout
    assert "merger" in by_person and places.acme.as_posix() in by_person
    agent = places.memory.within(places.blog)
    assert agent.search("Heron", project="acme") == agent.sessions(project="acme") == []
    for name in ("acme", places.acme):
        with pytest.raises(BrainError):
            agent.within(name)
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        assert "merger" not in places.run("search", "Heron", "--all-projects", cwd=places.blog).stdout
    assert not places.memory.set_private("acme", False).private
    assert places.search(places.blog, "Heron", all_projects=True)


def test_an_export_has_a_private_project_only_if_it_is_named(places, tmp_path):
    places.say(places.blog, RULE)
    places.memory.dream()
    places.memory.set_private("acme")
    site = tmp_path / "site"

    def exported(*options):
        done = places.run("view", "--export", site, *options, cwd=places.acme)
        assert done.returncode == 0, done.stderr
        return done.stdout, "".join(f"{file}{file.read_text('utf-8')}" for file in site.rglob("*.*"))

    for options in ((), ("--transcripts",)):
        stdout, text = exported(*options)
        assert f"Left out as private: {places.acme.as_posix()}." in stdout
        assert "linter" in text and "peanuts" in text
        assert "Heron" not in text and "acme" not in text
    stdout, text = exported("--project", "acme")
    assert "Heron" in text and "Left out" not in stdout
    assert places.memory.export(site).left_out == (places.acme.as_posix(),)


def test_the_memory_tool_has_a_private_project_only_within_it(places):
    anywhere, inside = BrainMemoryTool(places.memory), BrainMemoryTool(places.memory.within("acme"))
    inside.call({"command": "create", "path": "/memories/plan.md", "file_text": "Heron signs in May."})

    def read_by(tool):
        text = ""
        for path in ("plan.md", *git(places.memory.path, "ls-files").splitlines()):
            with contextlib.suppress(ToolError, BrainError):
                text += tool.call({"command": "view", "path": f"/memories/{path}"})
        return text

    assert "Heron" in read_by(anywhere)
    places.memory.set_private("acme")
    text = read_by(anywhere)
    assert "peanuts" in text and "Heron" not in text and "acme" not in text
    anywhere.clear_all_memory()
    assert "Heron signs" in inside.call({"command": "view", "path": "/memories/plan.md"})


def test_an_agent_cannot_dream_or_take_up_a_private_project_from_elsewhere(places):
    places.memory.set_private("acme")
    agent = places.memory.within(places.blog)
    assert "`s1`" not in call_tool(agent, "dream_begin", {})
    call_tool(agent, "dream_abort", {})
    assert "`s1`" in call_tool(places.memory.within(places.acme), "dream_begin", {"project": "acme"})
    assert "private project" in call_tool(agent, "dream_read", {"names": ["s1"]})


def test_a_dream_begun_from_another_project_takes_the_view_of_its_sessions(places):
    places.say(places.shop, "The shop uses Stripe.")
    agent = places.memory.within(places.acme)
    assert "`s2`" in call_tool(agent, "dream_begin", {"project": "shop"})
    assert "Stripe" in call_tool(agent, "dream_read", {"names": ["s2"]})
    assert "Heron" not in call_tool(agent, "dream_read", {"names": ["s1"]})


def test_a_private_stage_and_its_claims_are_closed_to_an_agents_shell_elsewhere(places, monkeypatch):
    places.memory.set_private("acme")
    monkeypatch.setenv("CLAUDECODE", "1")
    begun = places.run("dream", "begin", "--project", "acme", "--json", cwd=places.acme)
    stage = Path(json.loads(begun.stdout)["stage"])
    claim = {"page": "acme", "text": "Commit messages never name the Heron merger."}
    items = places.folder / "items.json"
    items.write_text(
        json.dumps({**claim, "evidence": [{"session": "s1", "quote": MERGER}]}), encoding="utf-8"
    )
    assert places.run("dream", "add", items, cwd=stage).returncode == 0
    for command in (["begin"], ["read", "s1"], ["add", items], ["check"], ["review"], ["commit"], ["abort"]):
        refused = places.run("dream", *command, cwd=places.blog)
        assert "private project" in refused.stderr and not refused.stdout
    assert "private project" in places.run("dream", "probe", cwd=places.blog).stderr
    assert places.run("dream", "probe", cwd=stage).returncode == 0
    assert "Heron" in places.run("dream", "read", "s1", cwd=stage).stdout
    assert places.run("dream", "commit", cwd=places.acme).returncode == 0
    assert "Heron" not in places.run("dream", "review", cwd=places.blog).stdout
    assert "Heron" in places.run("dream", "review", cwd=places.acme).stdout


def test_private_marks_of_two_clones_unite_and_follow_a_merge(places):
    places.say(places.blog, "Hello.")
    places.say(places.shop, "Hello.")
    _, clone = published(places.memory)
    places.memory.set_private("acme")
    clone.set_private("blog")
    clone.merge_projects("acme", "shop")
    for memory in (places.memory, clone, places.memory):
        memory.sync()
    assert {Path(project.name).name for project in places.memory.projects() if project.private} == {
        "blog",
        "shop",
    }
    assert not places.search(None, "Heron", all_projects=True)


def test_a_promoted_claim_goes_everywhere_without_its_evidence(places):
    places.say(places.acme, f"The Osprey deal closes soon. {RULE}")
    places.memory.dream()
    places.memory.set_private("acme")
    claim = places.claim("linter")
    assert places.run("promote", claim.id, cwd=places.blog).returncode == 0
    agent = places.memory.within(places.blog)
    assert "linter" in places.start(places.blog) and places.search(places.blog, "linter")
    output = repr((agent.search("linter"), agent.why(claim.id), agent.context("linter")))
    assert "Osprey" not in output and "s2" not in output.replace(claim.id, "") and "acme" not in output
    assert not places.memory.promote(claim.id, undo=True).promoted
    assert "linter" not in places.start(places.blog) and "linter" in places.start(places.acme)
    assert places.memory.lint().ok


def test_a_way_of_working_said_in_two_open_projects_goes_everywhere(places):
    places.say(places.acme, RULE)
    places.memory.dream()
    assert not places.search(places.shop, "linter")
    places.say(places.blog, RULE)
    places.memory.dream()
    assert places.start(places.shop).count("linter") == 1 and places.search(places.shop, "linter")
    places.memory.set_private("acme")
    assert "linter" not in places.start(places.shop) and not places.search(places.shop, "linter")


def test_the_owners_page_gives_ways_of_working_everywhere_and_the_rest_only_outside(places, home):
    with (places.memory.path / "knowledge/entities/owner.md").open("a", encoding="utf-8") as page:
        page.write("\n## Family\n\nMara is ill.\n\n## Preferences\n\nShort answers, please.\n")
    for _ in ("as an edit", "once committed"):
        assert "Short answers" in places.start(places.blog) and "Mara" not in places.start(places.blog)
        shown = call_tool(places.memory.within(places.blog), "read", {"path": "owner"})
        assert "Short answers" in shown and not any(word in shown for word in ("Family", "Mara", "peanuts"))
        assert places.search(home, "Mara") and not places.search(places.blog, "Mara")
        places.memory.remember("Something else.")


def test_remember_keeps_to_where_it_was_said(places, home):
    call_tool(places.memory.within(places.acme), "remember", {"text": "The Osprey key is in the vault."})
    assert "only in" in places.run("remember", "Deploys are on Fridays.", cwd=places.acme).stdout
    for text in ("I have asthma.", RULE, "I prefer tabs."):
        places.run("remember", text, cwd=home)
    places.run("remember", "Answers in French.", "--all-projects", cwd=places.acme)
    words = ("Osprey", "Fridays", "asthma", "linter", "tabs", "French")
    assert [word for word in words if word in places.start(places.blog)] == ["linter", "tabs", "French"]
    assert [word for word in words if word not in places.start(places.acme)] == ["asthma"]
    with pytest.raises(UsageError):
        places.memory.remember("Mine.", agent="helper", all_projects=True)
    places.memory.forget(project="acme")
    assert places.memory.search("Osprey") == []


def test_an_agent_changes_only_what_it_is_given(places):
    agent, claim = places.memory.within(places.blog), places.claim("Heron")
    for attempt in (
        lambda: agent.retract(claim.id),
        lambda: agent.retract(session="s1"),
        lambda: agent.alias("acme", "other"),
        lambda: agent.rename("acme", "Other"),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    assert agent.remember("It is offline.", subject="acme", agent="helper").new_page
    assert "offline" not in places.start(places.acme)


def test_the_gate_refuses_a_claim_that_joins_two_projects_or_changes_a_shared_one(places):
    shared = places.memory.remember("Lint first.", all_projects=True)
    places.memory.dream()
    places.say(places.blog, "The blog uses Hugo.")
    staged = Staged(places.memory)
    assert not (staged.folder / "knowledge/projects/acme.md").exists()
    cites = '[cite:1]: ../../sessions/2026/03/s1/transcript.md#t1 "Heron merger"\n'
    cites += '[cite:2]: ../../sessions/2026/03/s2/transcript.md#t1 "uses Hugo"\n'
    line = "- The Heron merger uses Hugo. [cite:1] [cite:2]"
    staged.write("notes/tools/2026.md", f"---\ntitle: Tools\n---\n\n{line}\n\n{cites}")
    edit(staged.folder / shared.files[0], "Lint first.", "Lint Hugo first.")
    refused = {finding.file for finding in staged.check().findings if finding.code == "crosses-projects"}
    assert {"notes/tools/2026.md", shared.files[0]} <= refused


def test_an_edit_of_a_page_that_is_given_in_part_keeps_the_rest(places):
    places.memory.within(places.blog).remember("The owner likes short posts.", subject="owner")
    places.memory.dream()
    places.say(places.blog, "I write on Sundays.")
    staged, owner = Staged(places.memory), "knowledge/entities/owner.md"
    text = (staged.folder / owner).read_text(encoding="utf-8")
    assert "short posts" in text and "peanuts" not in text
    staged.write(
        owner, f'{text}\n## Habits\n- The owner writes on Sundays. [cite:s2#t1 "I write on Sundays"]\n'
    )
    staged.commit()
    landed = (places.memory.path / owner).read_text(encoding="utf-8")
    assert all(word in landed for word in ("peanuts", "short posts", "Sundays")) and places.memory.lint().ok


def test_a_working_set_drops_a_project_that_turns_private(places, tmp_path, home):
    folder = tmp_path / "set"
    places.run("sandbox", "init", folder, "--all-projects", cwd=home)
    assert (folder / "knowledge/projects/acme.md").exists()
    places.memory.set_private("acme")
    assert not any("Heron" in file.read_text("utf-8") for file in folder.rglob("*.md"))


def test_a_released_memory_has_its_scopes_without_a_write(shared_data, tmp_path):
    git(tmp_path, "clone", "--quiet", str(shared_data / "coding/memory.bundle"), "memory")
    with Memory.open(tmp_path / "memory") as memory:
        head, project = memory.log(limit=1), memory.projects()[0].name
        assert len(memory.within(project).claims()) > 0.9 * len(memory.claims())
        assert memory.within(tmp_path / "other").sessions() == []
        assert memory.log(limit=1) == head


def test_a_broken_constraint_names_no_fact_that_the_writer_is_not_given(places, tmp_path):
    rules = tmp_path / "rivals.dl"
    rules.write_text(":- uses(Tool), bans(Other).\n", encoding="utf-8")
    places.memory.add_rules(rules)
    hidden = places.memory.within(places.acme).remember("Zorblax is banned.", facts=["bans(zorblax)"])
    places.memory.dream()
    places.say(places.blog, "The blog uses Hugo.")
    agent, staged = places.memory.within(places.blog), Staged(places.memory)
    line = '- The blog uses Hugo. [cite:s2#t1 "The blog uses Hugo"] <!-- uses(hugo) -->'
    staged.write("notes/tools/2026.md", f"---\ntitle: Tools\n---\n\n{line}\n")
    messages = [finding for finding in staged.check().findings if finding.code == "constraint"]
    assert [finding.file for finding in messages] == ["notes/tools/2026.md"]
    with pytest.raises(RefusedError) as refusal:
        agent.remember("It uses Hugo.", facts=["uses(hugo)"], agent="helper")
    messages += refusal.value.findings
    messages.append(call_tool(agent, "set_rules", {"name": "mine", "text": ":- bans(X)."}))
    assert all("breaks a rule" in str(finding) for finding in messages)
    assert "zorblax" not in str(messages).lower() and hidden.id not in str(messages)
    with pytest.raises(RefusedError, match="zorblax"):
        places.memory.within(places.acme).remember("It uses Hugo.", facts=["uses(hugo)"], agent="helper")


@pytest.mark.parametrize(("variable", "name"), [("CLAUDECODE", "claude-code"), ("BRAIN_PROJECT", "agent")])
def test_what_is_remembered_in_an_agents_shell_is_the_agents_word(places, monkeypatch, variable, name):
    places.memory.set_private("acme")
    held = places.memory.remember("I work at Heron.", facts=["works_at(owner, heron)"], project="acme")
    monkeypatch.setenv(variable, str(places.blog))
    wide = places.run("remember", RULE, "--all-projects", cwd=places.blog)
    assert wide.returncode and "Only the owner" in wide.stderr
    done = places.run("remember", "I work at Initech.", "--fact", "works_at(owner, initech)", cwd=places.blog)
    assert done.returncode == 0 and "heron" not in (done.stdout + done.stderr).lower()
    assert any(f"from the agent {name}" in entry.subject for entry in places.memory.log())
    assert held.id in [claim.id for claim in places.memory.claims()]


def test_only_the_owner_widens_what_agents_are_given(places, monkeypatch):
    claim = places.claim("Heron").id
    monkeypatch.setenv("CLAUDECODE", "1")
    assert places.run("project", "private", "acme", cwd=places.acme).returncode == 0
    before = places.memory.log()
    for command in (["promote", claim], ["project", "private", "acme", "--undo"]):
        refused = places.run(*command, cwd=places.acme)
        assert refused.returncode == 1 and "the owner's to run" in refused.stderr
    assert places.memory.log() == before


def test_a_command_on_the_whole_memory_is_refused_only_where_a_private_project_is_closed(places, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    assert places.run("lint", cwd=places.blog).returncode == 0
    places.memory.set_private("acme")
    places.say(places.acme, "Always shred the Heron papers.")
    assert "Heron" in places.run("dream", "--dry-run", cwd=places.acme).stdout
    assert "acme" in places.run("config", "get", "private", cwd=places.acme).stdout
    for command in (["lint"], ["doctor"], ["undo"], ["dream", "--dry-run"], ["import", places.folder]):
        refused = places.run(*command, cwd=places.blog)
        assert refused.returncode == 1 and "Ask the owner" in refused.stderr and not refused.stdout
    assert "Dreamt 1 session" in places.run("dream", cwd=places.blog).stdout
