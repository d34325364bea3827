"""Claims are checked against their project's checkout. All the data is invented."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from clones import objects_of, published
from dream_script import role, script, write
from host_logs import shell, write_log
from in_process import brain
from model_server import ModelServer
from support import edit, git
from work_logs import write_work

from brain import BrainError
from brain.cli import hook_runner, inbox_review
from brain.formats.claim import Claim
from brain.formats.outdated import UNMARKED, Gone, Mark, merge_marks
from brain.ops.code_check import operation, source
from brain.ops.code_check.names import names_in
from brain.ops.workspace import Workspace
from brain.settings import store_setting
from evals.quality.outdated import measure

PAGE = "knowledge/concepts/billing.md"
ROUNDING = "The invoice exporter rounds to whole cents in `round_total`."
SEEDING = "Running `scripts/seed.sh` wipes the local database."
INVOICE = "def round_total(amount):\n    return round(amount, 2)\n"
IDENTITY = ("-c", "user.name=T", "-c", "user.email=t@example.invalid")
FILES = {"shop/invoice.py": INVOICE, "scripts/seed.sh": "dropdb shop\n", "README.md": "A shop.\n"}


def commit(folder, day, files, message="Tidy up", *options):
    """A file's text, or None to delete it. `day` is in March 2026, and claims are said on the 10th."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).unlink() if text is None else (folder / path).write_text(text)
    git(folder, "add", "-A")
    on_day(folder, day, "commit", "-qm", message, "--allow-empty", *options)


def on_day(folder, day, *arguments, hour=12):
    time = f"2026-03-{day:02}T{hour:02}:00:00Z"
    command = ["git", "-C", folder, *IDENTITY, *arguments]
    dates = {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time}
    subprocess.run(command, env=os.environ | dates, check=True, capture_output=True)


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    git(tmp_path, "init", "-qb", "main", "shop")
    commit(folder, 1, FILES)
    return folder


def say(memory, folder, *items, also=()):
    """Make each text a claim, from one conversation in the folder. Returns their ids."""
    items = [{"text": item} if isinstance(item, str) else item for item in items]
    texts = [item["text"] for item in items]
    memory.import_paths([write_log(memory.path.parent, "s1", folder, *texts, *also, day="2026-03-10")])
    claims = (
        {"page": "Billing", "section": "Traps", "kind": "lesson"}
        | {"evidence": [{"session": "s1", "quote": item["text"]}], **item}
        for item in items
    )
    for command, lines in (
        ("begin", ()),
        ("summarise", [{"session": "s1", "title": "Traps"}]),
        ("add", claims),
    ):
        brain("--memory", memory.path, "dream", command, input="\n".join(map(json.dumps, lines)))
    assert brain("--memory", memory.path, "dream", "commit").returncode == 0
    ids = {claim.text: claim.id for claim in memory.claims()}
    return [ids[text.replace("`", "")] for text in texts]


def marked(memory):
    return {claim.id for claim in memory.check_code().outdated}


def hook(memory, event, folder, **fields):
    data = json.dumps({"session_id": os.urandom(4).hex(), "cwd": str(folder)} | fields).encode()
    with mock.patch.multiple(hook_runner, _read_stdin=lambda: data, _PUSH_SECONDS=600, _REBUILD_SECONDS=600):
        done = brain("--memory", memory.path, "hook", event)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_marked_claim_is_labelled_everywhere_and_pushed_nowhere(memory, shop):
    rounding, seeding = say(memory, shop, ROUNDING, SEEDING)
    memory.pin(seeding)

    def pushed():
        return [
            seeding in hook(memory, "session-start", shop),
            seeding
            in hook(memory, "user-prompt", shop, prompt="Does scripts/seed.sh wipe the local database?"),
            seeding
            in hook(
                memory,
                "pre-tool",
                shop,
                tool_name="Edit",
                tool_input={"file_path": f"{shop}/scripts/seed.sh"},
            ),
        ]

    assert pushed() == [True] * 3
    commit(shop, 12, {"scripts/seed.sh": None})
    store_setting("code.check", False)
    hook(memory, "catch-up", shop)
    assert not any(claim.outdated for claim in memory.claims())
    store_setting("code.check", True)
    hook(memory, "catch-up", shop)
    assert pushed() == [False] * 3
    reason = f"`scripts/seed.sh` was removed on 2026-03-12 in {git(shop, 'rev-parse', 'HEAD')[:10]}"
    assert f"{SEEDING} **(Outdated: {reason}.)**" in (memory.path / PAGE).read_text()
    for command in (
        ["claims"],
        ["outdated"],
        ["why", seeding],
        ["search", "wipes"],
        ["context", "what wipes?", "--project", shop],
    ):
        assert f"outdated: {reason}" in brain("--memory", memory.path, *command).stdout, command
    assert {claim.id: claim.status for claim in memory.claims()} == dict.fromkeys(
        (rounding, seeding), "current"
    )
    assert memory.query("code_gone(Project, Name)") == [
        {"Project": shop.as_posix(), "Name": "scripts/seed.sh"}
    ]
    site = Path(memory.export(shop.parent / "site").path)
    for name in (seeding, "billing"):
        assert any("was removed on" in file.read_text() for file in site.rglob(f"{name}*.html")), name
    assert memory.lint().ok and memory.check_code().commit is None
    memory.undo()
    assert not any(claim.pinned for claim in memory.claims())
    memory.undo()
    assert not memory.claims()


