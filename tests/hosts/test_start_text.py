import json
from dataclasses import replace

import pytest
from host_logs import write_log
from prebuilt import prebuilt_memory
from support import edit, git, imported, session

from brain.cli.hook_runner import _Hook
from brain.errors import BrainError, UsageError
from brain.gate.edits import WritePolicy
from brain.hooks.capture import HookInput, capture
from brain.hooks.session_start import BRIEF_TOKENS, START_TOKENS, start_context
from brain.ops.context.tokens import tokens_in
from brain.store import ledger
from brain.store.git import Git
from brain.store.history import Message
from brain.store.ledger import Ledger
from brain.text.own_output import claim_ids, without_marked
from brain.wiki import claims
from brain.write.writer import open_writer

SHOP = "/work/shop"
PAGE = "knowledge/projects/shop.md"
OFTEN, OLD, NEW, TWIN, CHECK, FACT, SCOPED, SAME_DAY = (letter * 10 for letter in "abcdefgh")
SAID = {
    "s1": ("2025-06-02", "Keep commits small.", "Indent with tabs."),
    "s2": ("2026-02-23", "Keep commits small."),
    "s3": ("2026-03-02", "Keep commits small.", "Name tests after behaviour.", "Check with make verify."),
    "s4": ("2026-03-02", "Prices are whole cents.", "They must stay reversible.", "Sort the imports."),
}


def cites(*turns):
    return "".join(
        f"[cite:{number}]: ../../sessions/{SAID[name][0][:7].replace('-', '/')}/{name}/transcript.md"
        f'#t{turn} "{SAID[name][turn]}"\n'
        for number, (name, turn) in enumerate(turns, 1)
    )


@prebuilt_memory
def shop(memory):
    imported(
        memory,
        *(
            session(name, *said, started=f"{day}T09:00:00Z", project=SHOP)
            for name, (day, *said) in SAID.items()
        ),
    )
    pages = {
        PAGE: f"---\ntitle: shop\ntype: project\nproject: {SHOP}\n---\n\n"
        f"- Indent with tabs. [cite:4] <!-- c:{OLD} kind=preference -->\n"
        f"- Check with `make verify`; see [[migrations]]. [cite:5] <!-- c:{CHECK} kind=procedure -->\n"
        f"- Prices are whole cents. [cite:6] <!-- c:{FACT} -->\n"
        f"- Keep commits small. [cite:1] [cite:2] [cite:3] <!-- c:{OFTEN} kind=preference -->\n\n"
        + cites(("s1", 1), ("s2", 1), ("s3", 1), ("s1", 2), ("s3", 3), ("s4", 1)),
        "knowledge/concepts/migrations.md": "---\ntitle: Migrations\ntype: concept\n---\n\n"
        f"- Name tests after behaviour. [cite:1] <!-- c:{NEW} kind=preference -->\n"
        f"- Keep the commits small. [cite:2] <!-- c:{TWIN} kind=preference -->\n"
        f"- They must stay reversible. [cite:3] <!-- c:{SCOPED} kind=instruction -->\n"
        f"- Sort the imports. [cite:4] <!-- c:{SAME_DAY} kind=preference -->\n\n"
        + cites(("s3", 2), ("s3", 1), ("s4", 2), ("s4", 3)),
    }
    for path, text in pages.items():
        (memory.path / path).parent.mkdir(exist_ok=True, parents=True)
        (memory.path / path).write_text(text, encoding="utf-8")
    memory.alias("shop", "store")


def section(memory, heading, folder=SHOP):
    return start_context(memory.path, str(folder)).partition(f"\n{heading}:\n")[2].partition("\n\n")[0]


def append(memory, text):
    with (memory.path / PAGE).open("a", encoding="utf-8") as file:
        file.write(text)


def test_instructions_of_every_page_rank_by_how_often_and_how_lately_and_stand_alone(shop):
    rules = section(shop, "Standing instructions and preferences")
    assert claim_ids(rules) == [OFTEN, SCOPED, NEW, SAME_DAY, OLD]
    assert f"- Migrations: They must stay reversible. c:{SCOPED}\n" in rules
    assert section(shop, "How to check work here") == f"- Check with `make verify`. c:{CHECK}"
    assert "- knowledge/concepts/migrations.md" in section(shop, "Pages")
    assert not claim_ids(start_context(shop.path, "/work/blog"))


