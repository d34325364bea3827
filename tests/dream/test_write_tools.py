"""The commands with which an agent writes to the stage. All the data is invented."""

import json
import re

import pytest
from in_process import brain, copy_of
from staging import Staged
from support import edit, git, imported, session
from work_logs import run, write_work

from brain import Memory

PAGE = "knowledge/projects/shop.md"
OLD, NEW = "9f04c2aa-0000-4000-8000-000000000001", "3a7821bb-0000-4000-8000-000000000002"
REDIS = {"session": "9f04c2", "quote": "we use Redis for the cache"}
VALKEY = {"session": "3a7821", "quote": "move the cache to Valkey for its licence"}
SUCCESSOR = {"text": "The shop moves its cache to Valkey for its licence.", "evidence": [VALKEY]}


def dream(memory, command, *items, status=0):
    lines = "\n".join(json.dumps(item) for item in items)
    done = brain("--memory", memory.path, "dream", *command.split(), input=lines)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def claim(text, quote, *facts, **more):
    evidence = [{"session": "9f04c2", "quote": quote}]
    return {"page": "Shop", "section": "Design", "text": text, "evidence": evidence, "facts": facts, **more}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("original") / "memory", owner="Ada") as memory:
        # As a memory that was made before there were rules for projects.
        git(memory.path, "rm", "-q", "knowledge/rules/projects.dl")
        git(memory.path, "commit", "-q", "--amend", "--no-edit")
        said = ("we use Redis for the cache", "the limiter needs Redis", "the quota needs the limiter")
        imported(memory, session(OLD, *said, project="acme/shop", started="2026-01-05T10:00:00Z"))
        dream(memory, "begin")
        dream(memory, "summarise", {"session": "9f04c2", "title": "The cache"})
        dream(memory, "page", {"title": "Shop", "type": "project"})
        dream(
            memory,
            "add",
            claim("The shop uses Redis for the cache.", said[0], "chosen(cache, redis)"),
            claim("The quota needs the limiter.", said[2], "depends_on(quota, limiter)"),
            claim("The limiter needs Redis.", said[1], "depends_on(limiter, redis)"),
        )
        dream(memory, "commit")
        imported(memory, session(NEW, f"Let's {VALKEY['quote']}.", project="acme/shop"))
        return memory.path