def test_only_the_main_branch_counts(memory, shop, tmp_path):
    git(shop, "switch", "-qc", "idea")
    commit(shop, 9, {"shop/idea.py": "def try_idea():\n    pass\n"})
    rounding, seeding, _ = say(memory, shop, ROUNDING, SEEDING, "The experiment starts in `try_idea`.")
    commit(shop, 12, {"shop/invoice.py": None, "shop/idea.py": None})
    assert marked(memory) == set()
    git(shop, "worktree", "add", "-q", tmp_path / "second", "main")
    (tmp_path / "second/scripts/seed.sh").unlink()
    git(shop, "-c", "sequence.editor=echo break >>", "rebase", "-i", "main")
    assert (shop / ".git/rebase-merge").exists()
    assert marked(memory) == set()
    git(tmp_path / "second", "restore", ".")
    git(tmp_path / "second", "merge", "--squash", "idea")
    commit(tmp_path / "second", 14, {})
    assert marked(memory) == {rounding}
    git(tmp_path / "second", "reset", "--hard", "HEAD~")
    assert memory.check_code().cleared == (rounding,)
    assert seeding not in marked(memory)


def test_what_is_and_is_not_gone(memory, shop):
    commit(shop, 2, {"shop/old.py": "def old_login():\n    os.get_terminal_size()\n", "local.cfg": "a\n"})
    commit(shop, 3, {"shop/tax.py": "def add_tax(n):\n    return n\n", "shop/db/pool.py": "POOL_SIZE = 4\n"})
    commit(shop, 4, {"shop/old.py": "os.get_terminal_size()\n", "docs/setup.md": "Steps.\n"})
    gone = [
        ROUNDING,
        "The seed.sh script wipes the local database.",
        "Helpers go in the `scripts` folder.",
        {"text": "Connections are pooled.", "applies": ["shop/db/*.py"]},
        f"Setup is described in `{shop}/docs/setup.md`.",
    ]
    kept = [
        "Never bring back `old_login`.",
        "Taxes are added by `add_tax`.",
        "`POOL_SIZE` is four.",
        "`os.get_terminal_size()` fails under cron.",
        "`no_such_thing` is slow.",
        "Your own settings go in `local.cfg`.",
        "`round_total` is now `round_sum`.",
    ]
    ids = say(memory, shop, *gone, *kept)
    commit(
        shop,
        11,
        {"shop/old.py": "def old_login():\n    pass\n", "shop/db/pool.py": None, "shop/tax.py": None}
        | {"shop/all.py": "POOL_SIZE = 4\ndef add_tax(n):\n    return n\n", "docs/setup.md": None},
    )
    renamed = f"# Was round_total.\n{INVOICE.replace('total', 'sum')}"
    commit(
        shop, 12, {"shop/invoice.py": renamed, "CHANGELOG.md": "round_total is gone.\n", "shop/old.py": None}
    )
    commit(shop, 13, {"local.cfg": None, ".gitignore": "*.cfg\n", "scripts/seed.sh": None})
    assert marked(memory) == set(ids[: len(gone)])
    assert [row["New"] for row in memory.query('code_renamed(_, "round_total", New)')] == ["round_sum"]


