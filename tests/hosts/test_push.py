"""The hooks that add claims to a prompt or a tool call, and their ledger. All the data is invented."""

import json
import re
import time
from unittest import mock

import pytest
from host_logs import write_log
from in_process import brain
from mcp_calls import call_tool
from prebuilt import prebuilt_memory
from staging import Staged
from support import edit, imported, session

from brain.cli import hook_runner
from brain.hooks.prompt_scores import chances
from brain.hooks.push import PROMPT_TOKENS
from brain.ops.context.tokens import tokens_in
from brain.store import ledger
from brain.store.catalog_reader import open_catalog
from brain.store.cues import terms
from brain.store.ledger import Ledger

SHOP, PAGE = "/work/shop", "knowledge/concepts/shipping.md"
SAID = {
    "Pull requests are opened as drafts.": ["up for review", "gh pr create"],
    "Applied migrations are never rewritten.": ["db/migrations", "*.sql"],
    "The invoice exporter rounds each line in `invoice.py` to whole cents.": [],
    "Running `make seed` wipes the local database.": [],
    "Calling `time.localtime()` broke the nightly report.": [],
    **{
        f"The {thing} courier wants parcel labels printed {'very ' * 40}large.": ["parcel labels"]
        for thing in ("red", "blue", "green", "pink", "grey", "black", "white", "brown")
    },
}
INVOICE = "How does the invoice exporter round cents?"
COURIER = "Which courier wants large printed parcel labels?"
TRACKING = "Tracking numbers are now fetched from the warehouse API in batches."


def dream(memory, command, *items):
    return brain("--memory", memory.path, "dream", command, input="\n".join(map(json.dumps, items)))


def claim(text, applies):
    evidence = [{"session": "s1", "quote": text}]
    return {
        "page": "Shipping",
        "section": "Traps",
        "kind": "lesson",
        "text": text,
        "evidence": evidence,
        "applies": applies,
    }


@prebuilt_memory
def shop(memory):
    imported(memory, session("s1", *SAID, project=SHOP))
    dream(memory, "begin")
    dream(memory, "summarise", {"session": "s1", "title": "Traps"})
    dream(memory, "add", *(claim(*item) for item in SAID.items()))
    assert dream(memory, "commit").returncode == 0
    memory.status()


def hook(memory, event, **fields):
    data = json.dumps({"session_id": "now", "cwd": SHOP} | fields).encode()
    with mock.patch.multiple(hook_runner, _read_stdin=lambda: data, _PUSH_SECONDS=600, _REBUILD_SECONDS=600):
        done = brain("--memory", memory.path, "hook", event)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def prompt(memory, text, **fields):
    return hook(memory, "user-prompt", prompt=text, **fields)


def id_of(memory, words):
    return next(claim.id for claim in memory.claims() if words in claim.text)


def test_a_prompt_gets_the_claim_that_bears_on_it_and_most_get_nothing(shop):
    (line,) = (line for line in prompt(shop, INVOICE).splitlines() if line.startswith("- "))
    assert line.startswith("- Shipping: The invoice exporter") and line.endswith(f"c:{id_of(shop, 'cents')}")
    assert "drafts" in prompt(shop, "ok, get this up for review")
    for text in ("yes, do it", "", "open the local file", "write a haiku about a nightly walk by the sea"):
        assert prompt(shop, text, session_id=text) == ""
    assert prompt(shop, None) == prompt(shop, {"text": 1}) == prompt(shop, "\ud800\0" * 9000) == ""


def test_a_prompt_that_shares_only_a_few_words_with_a_claim_gets_nothing(shop):
    assert not prompt(shop, "can you tidy the exporter and the nightly job?")


def test_a_memory_of_one_claim_pushes_it_for_its_subject_but_not_for_one_shared_word(memory):
    memory.within(SHOP).remember("The payment webhook must answer within five seconds.")
    assert not prompt(memory, "the payment page has a typo in its title")
    assert "five seconds" in prompt(memory, "Add a retry to the payment webhook handler")


def test_a_prompt_gets_no_more_than_the_budget(shop):
    text = prompt(shop, COURIER)
    assert 3 < text.count(" c:") < 8 and tokens_in(text) <= PROMPT_TOKENS


def test_a_line_is_shown_once_until_compaction_and_again_to_a_subagent(shop, tmp_path):
    assert prompt(shop, INVOICE) and not prompt(shop, INVOICE)
    assert not hook(shop, "pre-tool", tool_name="Edit", tool_input={"file_path": "invoice.py"})
    assert prompt(shop, INVOICE, session_id="other") and prompt(shop, INVOICE, agent_id="helper")
    hook(shop, "pre-compact", transcript_path=str(tmp_path / "log.jsonl"))
    assert prompt(shop, INVOICE)


