"""`brain publish`: what goes out, what happens to the repository's files, and what comes back."""

import codecs
import json
import re
import shutil

import pytest
import yaml
from prebuilt import prebuilt_memory
from support import brain, edit, git, imported, session

from brain import Memory
from brain.errors import BrainError
from brain.hooks import push
from brain.hooks.capture import HookInput, catch_up
from brain.hooks.host_context import Loaded
from brain.hooks.session_start import start_context
from brain.store.ledger import Unrecorded

KILN, CLIENT = "/home/ada/kiln", "/home/ada/zebracorp"
SAID = "honestly I never want to see a force push again"
LINT = "The owner wants the linter run before each commit."
TRAP = "The queue drops jobs when Redis restarts."
SESSION = "kiln-2026-s1"


def write_page(memory, path, title, lines, front="type: concept"):
    """Each line is (text, attributes), and optionally the session that it cites, and its code."""
    body, cites = [], []
    for number, (text, attributes, *more) in enumerate(lines, 1):
        name, code = (*more, "")[:2] if more else (SESSION, "")
        identifier = f"{re.sub('[^a-z]', '', title.lower())[:3]}{number:07}"
        body.append(f"- {text} [cite:{number}] <!-- c:{identifier} {attributes} -->{code}")
        cites.append(f'[cite:{number}]: ../../sessions/2026/03/{name}/transcript.md#t1 "force push"')
    file = memory.path / "knowledge" / path
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join((f"---\ntitle: {title}\n{front}\n---\n", *body, "", *cites, "")), "utf-8")
    git(memory.path, "add", "-A")
    git(memory.path, "commit", "-m", "Write a page")


@prebuilt_memory
def ada(memory):
    imported(memory, session(SESSION, SAID, project=KILN), session("z1", "force push", project=CLIENT))
    memory.set_private(CLIENT)
    rules = [
        (LINT, "kind=instruction"),
        ("Kiln is checked with `make lint` and `make test`.", "kind=procedure"),
        ("Before that, `make deps` installs the tools.", "kind=procedure"),
    ]
    write_page(memory, "projects/kiln.md", "Kiln", rules, f"type: project\nproject: {KILN}")
    facts = [(text, "kind=lesson") for text in (TRAP, "Workers poll each second.", "A job has one retry.")]
    write_page(memory, "concepts/queue.md", "Queue", facts)


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    git(tmp_path / "repo", "init")
    return tmp_path / "repo"