def test_a_session_that_made_the_removal_knew_of_it(memory, shop):
    committed = shell("git commit -am x", "[tidy 1a2b3c4] Drop the seeding script\n 1 file changed")
    say(memory, shop, "`scripts/seed.sh` was dropped.", also=committed)
    commit(shop, 14, {"scripts/seed.sh": None}, "Tidy up (#7)\n\n* Drop the seeding script\n")
    assert marked(memory) == set()


@pytest.mark.parametrize("action", ["update", "close", "keep", "leave"])
def test_the_next_dream_takes_it_up_once(memory, shop, monkeypatch, action):
    (rounding,) = say(memory, shop, ROUNDING)
    secret = "ghp_" + "a1B2" * 9
    commit(shop, 12, {"shop/invoice.py": INVOICE.replace("total", "sum")}, f"Rename it, with {secret}")
    quote = "`round_total` was renamed to `round_sum`"

    def author(request):
        assert rounding in request.text and "Rename it, with" in request.text and secret not in request.text
        session = next(record.id for record in memory.sessions() if record.kind == "checkout")
        cited = {"id": rounding, "evidence": [{"session": session, "turn": 1, "quote": quote}]}
        writes = {
            "update": {"revise": [cited | {"text": ROUNDING.replace("total", "sum")}]},
            "close": {"close": [cited | {"reason": "ended", "text": f"{quote}."}]},
            "keep": {"revise": [cited]},
        }
        return write(**writes.get(action, {}), done=True)

    with ModelServer(script(author)) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url_for("anthropic"))
        for _ in range(2):
            result = memory.dream(engine="anthropic", model="scripted")
            assert not (result.left_out or result.stopped or result.waiting or result.set_aside)
    assert [role(request) for request in server.requests if role(request) != "review"] == ["author"]
    assert marked(memory) == ({rounding} if action == "leave" else set())
    claim = next(claim for claim in memory.claims(all=True) if claim.id == rounding)
    assert (claim.status, "round_sum" in claim.text) == (
        "ended" if action == "close" else "current",
        action == "update",
    )


def test_conclusions_follow_until_the_owner_says_that_it_holds(memory, shop):
    fact, condition = {"facts": ["wipes(database)"]}, "Seeding is a danger to the database."
    seeding, warning = say(
        memory, shop, {"text": SEEDING} | fact, {"text": condition, "when": "wipes(database)"}
    )
    evidence = [{"session": "s1", "quote": condition}]
    brain("--memory", memory.path, "dream", "begin")
    line = {"page": "Billing", "text": "Seeding is a danger.", "premises": [warning], "evidence": evidence}
    brain("--memory", memory.path, "dream", "add", input=json.dumps(line))
    brain("--memory", memory.path, "dream", "commit")
    commit(shop, 12, {"scripts/seed.sh": None})
    assert len(marked(memory)) == 3
    with pytest.raises(BrainError, match="owner"):
        memory.within(shop).confirm(seeding)
    assert brain("--memory", memory.path, "outdated", "--holds", seeding).returncode == 0
    assert marked(memory) == set()
    memory.undo()
    assert len(marked(memory)) == 3
    notice = next(claim.outdated for claim in memory.claims() if claim.id == seeding)
    edit(memory.path / PAGE, f" **(Outdated: {notice}.)**", "")
    memory.remember("Tea is at four.")
    assert marked(memory) == set() and not any(claim.by_hand for claim in memory.claims())
    assert "Outdated" not in (memory.path / PAGE).read_text()


def test_the_first_change_to_land_after_a_side_branch_s_session_is_its_own(memory, shop):
    calls = ("Edit", {"file_path": f"{shop}/shop/invoice.py"}, "The file has been updated.", False)
    said = "We dropped round_total, so never call it."
    log = write_work(shop.parent, "s0", "2026-03-09", said, calls, branch="tidy", project=str(shop))
    memory.import_paths([log])
    brain("--memory", memory.path, "dream", "begin")
    line = {"page": "Billing", "text": said, "evidence": [{"session": "s0", "quote": said}]}
    brain("--memory", memory.path, "dream", "add", input=json.dumps(line))
    brain("--memory", memory.path, "dream", "commit")
    commit(shop, 14, {"shop/invoice.py": "x = 1\n"}, "Tidy up (#7)")
    assert said in [claim.text for claim in memory.claims()] and marked(memory) == set()