def test_a_line_of_the_start_text_is_not_repeated(shop):
    shop.within(SHOP).remember("Always deploy the storefront through the canary cluster.")
    question = "Deploy the storefront to the canary cluster"
    assert "canary" in hook(shop, "session-start", source="startup")
    assert not prompt(shop, question) and "canary" in prompt(shop, question, session_id="other")


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Bash", {"command": "git push && gh pr create --fill"}, "drafts"),
        ("shell", {"command": ["bash", "-lc", "make -j2 seed"]}, "wipes"),
        ("Edit", {"file_path": f"{SHOP}/db/migrations/old/1.py"}, "rewritten"),
        ("write_file", {"file_path": "C:\\shop\\schema.sql"}, "rewritten"),
        ("apply_patch", {"command": "*** Begin Patch\n*** Update File: src/invoice.py\n+x"}, "cents"),
        ("edit", {"filePath": "a.py", "oldString": "now()", "newString": "time.localtime()"}, "nightly"),
        ("Edit", {"file_path": "a.py", "old_string": "time.localtime()", "new_string": "now()"}, None),
        ("Bash", {"command": "echo 'make seed'; make test; gh pr view"}, None),
        ("Read", {"file_path": "invoice.py"}, None),
        ("Edit", {"file_path": "old_invoice.py"}, None),
        ("Edit", {"file_path": 3, "edits": [1]}, None),
        ("Bash", "make seed", None),
    ],
)
def test_a_tool_call_gets_what_is_recorded_for_it(shop, tool, arguments, expected):
    text = hook(shop, "pre-tool", tool_name=tool, tool_input=arguments)
    assert (expected in text and text.count(" c:") == 1) if expected else text == ""


def test_nothing_is_pushed_in_another_project_or_outside_any(shop, home):
    for folder in ("/work/blog", str(home)):
        assert not prompt(shop, INVOICE, cwd=folder)
        assert not hook(shop, "pre-tool", cwd=folder, tool_name="Bash", tool_input={"command": "make seed"})


def test_a_retracted_or_edited_claim_is_not_pushed(shop):
    shop.retract(id_of(shop, "drafts"))
    assert not prompt(shop, "get this up for review")
    edit(shop.path / PAGE, "whole cents. [", "whole euros. [")
    assert "cents" not in prompt(shop, INVOICE)


def add_outcome(memory, *, also_on_page):
    imported(memory, session("s2", f"{TRACKING} Quota errors from zanzibar have stopped.", project=SHOP))
    evidence = [{"session": "s2", "quote": TRACKING}]
    dream(memory, "begin")
    outcome = {"text": TRACKING, "quote": TRACKING}
    dream(memory, "summarise", {"session": "s2", "title": "Batched `make track`", "claims": [outcome]})
    if also_on_page:
        dream(memory, "add", claim(TRACKING.replace(" now", ""), []) | {"evidence": evidence})
    assert dream(memory, "commit").returncode == 0


def test_an_outcome_in_a_summary_is_pushed_with_its_date_and_only_in_its_project(shop):
    add_outcome(shop, also_on_page=False)
    question = "Are tracking numbers fetched in batches?"
    assert re.search(rf"- Past session of [\d-]{{10}}, “Batched.*”: {TRACKING}", prompt(shop, question))
    assert not prompt(shop, question, cwd="/work/blog", session_id="other")


def test_an_outcome_is_not_pushed_if_a_page_has_taken_it_up_even_after_a_retraction(shop):
    add_outcome(shop, also_on_page=True)
    question = "Are tracking numbers fetched in batches?"
    text = prompt(shop, question)
    assert "- Shipping: Tracking numbers" in text and "Past session" not in text
    shop.retract(id_of(shop, "are fetched"))
    assert not prompt(shop, question, session_id="other")


def test_the_words_of_a_cited_turn_raise_a_claim_until_they_are_forgotten(shop):
    def chance():
        shop.status()
        with open_catalog(shop.path) as catalog:
            return chances(catalog, terms("warehouse quota errors, labels, zanzibar"), set())[claim_id]

    add_outcome(shop, also_on_page=False)
    claim_id = id_of(shop, "Tracking")
    before = chance()
    shop.forget(text="Quota errors from zanzibar")
    assert chance() < before
    assert not [file for file in shop.path.rglob("*") if file.is_file() and b"zanzibar" in file.read_bytes()]