def test_being_opened_settles_a_tie_but_does_not_outweigh_repetition(shop):
    for number in range(20):
        Ledger(shop.path, f"c{number}").record_push([SAME_DAY])
        ledger.record_opened(shop.path, [SAME_DAY])
    assert claim_ids(section(shop, "Standing instructions and preferences")) == [
        OFTEN,
        SCOPED,
        SAME_DAY,
        NEW,
        OLD,
    ]


def test_a_pin_puts_a_claim_first_in_its_own_project_until_it_is_undone(shop, cli):
    assert cli("--memory", shop.path, "pin", f"c:{FACT}", OLD, "--json").json["claims"] == [FACT, OLD]
    assert claim_ids(start_context(shop.path, SHOP))[:3] == [FACT, OLD, OFTEN]
    assert not claim_ids(start_context(shop.path, "/work/blog"))
    assert {claim.id for claim in shop.claims() if claim.pinned} == {FACT, OLD}
    assert shop.pin(FACT).commit is None
    unpinned = shop.pin(OLD, undo=True).commit
    assert claim_ids(section(shop, "Pinned by the owner")) == [FACT]
    for attempt in (lambda agent: agent.pin(NEW), lambda agent: agent.undo(unpinned)):
        with pytest.raises(BrainError, match="the owner's to run"):
            attempt(shop.within(SHOP))
    shop.undo()
    assert claim_ids(section(shop, "Pinned by the owner")) == [FACT, OLD]
    shop.retract(FACT)
    assert FACT not in start_context(shop.path, SHOP)
    with pytest.raises(UsageError, match="is closed"):
        shop.pin(NEW, FACT)
    assert claim_ids(section(shop, "Pinned by the owner")) == [OLD]


def test_a_model_can_neither_add_nor_remove_a_pin(shop):
    shop.pin(OLD)
    with Git(shop.path) as repository, open_writer(repository) as writer:
        for claim_id in (OLD, NEW):
            claims.update(
                writer.tree, replace(claims.get(writer.tree, claim_id).claim, pinned=claim_id == NEW)
            )
        writer.land(WritePolicy("dream", lambda path: True, unattended=True, by_model=True), Message("Dream"))
    assert [claim.id for claim in shop.claims() if claim.pinned] == [OLD]


def test_hand_written_sections_are_included_whole_whatever_they_are_called(shop, home):
    append(
        shop,
        "\n## Gotchas\n\n- The cache lies.\n- Never:\n  - edit <name>.lock\n  - use `-f`\n\n<!-- aside -->\n"
        "\n## À éviter\n\n### On main\n\nReset with:\n\n```sh\nmake clean\nmake all\n```\n\n"
        "1. Stop it.\n2. Use ~~npm~~ pnpm.\n",
    )
    (shop.path / "knowledge/entities").mkdir(exist_ok=True)
    (shop.path / "knowledge/entities/owner.md").write_text(
        "---\ntitle: Owner\ntype: entity\n---\n\n## Health\n\nI have asthma.\n", encoding="utf-8"
    )
    assert section(shop, "Written by the owner").splitlines() == [
        "- Gotchas: The cache lies.",
        *("- Gotchas: Never:", "    - edit <name>.lock", "    - use `-f`"),
        *("- À éviter: On main: Reset with:", "  ```sh", "  make clean", "  make all", "  ```"),
        *("- À éviter: On main: 1. Stop it.", "  2. Use ~~npm~~ pnpm."),
    ]
    shop.alias("shop", "till")
    assert section(shop, "Written by the owner", home) == "- Health: I have asthma."


def test_a_page_that_was_just_written_by_hand_shows_at_once(shop):
    assert "Force pushes" not in start_context(shop.path, SHOP)
    (shop.path / "knowledge/entities").mkdir(exist_ok=True)
    (shop.path / "knowledge/entities/owner.md").write_text(
        "---\ntitle: Owner\ntype: entity\n---\n\n## Conventions\n\n- Force pushes are banned.\n",
        encoding="utf-8",
    )
    assert "Force pushes are banned." in start_context(shop.path, SHOP)