def test_the_inbox_lists_it_and_clearing_the_inbox_confirms_nothing(memory, shop):
    rounding, seeding = say(memory, shop, ROUNDING, SEEDING)
    memory.decide("keep", all=True)
    commit(shop, 12, {"scripts/seed.sh": None, "shop/invoice.py": None})
    assert marked(memory) == {item.id for item in memory.inbox(group="outdated").items} == {rounding, seeding}
    assert "`round_total` was removed" in brain("--memory", memory.path, "inbox", "--all").stdout
    memory.decide("keep", rounding)
    assert memory.decide("keep", all=True).waiting == 0
    assert marked(memory) == {seeding}


def test_the_key_that_keeps_everything_confirms_nothing(memory, shop):
    (seeding,) = say(memory, shop, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None})
    assert marked(memory) == {seeding}
    with mock.patch.object(inbox_review, "read_key", side_effect="Ayq"):
        inbox_review._Review(Workspace(memory.path)).run()
    assert not memory.inbox().items and marked(memory) == {seeding}


@pytest.mark.parametrize(("pulled", "is_marked"), [(11, True), (20, False)])
def test_an_older_removal_counts_from_when_it_was_pulled(memory, shop, pulled, is_marked):
    """A checkout that was idle when the claim was said does not show what the speaker saw."""
    on_day(shop, 2, "switch", "-qc", "teammate")
    commit(shop, 3, {"scripts/seed.sh": None})
    on_day(shop, 4, "switch", "-q", "main")
    (seeding,) = say(memory, shop, SEEDING)
    on_day(shop, pulled, "merge", "--ff-only", "teammate", hour=0)
    assert marked(memory) == ({seeding} if is_marked else set())


def test_a_claim_said_on_the_branch_that_removed_the_name_knew_of_it(memory, shop):
    on_day(shop, 8, "switch", "-qc", "tidy")
    commit(shop, 9, {"scripts/seed.sh": None})
    on_day(shop, 10, "reset", "--hard", hour=0)
    say(memory, shop, "Never bring back `scripts/seed.sh`.")
    on_day(shop, 12, "switch", "-q", "main")
    git(shop, "merge", "--squash", "tidy")
    commit(shop, 12, {})
    assert marked(memory) == set()


def test_a_mark_goes_when_the_name_returns_to_a_rewritten_branch_of_any_name(memory, shop):
    git(shop, "branch", "-m", "stable")
    git(shop, "update-ref", "refs/remotes/origin/stable", "HEAD")
    (seeding,) = say(memory, shop, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None})
    assert marked(memory) == {seeding}
    commit(shop, 13, {}, "Drop the script", "--amend")
    assert marked(memory) == {seeding}
    commit(shop, 14, FILES)
    assert marked(memory) == set()


def test_only_the_owner_confirms_a_claim_by_repeating_it(memory, shop):
    first = memory.remember(SEEDING, project=shop)
    git(shop, "rm", "-q", "scripts/seed.sh")
    with mock.patch.dict(os.environ, GIT_COMMITTER_DATE="2099-01-01T00:00:00Z"):
        subprocess.run(["git", "-C", shop, *IDENTITY, "commit", "-qm", "Drop it"], check=True)
    assert marked(memory) == {first.id}
    memory.remember(SEEDING, project=shop, agent="codex")
    assert first.id in marked(memory)
    assert memory.remember(SEEDING, project=shop).id == first.id
    assert first.id not in marked(memory) and memory.lint().ok
    memory.undo()
    assert first.id in marked(memory)


def test_a_folder_that_became_a_submodule_is_not_gone(memory, shop):
    say(memory, shop, SEEDING, ROUNDING)
    git(shop, "rm", "-rq", "scripts", "shop")
    for folder in ("scripts", "shop"):
        git(shop, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{folder}")
    on_day(shop, 12, "commit", "-qm", "Split")
    assert memory.check_code().checked and marked(memory) == set()


def test_an_excluded_project_is_not_read(memory, shop):
    say(memory, shop, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None})
    store_setting("import.exclude_projects", [str(shop)])
    result = memory.check_code()
    assert result.commit is None and "excluded" in result.unchecked[0]