def test_the_cited_turns_are_the_same_after_changes_as_after_a_rebuild(shop):
    def rows():
        shop.status()
        with open_catalog(shop.path) as catalog:
            return sorted(catalog.rows("SELECT * FROM cited_turns"))

    add_outcome(shop, also_on_page=True)
    before = rows()
    shop.retract(id_of(shop, "drafts"))
    after = rows()
    assert any("draft" in row[2] for row in {*before} - {*after})
    for file in (shop.path / ".brain").glob("catalog-*"):
        file.unlink()
    assert rows() == after


def test_pushed_lines_are_not_learnt_again(shop, tmp_path):
    log = write_log(tmp_path, "later", SHOP, f"Have a look.\n{prompt(shop, INVOICE)}")
    shop.import_paths([log])
    (transcript,) = shop.path.glob("sessions/*/*/later/transcript.md")
    assert "Have a look" in transcript.read_text() and "invoice" not in transcript.read_text()


def test_what_is_pushed_and_then_opened_is_counted_and_ranks_higher(shop):
    shop.why(id_of(shop, "cents"))
    openings = (
        lambda: shop.why(id_of(shop, "cents")),
        lambda: shop.search("invoice exporter"),
        lambda: call_tool(shop, "read", {"path": PAGE}),
        lambda: hook(shop, "pre-tool", tool_name="Bash", tool_input={"command": f"cat {shop.path / PAGE}"}),
    )
    for number, opening in enumerate(openings, 1):
        prompt(shop, INVOICE, session_id=str(number))
        opening(), opening()
        assert (shop.status().pushed, shop.status().opened) == (number, number)
    assert "4 claims pushed by the hooks, 4 then opened" in brain("--memory", shop.path, "status").stdout
    last = prompt(shop, COURIER).rpartition(" c:")[2][:10]
    shop.why(last)
    assert last in prompt(shop, COURIER, session_id="next").splitlines()[2]


def test_the_ledger_holds_no_text_is_pruned_and_survives_damage(shop):
    prompt(shop, INVOICE, session_id="conversation-one")
    (file,) = (shop.path / ".brain").glob("ledger*")
    assert b"invoice" not in file.read_bytes() and b"conversation-one" not in file.read_bytes()
    with mock.patch.object(ledger.time, "time", return_value=time.time() + 100 * 86_400):
        Ledger(shop.path, "new").record_start([])
    assert not Ledger(shop.path, "conversation-one").shown() and not ledger.counts(shop.path)
    file.write_bytes(b"damaged" * 500)
    assert prompt(shop, INVOICE) and not prompt(shop, INVOICE)


def test_applies_is_checked_and_forgotten_like_the_rest_of_a_claim(shop):
    shop.promote(id_of(shop, "wipes"))
    imported(shop, session("s2", "Hello again.", project=SHOP))
    dream(shop, "begin")
    dream(shop, "summarise", {"session": "s2", "title": "A greeting"})

    def revise(words, *applies):
        return dream(shop, "reword", {"id": id_of(shop, words), "applies": applies}).stdout

    assert "secret" in revise("cents", "ghp_" + "a1B2c3D4e5F6" * 3)
    assert "400 characters" in revise("cents", "x" * 500)
    assert "Other projects" in revise("wipes", "db/seeds")
    assert "Revised" in revise("cents", "zanzibar billing -->")
    assert dream(shop, "commit").returncode == 0
    assert "cents" in prompt(shop, "look at zanzibar billing")
    shop.forget(text="zanzibar")
    assert not prompt(shop, "look at zanzibar billing", session_id="other")
    assert not [file for file in shop.path.rglob("*") if file.is_file() and b"zanzibar" in file.read_bytes()]


def test_a_dream_that_edits_files_cannot_add_applies_to_a_shared_claim(shop):
    claim_id = id_of(shop, "wipes")
    shop.promote(claim_id)
    imported(shop, session("s2", "Hello again.", project=SHOP))
    staged = Staged(shop)
    path = next(path for claim in shop.claims() if claim.id == claim_id for path in claim.files)
    text = (shop.path / path).read_text(encoding="utf-8")
    staged.write(path, text.replace(f"c:{claim_id}", f'c:{claim_id} note_to_self="acme merger"'))
    assert "crosses-projects" in staged.codes()
    staged.write(
        path, re.sub(rf'(c:{claim_id}.*?)(?: applies=(?:"[^"]*"|\S+))?( -->)', r"\1 applies=merger\2", text)
    )
    assert "crosses-projects" in staged.codes()
    assert "crosses-projects" not in staged.write(path, text).codes()