def test_subsections_of_the_owners_conventions_reach_projects_but_personal_text_does_not(shop):
    (shop.path / "knowledge/entities").mkdir(exist_ok=True)
    (shop.path / "knowledge/entities/owner.md").write_text(
        "---\ntitle: Owner\ntype: entity\n---\n\n## Conventions\n\n### Gotchas\n\n- My sed is BSD's.\n\n"
        "### À éviter\n\n- Force pushes.\n\n## Health\n\nNever mention asthma.\n\n### Gotchas\n\nPollen.\n",
        encoding="utf-8",
    )
    shop.alias("shop", "till")
    assert section(shop, "Written by the owner").splitlines() == [
        "- Conventions: Gotchas: My sed is BSD's.",
        "- Conventions: À éviter: Force pushes.",
    ]


def test_a_line_is_whole_or_left_out_and_no_section_crowds_out_the_others(shop):
    rules = [f"Rule {number}: deploy {'on any day, ' * 35}but never on Fridays." for number in range(30)]
    append(shop, "\n## Deploys\n\n" + "".join(f"- {rule}\n" for rule in ("Too long. " * 600, *rules)))
    for brief, budget in ((False, START_TOKENS), (True, BRIEF_TOKENS)):
        text = start_context(shop.path, SHOP, brief=brief)
        assert tokens_in(text) <= budget and not without_marked(text)
        assert 0 < text.count("Rule ") == text.count("but never on Fridays.\n")
        assert "Too long" not in text and f"- More in {PAGE}" in text
        assert {OFTEN, CHECK} <= set(claim_ids(text))
        assert ("Pages:" in text) == ("Last conversations:" in text) == (not brief)


def test_the_checked_out_branch_comes_before_newer_work_elsewhere(memory, tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "shop")
    git(folder := tmp_path / "shop", "commit", "-q", "--allow-empty", "-m", "Start")
    git(folder, "worktree", "add", "-q", "-b", "cart", worktree := tmp_path / "cart")
    long = f"Empty the basket table. Then drop {'this, ' * 60}unless it has rows."
    logs = []
    for number, (branch, prompt) in enumerate([("cart", long), *[("main", "Fix the footer.")] * 4], 1):
        logs.append(log := write_log(tmp_path, f"s{number}", folder, prompt, day=f"2026-03-0{number}"))
        log.write_text(json.dumps(json.loads(log.read_text()) | {"gitBranch": branch}) + "\n")
    memory.import_paths(logs[:-1])
    capture(memory.path, HookInput(transcript=str(logs[-1]), folder=str(folder)))
    assert section(memory, "Last conversations", worktree).splitlines()[:3] == [
        "- 2026-03-01, this branch cart, sessions/2026/03/s1/transcript.md (not yet dreamt)",
        "  The user began: “Empty the basket table. …”",
        "- 2026-03-05, branch main, not yet imported",
    ]
    assert section(memory, "Last conversations", folder).startswith("- 2026-03-05, this branch main")


def test_it_is_given_once_again_after_compaction_and_in_brief_to_each_subagent(shop, capsys):
    def run(event="session-start", session="one", folder=SHOP, **fields):
        hook = _Hook(event)
        hook._session_start(shop.path, HookInput(session=session, folder=folder, **fields))
        hook.send_reply()
        return capsys.readouterr().out

    assert OFTEN in run("subagent-start")
    assert not Ledger(shop.path, "one").shown()
    text = run(source="startup")
    assert Ledger(shop.path, "one").shown() == set(claim_ids(text)) >= {OFTEN, FACT}
    assert run(source="resume") == run(session="copy", source="fork") == ""
    assert run(source="compact") == run(source="clear") == run(session="unseen", source="resume") == text
    brief = run("subagent-start", agent="a1")
    assert OFTEN in brief and FACT not in brief
    assert (run("subagent-start", agent="a1"), run("subagent-start", agent="a2")) == ("", brief)
    assert run("subagent-start", folder="/work/blog", agent="a3") == ""
    edit(shop.path / PAGE, "Keep commits small. [", "Keep commits tiny. [")
    assert "commits tiny" in run(source="compact")