def test_no_failure_of_the_check_stops_a_dream(memory, shop):
    say(memory, shop, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None})
    with mock.patch.object(operation, "describe", side_effect=OverflowError("no such date")):
        assert "no such date" in memory.check_code().unchecked[0]
    with mock.patch.object(operation, "subjects_of", side_effect=TypeError("a damaged cache")):
        assert "a damaged cache" in memory.dream().warnings[0].message


@pytest.mark.parametrize(
    ("path", "line", "is_defined"),
    [
        ("a.ts", "export const old_name = async () => {", True),
        ("a.go", "func (s *Shop) old_name(n int) (int, error) {", True),
        ("a.go", "\told_name struct {", True),
        ("a.rs", "macro_rules! old_name {", True),
        ("a.java", "    int old_name(int n) throws Bad;", True),
        ("a.rb", "  attr_reader :id, :old_name", True),
        ("a.sh", "old_name() {", True),
        ("a.hs", "old_name :: Int -> Int", True),
        ("a.erl", "old_name(N) -> N.", True),
        ("a.clj", "(defn old_name [n]", True),
        ("a.f90", "  pure subroutine old_name(n)", True),
        ("a.unheard", "recipe old_name takes n", True),
        ("a.unheard", "import old_name", False),
        ("a.unheard", "  x = lib.old_name(n)", False),
        ("a.java", "    return old_name(n);", False),
        ("a.ts", "  old_name(n);", False),
        ("a.sh", "old_name shop > dump", False),
    ],
)
def test_a_definition_in_any_language(path, line, is_defined):
    assert bool(source.definition(path, f"{line}\n", "old_name")) == is_defined


def test_a_machine_that_is_behind_changes_nothing(memory, shop):
    (seeding,) = say(memory, shop, SEEDING)
    _, other = published(memory)
    commit(shop, 12, {"scripts/seed.sh": None})
    commit(shop, 13, FILES)
    tips = git(shop, "rev-list", "--reverse", "HEAD").split()

    def check(clone, tip):
        git(shop, "reset", "--hard", tips[tip])
        clone.sync()
        result = clone.check_code()
        clone.sync()
        return [claim.id for claim in result.outdated], bool(result.commit)

    assert check(memory, 1) == ([seeding], True)
    assert check(other, 0) == ([seeding], False)
    assert check(other, 2) == ([], True)
    assert check(memory, 1) == ([], False)


def test_a_missing_shallow_partial_or_unrelated_checkout_proves_nothing(memory, shop, tmp_path):
    url = "https://example.invalid/acme/shop.git"
    git(shop, "remote", "add", "origin", url)
    rounding, seeding = say(memory, shop, ROUNDING, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None, "shop/invoice.py": None, "shop/moved.py": INVOICE + "x = 1\n"})
    commit(shop, 13, {})
    git(shop, "config", "uploadpack.allowFilter", "true")
    hub = shop.rename(tmp_path / "hub")
    assert "no checkout" in memory.check_code().unchecked[0]

    def clone(remote, *options):
        shutil.rmtree(shop, ignore_errors=True)
        git(tmp_path, "clone", "-q", *options, hub.as_uri(), shop)
        git(shop, "remote", "set-url", "origin", remote)

    clone("https://example.invalid/acme/other.git")
    assert marked(memory) == set()
    clone(url, "--depth=1")
    assert memory.check_code().checked and marked(memory) == set()
    clone(url, "--filter=blob:none", "--no-checkout")
    for setting in ("core.fsmonitor", "diff.external", "core.sshCommand", "core.alternateRefsCommand"):
        git(shop, "config", setting, f"touch {tmp_path}/ran")
    git(shop, "config", f"url.{hub.as_uri()}.insteadOf", url)
    before = {file: file.stat().st_mtime_ns for file in shop.rglob("*")}
    assert marked(memory) == {seeding} and rounding
    assert before == {file: file.stat().st_mtime_ns for file in shop.rglob("*")}
    assert not (tmp_path / "ran").exists()