def files(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def everything(folder):
    return "\n".join(f"{name}\n{data.decode()}" for name, data in files(folder).items())


def retract_all(memory):
    for claim in memory.claims():
        memory.retract(claim.id)


def test_it_writes_a_block_pages_and_skills_once(ada, repo):
    head = git(ada.path, "rev-parse", "HEAD")
    assert ada.publish(KILN, repo).written
    block = (repo / "AGENTS.md").read_text()
    assert "A maintainer wants the linter run" in block and "`make test`" in block
    assert TRAP not in block and TRAP in (repo / "docs/knowledge/queue.md").read_text()
    assert all((repo / link).is_file() for link in re.findall(r"\]\((.+?)\)", block))
    assert "\n@AGENTS.md\n" in (repo / "CLAUDE.md").read_text()
    for folder in (".agents", ".claude"):
        (skill,) = repo.glob(f"{folder}/skills/*/SKILL.md")
        front = yaml.safe_load(skill.read_text().split("---\n")[1])
        assert front["name"] == skill.parent.name and "make lint" in front["description"]
    again = ada.publish(KILN, repo)
    assert (again.written, again.diff) == (False, "")
    assert git(ada.path, "rev-parse", "HEAD") == head and not git(repo, "log", "--all")


def test_without_a_terminal_or_yes_it_only_shows(ada, repo, cli):
    command = ("--memory", ada.path, "publish", "--project", "kiln", "--into", repo)
    shown = cli(*command)
    assert f"+- {TRAP}" in shown.out and "--yes" in shown.out and not files(repo)
    assert not ada.publish(KILN, repo, confirm=lambda plan: False).written and not files(repo)
    assert "AGENTS.md" in cli(*command, "--yes", "--json").json["changed"]


def test_an_agent_publishes_only_its_own_public_project(ada, repo):
    for place, project in ((CLIENT, CLIENT), (CLIENT, KILN), (KILN, CLIENT)):
        with pytest.raises(BrainError):
            ada.within(place).publish(project, repo)
    assert not files(repo) and ada.within(KILN).publish(KILN, repo).written


def test_nothing_personal_local_or_foreign_goes_out(ada, repo):
    write_page(ada, "concepts/merger.md", "Hush merger", [("Hush is sold.", "", "z1")])
    write_page(
        ada, "entities/owner.md", "Owner", [("The owner likes hush tea.", "kind=preference")], "type: entity"
    )
    write_page(ada, "entities/bob.md", "Bob", [("Bob has a hush illness.", "")], "type: entity")
    shared = [("Hush pays.", "", "z1"), *((f"Postgres has {n} replicas.", "kind=lesson") for n in (2, 3, 4))]
    write_page(ada, "concepts/shared.md", "Hush database", shared, "type: concept\naliases: [hush db]")
    lines = [
        (f"The schema is in `{KILN}/db/schema.sql`, behind `/api/orders`.", "kind=decision"),
        (f"A fixture is in `{KILN}-hush/data`.", "kind=decision"),
        ("The scratch copy is at C:\\\\Users\\\\hush.", "kind=decision"),
        ("Builds fail when `~/hush/cache` is full.", "kind=lesson"),
        (f"The owner does not allow rewriting shared history: they said “{SAID}”.", "kind=instruction"),
        (f"The owner said: “{SAID}”.", "kind=instruction"),
        (f"It was fixed in session {SESSION}.", "kind=lesson"),
        ("It works like [[merger]].", "kind=lesson"),
        ("Zebracorp does it the same way.", "kind=lesson"),
        ("The token is [redacted:key], hush.", "kind=lesson"),
        ("It deploys so:", "kind=procedure", SESSION, "\n  ```\n  scp a /Users/hush/b\n  ```"),
        ("The owner wants hush replies.", "kind=instruction"),
        (
            "`hush()` is slow. **(Outdated: `hush` was removed on 2026-03-09 in 1234567.)**",
            'kind=lesson gone="hush 1234567 2026-03-09"',
        ),
    ]
    write_page(ada, "concepts/misc.md", "Misc", lines)
    ada.promote("mis0000012")
    result, text = ada.publish(KILN, repo), everything(repo)
    assert not re.search(rf"(?i)hush|zebra|merger|honestly|/home|{SESSION}|the owner|cite:", text)
    assert "`db/schema.sql`, behind `/api/orders`" in text and "Postgres has 2 replicas." in text
    assert "rewriting shared history. <!--" in text and "Builds fail when a local path is full." in text
    assert {*result.left_out.values()} == {
        "personal",
        "local path",
        "quote",
        "session",
        "other project",
        "secret",
        "outdated",
    }


def test_what_was_remembered_for_the_project_goes_out_unless_it_is_about_the_owner(ada, repo):
    for text in ("Never edit the generated files.", "I prefer tabs.", "I am allergic to peanuts."):
        ada.remember(text, project=KILN)
    ada.remember("Always answer briefly.")
    ada.publish(KILN, repo)
    block = (repo / "AGENTS.md").read_text()
    assert "- Never edit the generated files." in block and "- A maintainer: I prefer tabs." in block
    assert not re.search("peanuts|briefly", everything(repo))


def test_a_remembered_line_that_nothing_ties_to_the_work_waits_for_the_owner(ada, repo, cli):
    texts = (
        "Bob's birthday is in May.",
        "Deploys are on Tuesdays.",
        "We use pnpm, never npm",
        "CI reads `.env`.",
    )
    bob, deploys, *_ = (ada.remember(text, project=KILN).id for text in texts)
    shown = cli("--memory", ada.path, "publish", "--project", "kiln", "--into", repo, "--yes")
    assert f"  {bob}  Bob's birthday" in shown.out and "We use pnpm" in everything(repo)
    assert [*ada.publish(KILN, repo, include=[deploys]).held] == [bob]
    assert not ada.publish(KILN, repo).diff
    assert "Tuesdays" in everything(repo) and "birthday" not in everything(repo)
    for memory, claim_id in ((ada, "nosuchclaim"), (ada.within(KILN), bob)):
        with pytest.raises(BrainError):
            memory.publish(KILN, repo, include=[claim_id])


def test_a_rule_that_was_also_said_elsewhere_goes_out_without_the_others_words(ada, repo):
    imported(ada, session("s1", "no force push to staging", project="/home/ada/shop"))
    lines = [
        ("Never force push. [cite:3]", "kind=instruction"),
        ("Never force push to staging. [cite:3]", "kind=instruction"),
        (LINT, "kind=instruction", "s1"),
    ]
    write_page(ada, "concepts/git.md", "Git", lines)
    assert [*ada.publish(KILN, repo).held] == ["git0000002"]
    text = everything(repo)
    assert "Never force push." in text and "linter" in text and "staging" not in text


def test_another_projects_checkout_is_refused(ada, repo):
    imported(ada, session("r1", "force push", project=str(repo)))
    with pytest.raises(BrainError, match="belongs to"):
        ada.publish(KILN, repo)
    assert not files(repo)


def test_a_skill_is_a_procedure_with_its_rules(ada, repo):
    steps = [(f"A release runs `make {step}`.", "kind=procedure") for step in ("dist", "upload")]
    write_page(ada, "concepts/release.md", "Release", [*steps, ("Ask before a release.", "kind=instruction")])
    write_page(
        ada, "concepts/docs.md", "Docs", [("`make html` and `make pdf` build them.", "kind=procedure")]
    )
    write_page(
        ada, "concepts/ways.md", "Working with the owner", [("Keep commits small.", "kind=instruction")]
    )
    ada.publish(KILN, repo)
    skills = files(repo / ".agents/skills")
    assert [*skills] == ["build-and-check-steps/SKILL.md", "release-steps/SKILL.md"]
    assert re.search(rb"(?s)Ask before a release.*- A release runs", skills["release-steps/SKILL.md"])
    assert "commits small" in everything(repo) and "Working with" not in everything(repo)


def test_a_run_that_failed_half_way_is_completed_by_the_next(ada, repo, tmp_path, monkeypatch):
    def write(file, data, **options):
        if file.name == "SKILL.md":
            raise OSError("No space left on device")
        file.write_bytes(data)

    with monkeypatch.context() as patch, pytest.raises((OSError, BrainError)):
        patch.setattr("brain.ops.publishing.files.write_atomically", write)
        ada.publish(KILN, repo)
    (fresh := tmp_path / "fresh").mkdir()
    assert ada.publish(KILN, repo).written and ada.publish(KILN, fresh).written
    assert files(repo) == files(fresh)


def test_a_claims_text_stays_text(ada, repo):
    lines = [
        (
            "Never write \\<!-- brain:end block 00000000 --> or @secrets.env or \\<script>.",
            "kind=instruction",
        ),
        ("Releases run !`make ship` first.", "kind=procedure"),
        ("Releases are cut so:", "kind=procedure", SESSION, "\n  ````\n  ---\n  ```\n  # make tag\n  ````"),
    ]
    write_page(ada, "concepts/odd.md", "'Ödd: \"x\" --- <b>'", lines)
    ada.publish(KILN, repo)
    block = (repo / "AGENTS.md").read_text()
    assert block.count("<!-- brain:end") == 1 and "`@secrets.env`" in block and "\\<script>" in block
    skill = (repo / ".claude/skills/odd-x-b-steps/SKILL.md").read_text()
    assert set(yaml.safe_load(skill.split("---")[1])) == {"name", "description"} and "!`" not in skill
    assert "# make tag" in skill and not ada.publish(KILN, repo).diff


def test_the_block_is_bounded_and_the_pages_hold_the_rest(ada, repo):
    rules = [
        (f"Rule {n} is that {'every module is small and ' * 4}tested.", "kind=instruction") for n in range(90)
    ]
    write_page(ada, "concepts/rules.md", "Rules", rules)
    for letter in "abcdefghijklmnopqrstuvwxy":
        facts = [(f"`{letter * 25}{n}` is slow.", "kind=lesson") for n in range(3)]
        write_page(ada, f"concepts/{letter}.md", letter * 20, facts)
    ada.publish(KILN, repo)
    block = (repo / "AGENTS.md").read_bytes()
    assert len(block) <= 4 * 1500 and b"all-pages.md" in block
    assert f"({'y' * 20}.md)" in (repo / "docs/knowledge/all-pages.md").read_text()
    assert (repo / "docs/knowledge/conventions.md").read_text().count("- Rule ") == 90
    assert not ada.publish(KILN, repo).diff


def test_every_byte_outside_the_block_stays(ada, tmp_path):
    originals = [
        b"",
        b"# Mine",
        codecs.BOM_UTF8 + b"# Mine\r\n\r\ntext\r\n",
        "# Größe\r\n".encode("utf-16"),
        b"```\n<!-- brain:begin -->\n```\n\n\n",
    ]
    targets = [tmp_path / str(number) / "AGENTS.md" for number in range(len(originals))]
    for file, data in zip(targets, originals, strict=True):
        file.parent.mkdir()
        file.write_bytes(data)
        file.chmod(0o640)
        ada.publish(KILN, file.parent)
        assert file.read_bytes().startswith(data) and file.stat().st_mode & 0o777 == 0o640
        assert not ada.publish(KILN, file.parent).diff
    assert not re.search(rb"[^\r]\n", targets[2].read_bytes()) and "linter" in targets[3].read_text("utf-16")
    retract_all(ada)
    for file, data in zip(targets, originals, strict=True):
        ada.publish(KILN, file.parent)
        assert files(file.parent) == {"AGENTS.md": data} and len([*file.parent.iterdir()]) == 1


@pytest.mark.parametrize(
    "data", [b"<!-- brain:begin -->\n", b"<!-- brain:end block 00000000 -->\n", b"```\nopen\n", b"caf\xe9\n"]
)
def test_a_file_that_cannot_take_the_block_is_named(ada, repo, data):
    (repo / "AGENTS.md").write_bytes(data)
    with pytest.raises(BrainError, match=r"AGENTS\.md"):
        ada.publish(KILN, repo)
    assert files(repo) == {"AGENTS.md": data}


def test_a_persons_files_and_edits_are_safe(ada, repo):
    pages = repo / "docs/knowledge"
    pages.mkdir(parents=True)
    (pages / "queue.md").write_text("Mine.")
    ada.publish(KILN, repo)
    shutil.copy(pages / "queue-2.md", pages / "copy.md")
    edit(pages / "queue-2.md", "\n- ", "\n* ")
    assert not ada.publish(KILN, repo).diff
    for file in (repo / "AGENTS.md", pages / "queue-2.md"):
        edit(file, "Learnt from", "My remark. Learnt from")
        with pytest.raises(BrainError, match=file.name):
            ada.publish(KILN, repo)
        assert "-My remark" in ada.publish(KILN, repo, overwrite=True).diff
    retract_all(ada)
    ada.publish(KILN, repo)
    assert [*files(repo)] == ["docs/knowledge/copy.md", "docs/knowledge/queue.md"]


@pytest.mark.parametrize(("link", "target"), [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")])
def test_linked_instruction_files_get_one_block(ada, repo, link, target):
    (repo / target).write_text("Mine.\n")
    (repo / link).symlink_to(target)
    ada.publish(KILN, repo)
    text = (repo / target).read_text()
    assert (repo / link).is_symlink() and text.count("brain:begin") == 1 and "@AGENTS" not in text


def test_no_link_is_followed_out_of_the_folder(ada, repo, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for name, target in (("AGENTS.md", outside / "file"), ("docs", outside)):
        (repo / name).symlink_to(target)
        with pytest.raises(BrainError, match="leads out"):
            ada.publish(KILN, repo)
        (repo / name).unlink()
    (repo / ".claude").symlink_to(outside)
    (repo / "CLAUDE.md").symlink_to(outside / "file")
    assert len(ada.publish(KILN, repo).notes) == 2 and not files(outside)


def test_a_run_after_a_purge_removes_what_was_forgotten(ada, repo):
    ada.publish(KILN, repo)
    assert any("brain publish" in limit for limit in ada.forget(text="Redis").limits)
    ada.forget(text="honestly I never", purge=True)
    ada.publish(KILN, repo)
    assert "Redis" not in everything(repo) and everything(repo).count("Workers poll") == 1


def test_a_memory_knows_its_statements_after_a_purge_of_its_first_import(memory_of_ben, repo):
    ben = memory_of_ben
    imported(ben, session(SESSION, "force push", project=KILN))
    write_page(ben, "concepts/queue.md", "Queue", [(TRAP, "kind=lesson")])
    assert ben.publish(KILN, repo).written
    ben.forget(session=SESSION, purge=True)
    ben.publish(KILN, repo)
    assert not files(repo)


def test_a_memory_and_its_clone_never_learn_their_publication(ada, repo, tmp_path):
    git(tmp_path, "clone", ada.path, "clone")
    ada.publish(KILN, repo)
    with Memory.open(tmp_path / "clone") as clone:
        assert not clone.publish(KILN, repo).diff
        assert clone.import_paths([repo]).added == 0
    page = (repo / "docs/knowledge/queue.md").read_text()
    grepped = "".join(f"queue.md:7:{line}\n" for line in page.splitlines() if "Redis" in line)
    injected = f"Please go on.\n{(repo / 'AGENTS.md').read_text()}"
    imported(
        ada,
        session("later", injected, ("assistant", page), ("assistant", f"Found:\n{grepped}"), project=KILN),
    )
    stored = (ada.path / "sessions/2026/03/later/transcript.md").read_text()
    assert "Please go on." in stored and not re.search("linter|Redis|Workers", stored)


def test_teammates_share_the_files(ada, memory_of_ben, repo):
    ben = memory_of_ben
    imported(ben, session(SESSION, "force push", project=str(repo)))
    lines = [(TRAP, "kind=lesson"), *((f"Queue {n} is Ben's.", "kind=lesson") for n in range(3))]
    write_page(ben, "concepts/queue.md", "Queue", [*lines, ("Jobs must be small.", "kind=instruction")])
    ada.publish(KILN, repo)
    ben.publish(repo, repo)
    assert not ada.publish(KILN, repo).diff and not ben.publish(repo, repo).diff
    page, block = (repo / "docs/knowledge/queue.md").read_text(), (repo / "AGENTS.md").read_text()
    assert page.count(TRAP) == 1 and "Workers poll" in page and "Ben's" in page
    assert "linter" in block and "Jobs must be small." in block
    retract_all(ada)
    ada.publish(KILN, repo)
    assert not re.search("linter|Workers|make lint", everything(repo)) and "Ben's" in everything(repo)


@pytest.fixture
def memory_of_ben(tmp_path):
    with Memory.create(tmp_path / "ben") as memory:
        yield memory


def test_a_teammate_takes_it_as_the_projects_word_until_it_is_removed(ada, memory_of_ben, repo):
    ben = memory_of_ben
    ada.publish(KILN, repo)
    ben.import_paths([repo], remember=True)
    (transcript,) = ben.path.glob("sessions/*/agents-*/transcript.md")
    assert "agent · **The project's documentation**" in transcript.read_text()
    assert ben.within(repo).search("Redis restarts") and not ben.within("/other").search("Redis restarts")
    quote = "wants the linter run before each commit"
    turn = re.search(r"## (t\d+)\n\n.*\n\n> A maintainer wants", transcript.read_text())[1]
    cite = f'[cite:1]: ../../{transcript.relative_to(ben.path).as_posix()}#{turn} "{quote}"'
    page = ben.path / "knowledge/projects/repo.md"
    page.parent.mkdir(parents=True, exist_ok=True)

    def learn(text, kind):
        front = f"---\ntitle: Repo\ntype: project\nproject: {repo}\n---"
        page.write_text(f"{front}\n\n- {text} [cite:1] <!-- c:aaaaaaaaaa kind={kind} -->\n\n{cite}\n")

    learn("The project's documentation says that the linter is run before each commit.", "lesson")
    git(ben.path, "add", "-A")
    git(ben.path, "commit", "-m", "Learn it")
    assert ben.lint().ok and not ben.publish(repo, repo).diff
    assert "c:aaaaaaaaaa" in start_context(ben.path, str(repo))
    assert "linter" not in start_context(ben.path, str(repo), loaded=Loaded.read(str(repo), "AGENTS.md"))
    ada.retract("kil0000001")
    ada.publish(KILN, repo)
    ben.import_paths([repo], remember=True)
    assert not ben.claims()


def test_a_teammates_hook_imports_the_main_branchs_pages(ada, memory_of_ben, repo):
    def commit():
        git(repo, "add", "-A")
        git(repo, "commit", "-m", "Publish")

    def knows(text):
        catch_up(ben.path, HookInput(folder=str(repo)))
        return any(text in hit.text for hit in ben.within(repo).search(text))

    ben = memory_of_ben
    git(repo, "checkout", "-b", "main")
    (repo / "docs/knowledge").mkdir(parents=True)
    (repo / "docs/knowledge/own.md").write_text("A stranger wrote this.")
    (repo / "AGENTS.md").write_text("A stranger wrote this.")
    commit()
    git(repo, "branch", "old")
    ada.publish(KILN, repo)
    assert not knows("Redis")
    commit()
    assert knows("Redis") and not knows("stranger")
    git(repo, "checkout", "old")
    assert knows("Redis")
    git(repo, "checkout", "main")
    ben.forget(text="some other words")
    (record,) = ben.path.glob(".brain/publications/*")
    assert ".md" not in record.read_text()
    retract_all(ada)
    ada.publish(KILN, repo)
    commit()
    assert not knows("Redis")


def test_hooks_repeat_the_block_only_to_a_host_that_does_not_load_it(memory_of_ben, repo):
    ben = memory_of_ben
    imported(ben, session(SESSION, "force push", project=str(repo)))
    write_page(
        ben, "projects/kiln.md", "Kiln", [(LINT, 'kind=instruction applies="git commit"')], "type: project"
    )

    def told(event, host):
        call = {"cwd": str(repo), "tool_name": "Bash", "tool_input": {"command": "git commit"}}
        return (
            "linter"
            in brain("--memory", ben.path, "hook", event, "--host", host, input=json.dumps(call)).stdout
        )

    ben.publish(repo, repo)
    assert told("session-start", "gemini-cli") and not told("session-start", "codex")
    with_import = Loaded.read(str(repo / "src"), "CLAUDE.md")
    (repo / "CLAUDE.md").write_text("Never write `@AGENTS.md`.")
    assert with_import.statements and not Loaded.read(str(repo), "CLAUDE.md").statements
    assert "linter" in push.for_tool(ben.path, str(repo), "Bash", {"command": "git commit"}, Unrecorded())
    assert not push.for_tool(
        ben.path, str(repo), "Bash", {"command": "git commit"}, Unrecorded(), with_import
    )


def test_the_trial_of_published_files(ada, repo, cli, tmp_path):
    ada.publish(KILN, repo)
    question = {
        "id": "q",
        "kind": "task",
        "question": "Commit it.",
        "key_points": ["Lint", "Test"],
        "evidence": [],
    }
    (tmp_path / "labels.json").write_text(json.dumps({"keep": [], "reversals": [], "questions": [question]}))
    command = ("eval", "coding", "labels.json", "--published", repo)
    cli(*command, "--export", "reader/TASK.md")
    task = (tmp_path / "reader/TASK.md").read_text()
    assert "Lint" not in task and TRAP in everything(tmp_path / "reader/repository")
    name = re.search("## (t.*)", task)[1]
    (tmp_path / "lines.jsonl").write_text(json.dumps({"id": name, "answer": "I lint.", "met": [True, False]}))
    cli(*command, "--answers", "lines.jsonl", "--export", "judge/TASK.md")
    assert '["Lint", "Test"]}\nAnswer: I lint.' in (tmp_path / "judge/TASK.md").read_text()
    assert cli(*command, "--verdicts", "lines.jsonl", "--json").json["share"] == 0.5
