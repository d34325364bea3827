"""The lines that code writes from the record of work, in summaries and on a project's page."""

import pytest
from dream_script import file_every_observation, script
from prebuilt import prebuilt_memory
from staging import Staged
from support import imported, open_workspace, session
from work_logs import PROJECT, edit, write_work
from work_logs import run as ran

from brain.formats import layout
from brain.hooks.session_start import start_context
from brain.wiki import sessions
from brain.wiki.tree import Tree
from dream import landing, record
from dream.backlog import BacklogFilter
from dream.engine_names import OFFLINE
from dream.stage import Stage

ERROR = "ModuleNotFoundError: No module named shop_schema"


def work(memory, folder, numbers, *calls, **options):
    memory.import_paths(
        write_work(folder, f"s{n}", f"2026-02-{n:02}", f"Please mend fault number {n}", *calls, **options)
        for n in numbers
    )


def write_record(memory):
    """A Dream that writes the record and nothing else."""
    workspace = open_workspace(memory)
    with workspace.git() as git:
        with Tree.at_head(git) as tree:
            batch = [BacklogFilter().pending(tree, info) for info in sessions.waiting(tree)]
            stage = Stage.begin(tree, OFFLINE, batch)
            for waiting in batch:
                record.summarise(tree, tree.session(waiting.path), waiting.path)
            record.update_project_page(tree, PROJECT)
            stage.put(tree.change)
        result = landing.land(git, stage, workspace.progress, partial=False)
        stage.discard()
    assert memory.lint().ok
    return result


def page_of(memory):
    [file] = (file for file in memory.path.glob("knowledge/*/*.md") if PROJECT in file.read_text("utf-8"))
    return file


def lines(memory):
    return [claim.text for claim in memory.claims(page="shop")]


@prebuilt_memory
def shop(memory):
    calls = (
        edit("src/cart.py"),
        ran("ls -la"),
        ran("make lint 2>&1 | tail -5"),
        ran("make lint && make test"),
    )
    work(memory, memory.path.parent, (1, 2, 3, 4), *calls, branch="ada/cart")
    write_record(memory)


def test_a_summary_gives_the_request_the_work_and_the_reply(memory, tmp_path):
    commit = ran("git commit -am fix", "[main 1a2b3c4] Refresh the price")
    work(memory, tmp_path, [1], edit("src/cart.py"), ran("make test", "boom", status=2), commit)
    write_record(memory)
    text = (memory.path / layout.summary_of(memory.sessions()[0].path)).read_text("utf-8")
    wanted = (
        "“Please mend fault number 1”",
        "“It is done.”",
        "`src/cart.py`",
        "`make test` (exit code 2)",
        "`1a2b3c4`",
    )
    assert [part for part in wanted if part not in text] == []


def test_a_summary_and_the_start_text_give_a_branch_that_only_the_host_logged(shop):
    summary = (shop.path / layout.summary_of(shop.sessions()[0].path)).read_text("utf-8")
    assert summary.count("s4/transcript#t1|ada/cart]]") == 1
    assert "- 2026-02-04, branch ada/cart, sessions/" in start_context(shop.path, PROJECT)
    assert "It is done." in summary and "It is done." not in start_context(shop.path, PROJECT)
    shop.forget(text="ada/cart")
    assert not any("ada/cart" in file.read_text("utf-8") for file in shop.path.glob("*/**/*.md"))
    assert shop.lint().ok


def test_a_session_that_opens_with_a_plan_goes_by_it_and_a_reply_stops_at_a_table(memory):
    reply = "Done.\n\n## Results\n\nThe cart is mended:\n\n| Test | Result |\n|---|---|\n| cart | passed |"
    turns = (("agent", "Implement the plan: mend the cart"), "and now the tests", ("assistant", reply))
    imported(memory, session("s1", *turns, project=PROJECT))
    write_record(memory)
    assert sorted(claim.text.partition(": ")[2] for claim in memory.claims()) == [
        "“Done. ## Results The cart is mended:…”",
        "“and now the tests”",
    ]
    assert memory.sessions()[0].asked == "Implement the plan: mend the cart"


def test_the_page_folds_variants_and_leaves_out_what_every_project_runs(shop):
    assert sorted(lines(shop)) == [
        "Command often run in the shop project: make lint",
        "Command often run in the shop project: make test",
        "In the shop project, files in src/ were often changed",
    ]
    assert "s4/transcript#t1|ada/cart, last session 2026-02-04]]" in page_of(shop).read_text("utf-8")
    assert write_record(shop).commit is None