def test_forgetting_a_new_name_keeps_the_claim(memory, shop):
    (seeding,) = say(memory, shop, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None, "zanzibar/seed.sh": FILES["scripts/seed.sh"]})
    assert "zanzibar" in memory.check_code().outdated[0].outdated
    memory.forget(text="Zanzibar", purge=True)
    assert marked(memory) == {seeding} and memory.lint().ok
    assert "zanzibar" not in git(memory.path, "log", "-p", "--all").lower()


def test_a_forgotten_phrase_does_not_come_back_with_a_commit(memory, shop):
    (rounding,) = say(memory, shop, ROUNDING, also=["The client is Zanzibar."])
    memory.forget(text="Zanzibar")
    commit(shop, 12, {"shop/invoice.py": INVOICE.replace("round_total", "Zanzibar")}, "Name it for Zanzibar")
    assert marked(memory) == {rounding}
    assert not any("Zanzibar" in file.read_text() for file in memory.path.rglob("*.md"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Run `python scripts/gen.py --all`, then `make`.", {"scripts/gen.py", "make"}),
        (
            "`Cart.total()` calls cartTotal, in cart_utils.ts.",
            {"Cart", "total", "cartTotal", "cart_utils.ts"},
        ),
        (r"Use \`total\` for money.", {"total"}),
        ("`db/migrations/*.sql` and `./cmd/...`", {"db/migrations/", "cmd/"}),
        ("See https://example.invalid/a/b.py, `/etc/hosts`, `~/x/y.py` or `test_*`.", set()),
    ],
)
def test_the_names_in_a_claim(text, names):
    assert set(names_in(Claim(text))) == names


@pytest.mark.parametrize(
    ("path", "text", "is_used"),
    [
        ("a.py", 'def f():\n    """Was old_name."""\n', False),
        ("a.py", 'QUERY = """\nSELECT old_name\n"""\n', True),
        ("a.py", 'x = "#" + old_name\n', True),
        ("a.go", "/* old_name\n*/ x := 1 // old_name\n", False),
        ("a.ts", 'get("http://x", old_name)\n', True),
        ("a.sql", "-- old_name\n", False),
    ],
)
def test_a_comment_is_not_a_use(path, text, is_used):
    assert bool(source.used(path, text.encode(), {"old_name"})) == is_used


def test_two_clones_marks_merge_to_the_same():
    one, other = (Mark((Gone("a.py", commit * 10, "2026-03-12"),)) for commit in "12")
    assert merge_marks(UNMARKED, one, other) == merge_marks(UNMARKED, other, one) == other
    assert merge_marks(UNMARKED, one.dismissed(), other) == Mark(holds=("a.py",))


def test_the_benchmark_marks_what_was_removed_at_a_cost_that_follows_the_change():
    report = measure(claims=32, files=3, seed=0)
    assert (report.removed_marked, report.others_marked) == (1, 0)
    assert [cost.files_read for cost in report.costs if cost.check != "first"] == [0, 2, 1] * 2


def test_a_plain_undo_passes_over_what_the_background_hook_committed(memory, shop, tmp_path):
    say(memory, shop, SEEDING)
    remembered = memory.remember("I keep bees.").commit
    commit(shop, 12, {"scripts/seed.sh": None})
    hook(memory, "session-end", shop, transcript_path=str(write_log(tmp_path, "s2", shop, "Fix the total.")))
    hook(memory, "catch-up", shop)
    assert [entry.operation for entry in memory.log(limit=2)] == ["check-code", "import"]
    assert memory.undo().undone == remembered


def test_a_report_is_forgotten_with_the_last_claim_that_it_is_about(memory, shop):
    rounding, seeding = say(memory, shop, ROUNDING, SEEDING)
    commit(shop, 12, {"scripts/seed.sh": None, "shop/invoice.py": None})
    assert marked(memory) == {rounding, seeding}
    (report,) = memory.path.glob("sessions/*/*/code-*/transcript.md")
    memory.forget(seeding)
    assert "seed.sh" not in report.read_text() and "round_total" in report.read_text()
    assert len(memory.forget(session="s1", purge=True).sessions) == 2
    assert not marked(memory) and b"round_total" not in objects_of(memory.path)