@pytest.fixture
def shop(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        dream(copy, "begin")
        yield copy


def id_of(memory, words):
    return next(claim.id for claim in memory.claims(all=True) if words in claim.text)


def history(memory):
    return (memory.path / PAGE).read_text().partition("## History")[2].partition("\n[cite:")[0]


def test_the_project_comes_from_the_session(shop):
    assert {claim.project for claim in shop.claims()} == {"acme/shop"}
    assert 'project: "acme/shop"' in (shop.path / PAGE).read_text().replace(
        "project: acme/shop", 'project: "acme/shop"'
    )
    assert len(shop.query('chosen("acme/shop", cache, redis)')) == 1
    assert (
        f"{id_of(shop, 'uses Redis')} The shop uses Redis for the cache. (2026-01-05, chosen(cache, redis))"
        in dream(shop, "read Shop")
    )


def test_a_reversal_closes_what_rested_on_the_choice(shop):
    dream(shop, "add", {**SUCCESSOR, "page": "Shop", "facts": ["chosen(cache, valkey)"]})
    dream(shop, "commit")
    assert [claim.text for claim in shop.claims()] == [SUCCESSOR["text"]]
    assert all(words in history(shop) for words in ("uses Redis", "The limiter", "The quota"))
    assert "## Design" not in (shop.path / PAGE).read_text()
    shop.retract(id_of(shop, "Valkey"))
    assert len(shop.claims()) == 3
    assert "Redis" not in history(shop)


@pytest.mark.parametrize("reason", ["ended", "retracted"])
def test_closing_takes_a_reason_a_citation_and_a_successor(shop, reason):
    old = id_of(shop, "uses Redis")
    assert "what holds now" in dream(shop, "close", {"id": old, "reason": reason}, status=1)
    dream(shop, "close", {"id": old, "reason": reason, **SUCCESSOR})
    dream(shop, "commit")
    line = next(line for line in history(shop).splitlines() if old in line)
    assert re.search(rf"~~ {reason.capitalize()} 2026-03-02: {SUCCESSOR['text']}( \[cite:\d\]){{2}} <", line)
    assert f"by={id_of(shop, 'Valkey')}" in line
    assert shop.lint().ok
    # Only the owner's retraction blocks a quote, and it reopens what the retracted claim had closed.
    assert OLD not in (shop.path / "deletions.md").read_text()
    shop.retract(id_of(shop, "Valkey"))
    (back,) = [claim for claim in shop.claims() if claim.id == old]
    assert [citation.quote for citation in back.citations] == [REDIS["quote"]]
    shop.retract(old)
    assert OLD in (shop.path / "deletions.md").read_text()


@pytest.mark.parametrize("purge", [False, True])
def test_a_forgotten_successor_leaves_no_words_in_the_reason(shop, purge):
    dream(shop, "close", {"id": id_of(shop, "uses Redis"), **SUCCESSOR})
    dream(shop, "commit")
    shop.forget(session=NEW, purge=purge)
    assert "Valkey" not in (git(shop.path, "log", "-p") if purge else (shop.path / PAGE).read_text())


def test_in_a_file_a_shared_citation_names_the_successor(shop):
    staged, cited = Staged(shop), f'[cite:3a7821#t1 "{VALKEY["quote"]}"]'
    edit(staged.folder / PAGE, "cache, redis)", "cache, redis) closed=ended")
    assert "unexplained-closing" in staged.codes()
    edit(staged.folder / PAGE, "the cache. [cite:1]", f"the cache. [cite:1] {cited}")
    edit(staged.folder / PAGE, "## Design\n", f"## Design\n- {SUCCESSOR['text']} {cited}\n")
    staged.commit()
    assert f"Ended 2026-03-02: {SUCCESSOR['text']}" in history(shop)


def test_an_older_state_is_filed_as_history(shop):
    earlier = claim("The cache was Redis.", REDIS["quote"], replaced_by="now")
    dream(shop, "add", {**SUCCESSOR, "page": "Shop", "label": "now"}, earlier)
    dream(shop, "commit")
    assert "~~The cache was Redis.~~ Ended 2026-03-02" in history(shop)


def test_many_items_at_once_and_a_refusal_costs_the_others_nothing(shop):
    old = id_of(shop, "uses Redis")
    invented = {**SUCCESSOR, "page": "Shop", "evidence": [{**VALKEY, "quote": "drop the cache"}]}
    output = dream(
        shop,
        "add",
        invented,
        {**SUCCESSOR, "page": "Caching"},
        {"page": "Shop", "text": "See [[caching]]."},
        status=1,
    )
    assert [("REFUSED" in line) for line in output.splitlines()] == [True, False, False]
    dream(shop, "cite", {"id": old, "evidence": [{"session": "9f04c2", "quote": "needs Redis"}]})
    dream(shop, "reword", {"id": old, "text": "The shop's cache uses Redis."})
    dream(shop, "commit")
    (revised,) = [claim for claim in shop.claims() if claim.id == old]
    assert (revised.text, len(revised.citations)) == ("The shop's cache uses Redis.", 2)
    assert "See [[caching]]." in (shop.path / PAGE).read_text()
    assert shop.lint().ok


@pytest.mark.parametrize("passes", [True, False])
def test_a_verdict_settles_what_only_a_heuristic_doubts(shop, passes):
    doubted = {**SUCCESSOR, "text": "Ada was not content with the old legal terms.", "page": "Shop"}
    assert "DOUBTED" in dream(shop, "add", doubted)
    dream(shop, "commit", status=1)
    (case,) = json.loads(dream(shop, "review --json"))["claims"]
    dream(shop, "review --verdicts -", [{"id": case["id"], "supported": passes, "consistent": True}])
    dream(shop, "commit --partial")
    assert (doubted["text"] in [claim.text for claim in shop.claims()]) is passes
    assert shop.lint().ok


def test_no_verdict_settles_a_wrong_number(shop):
    text = f'- The shop moves 3 caches to Valkey. [cite:3a7821#t1 "{VALKEY["quote"]}"]\n'
    edit(Staged(shop).folder / PAGE, "## Design\n", f"## Design\n{text}")
    assert json.loads(dream(shop, "review --json"))["claims"] == []
    dream(shop, "commit", status=1)


@pytest.mark.parametrize(
    ("given", "words"), [("", "one JSON object"), ('{"text": "a"}\n{oops', "line 2"), ('{"txt": 1}', "txt")]
)
def test_input_that_makes_no_sense_names_its_fault(shop, given, words):
    done = brain("--memory", shop.path, "dream", "add", input=given)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_new_pages_may_name_each_other_in_any_order(shop):
    first, second = (
        {"title": "Cart", "type": "project", "related": ["Tax"]},
        {"title": "Tax", "related": ["Cart"]},
    )
    dream(shop, "page", first, second)
    [page] = shop.path.glob(".brain/runs/*/stage/knowledge/projects/cart.md")
    assert "[[tax" in page.read_text()


def test_a_claim_without_words_is_refused_at_once(shop):
    assert "empty-claim" in dream(shop, "add", {"page": "Shop", "text": " ", "evidence": [VALKEY]}, status=1)


def test_dream_may_take_out_its_own_pointer_but_not_a_persons(shop):
    dream(shop, "add", {**SUCCESSOR, "page": "Caching"}, {"page": "Shop", "text": "See [[caching]]."})
    dream(shop, "commit")
    edit(shop.path / PAGE, "## Design", "More in [[caching]].\n\n## Design")
    staged = Staged(shop)
    edit(staged.folder / PAGE, "See [[caching]].", "")
    assert staged.codes() == set()
    edit(staged.folder / PAGE, "More in [[caching]].", "")
    assert staged.codes() == {"persons-text"}


def test_rewording_a_choice_by_hand_keeps_its_fact(shop):
    edit(shop.path / PAGE, "The shop uses Redis for the cache.", "Our cache is Redis.")
    assert shop.lint().ok


def test_a_reviewer_is_shown_the_evidence_in_the_order_in_which_it_was_said(shop):
    cited = [VALKEY, {"session": "9f04c2", "quote": "needs Redis"}, REDIS]
    dream(
        shop,
        "add",
        {"page": "Shop", "text": "The shop's cache goes from Redis to Valkey.", "evidence": cited},
    )
    (shown,) = [line for line in dream(shop, "review").splitlines() if "from Redis to Valkey" in line]
    said = " ".join(json.loads(shown)["evidence"])
    assert said.index("we use Redis") < said.index("needs Redis") < said.index("Let's move")


def test_a_claims_kind_can_be_changed(shop):
    old = id_of(shop, "uses Redis")
    dream(shop, "reword", {"id": old, "text": "The shop's cache uses Redis.", "kind": "decision"})
    dream(shop, "commit")
    assert [claim.kind for claim in shop.claims() if claim.id == old] == ["decision"]


def test_taking_out_a_premise_leaves_a_claim_that_has_its_own_evidence(shop):
    base = {**SUCCESSOR, "page": "Shop", "label": "base"}
    resting = {"text": "The shop minds the licence of its cache.", "evidence": [VALKEY], "page": "Shop"}
    output = dream(shop, "add", base, {**resting, "premises": ["base"]})
    dream(shop, "close", {"id": re.search(r"c:(\w{10})", output)[1]})
    assert "no-such-claim" not in Staged(shop).codes()
    staged = (Staged(shop).folder / PAGE).read_text()
    assert "minds the licence" in staged and "from=" not in staged


def test_a_command_is_cited_by_the_number_that_the_digest_gives_it(memory, tmp_path):
    memory.import_paths(
        [write_work(tmp_path, "w1", "2026-02-04", "Try make test", run("make test", "3 passed"))]
    )
    dream(memory, "begin")
    turn = int(re.search(r"t(\d+) tool.*make test", dream(memory, "read w1"))[1])
    cited = {"session": "w1", "turn": turn, "quote": "make test"}
    dream(
        memory,
        "add",
        {"page": "Checks", "text": "`make test` was run.", "kind": "outcome", "evidence": [cited]},
    )
    assert f'#t{turn - 1} "make test"' in (Staged(memory).folder / "knowledge/concepts/checks.md").read_text()