@pytest.mark.parametrize(("alias", "pages"), [("acme/shop", 1), ("basket", 2)])
def test_a_page_that_an_agent_wrote_for_the_project_gets_the_record(memory, tmp_path, alias, pages):
    work(memory, tmp_path, [1], ran("make test"))
    staged = Staged(memory)
    staged.write(
        "knowledge/projects/storefront.md",
        f"---\ntitle: Storefront\ntype: project\naliases: [{alias}]\n---\n\n"
        'The owner asked to mend a fault. [cite:s1#t1 "Please mend fault"]\n',
    ).commit(partial=True)
    work(memory, tmp_path, [2], ran("make test"))
    write_record(memory)
    files = list(memory.path.glob("knowledge/projects/*.md"))
    assert (len(files), sum("make test" in file.read_text("utf-8") for file in files)) == (pages, 1)


def test_a_command_with_no_usual_form_goes_by_its_first_words(memory, tmp_path):
    memory.import_paths(
        write_work(tmp_path, f"s{n}", f"2026-02-{n:02}", f"Fix test {n}", ran(f"go test ./cart -run Case{n}"))
        for n in range(1, 6)
    )
    write_record(memory)
    [line] = lines(memory)
    assert "project: go test …, such as go test ./cart -run Case" in line


@pytest.mark.parametrize(("again", "mended"), [("make test", True), ("make test | tail", False)])
def test_an_error_that_comes_back_is_given_with_what_ran_before_it_stopped(memory, tmp_path, again, mended):
    work(memory, tmp_path, (1, 2), ran("make test", ERROR, status=1), ran("make generate"), ran(again))
    write_record(memory)
    [line] = (line for line in lines(memory) if ERROR in line)
    assert line.endswith("passed after make generate was run") == mended


def test_lines_are_replaced_without_history_and_a_persons_edits_stand(shop, tmp_path):
    page = page_of(shop)
    kept = [line for line in page.read_text("utf-8").splitlines(True) if "files in `src/`" not in line]
    page.write_text(
        "".join(kept).replace("Command often run in the shop project: `make test`", "Always `make test`"),
        "utf-8",
    )
    work(
        shop,
        tmp_path,
        range(5, 25),
        edit("src/cart.py"),
        *[ran("just check")] * 9,
        ran("just docs"),
        branch="ada/cart",
    )
    write_record(shop)
    text = page.read_text("utf-8")
    assert ("`just check`" in text, "Always `make test`" in text) == (True, True)
    assert [
        part for part in ("`make lint`", "History", "closed=", "`src/`", "2026-02-04]]") if part in text
    ] == []


@pytest.mark.parametrize("remove", ["forget", "retract"])
def test_the_page_does_without_a_session_that_is_taken_back(shop, remove):
    getattr(shop, remove)(session="s4")
    assert shop.lint().ok
    assert "last session 2026-02-04" not in page_of(shop).read_text("utf-8")
    assert remove == "retract" or "s4" not in page_of(shop).read_text("utf-8")
    write_record(shop)
    assert "ada/cart, last session 2026-02-03" in page_of(shop).read_text("utf-8")


def test_a_retraction_leaves_a_persons_link_and_can_be_undone(shop):
    page, own = page_of(shop), "- [[sessions/2026/02/s4/transcript|the long night]]\n"
    page.write_text(f"{page.read_text('utf-8')}\n## Mine\n{own}", "utf-8")
    shop.retract(session="s4")
    text = page.read_text("utf-8")
    assert (own in text, "last session 2026-02-04" in text) == (True, False)
    shop.undo()
    assert "last session 2026-02-04" in page.read_text("utf-8")


def test_a_retracted_line_takes_its_turn_out_of_the_record(shop):
    [claim] = (claim for claim in shop.claims() if claim.text.startswith("Asked, 2026-02-04"))
    shop.retract(claim.id)
    assert shop.sessions(on="2026-02-04")[0].asked is None
    assert "asked:" not in shop.context("2026-02-04").text


def test_a_models_dream_starts_from_the_record_and_gets_the_sections(memory, tmp_path, run):
    work(memory, tmp_path, (1, 2, 3), edit("src/cart.py"), ran("make test"), branch="ada/cart")
    assert 'branch "ada/cart"' in memory.digest("s1")
    result = run(memory, script(file_every_observation))
    assert (result.sessions, result.left_out, memory.lint().ok) == (3, (), True)
    assert "Command often run in the shop project: `make test`" in page_of(memory).read_text("utf-8")
    assert not any("often run" in request.text for request in run.requests)


def test_an_author_cannot_pass_its_words_off_as_the_record(shop):
    page = page_of(shop)
    path = page.relative_to(shop.path).as_posix()
    reworded = page.read_bytes().replace(
        b"Command often run in the shop project: `make test`", b"Run `make test`"
    )
    workspace = open_workspace(shop)
    with workspace.git() as git, Tree.at_head(git) as tree:
        stage = Stage.begin(tree, "command", [], needs_review=True)
        stage.put({path: reworded})
        assert [case.claim for case in landing.review_cases(git, stage, workspace.progress)] == [
            "Run make test"
        ]
