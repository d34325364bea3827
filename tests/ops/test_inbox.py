"""The inbox: what it lists, the owner's decisions, what survives, and what Dream is told."""

import json
import os
import re
import select
import subprocess
import sys

import pytest
from clones import published
from in_process import brain
from prebuilt import prebuilt_memory
from support import edit, git, imported, session

from brain import BrainError, NotFoundError, SetAside, UsageError
from brain.ops.inbox import runs
from brain.progress import silent
from brain.store import history, last_dream
from brain.store.git import Git
from brain.wiki import set_aside
from brain.wiki.tree import Tree
from dream import own_agent
from dream.agent.write_args import Writes
from sandbox.agent.schemas import parse_as

SHOP = "knowledge/projects/shop.md"
RULE = "The owner wants a test with each fix."
REDIS, VALKEY = "The shop's cache is Redis.", "The shop's cache is Valkey."
LIMITER, PORT = "The rate limiter depends on Redis.", "The shop listens on port 8080."


def dream(memory, name, claims, *, project="shop", day=2, said=(), **writes):
    """Dream a new session in which the user says each claim's quote. A claim is (text, quote, fields)."""
    turns = [f"Before we go on: {quote} Thanks." for quote in (*(claim[1] for claim in claims), *said)]
    imported(memory, session(name, *turns, project=project, started=f"2026-03-{day:02}T09:00:00Z"))
    items = [
        {"page": project.title(), "text": text, "evidence": [{"session": name, "quote": quote}], **fields}
        for text, quote, fields in claims
    ]
    pages = [{"title": project.title(), "type": "project"}]
    writes |= {"pages": pages, "summaries": [{"session": name, "title": "A talk"}], "claims": items}
    with Git(memory.path) as repository:
        own_agent.begin(repository, 5, silent)
        report, refused = own_agent.write(repository, parse_as(Writes, writes))
        assert not refused, report
        return own_agent.commit(repository, silent, partial=False)


def switch_cache(memory):
    claim = (VALKEY, "The shop's cache is Valkey now.", {"facts": ["chosen(cache, valkey)"]})
    return dream(memory, "s2", [claim], day=9)


@prebuilt_memory
def shop(memory):
    claims = [
        (PORT, PORT, {}),
        (REDIS, REDIS, {"kind": "decision", "facts": ["chosen(cache, redis)"]}),
        (LIMITER, LIMITER, {"facts": ["depends_on(rate_limiter, redis)"]}),
        (RULE, "I want a test with each fix.", {"kind": "instruction"}),
    ]
    dream(memory, "s1", claims)


def texts(memory):
    return [item.text for item in memory.inbox().items]


def id_of(memory, text):
    return next(claim.id for claim in memory.claims(all=True) if claim.text == text)


def run(memory, *arguments):
    return brain("--memory", memory.path, *arguments)


def head(memory):
    return memory.log(limit=1)[0].commit


def test_items_are_ordered_and_have_their_evidence(shop):
    inbox = shop.inbox()
    assert [group.name for group in inbox.groups] == ["instructions", SHOP]
    assert texts(shop) == [RULE, REDIS, PORT, LIMITER] and shop.status().inbox == inbox.waiting == 4
    (quote,) = inbox.items[0].evidence
    assert (quote.speaker, quote.time[:10], quote.turn) == ("user", "2026-03-02", 4)
    assert quote.before + quote.quote + quote.after == "Before we go on: I want a test with each fix. Thanks."
    assert [item.text for item in shop.inbox(group="Shop", limit=1).items] == [REDIS]


def test_a_rule_that_was_said_again_comes_before_one_said_once(shop):
    text, quote = "The owner wants small commits.", "I want small commits."
    both = [{"session": name, "quote": quote} for name in ("s2", "s3")]
    dream(shop, "s2", [], said=[quote])
    dream(shop, "s3", [(text, quote, {"kind": "instruction", "evidence": both})], day=3)
    assert texts(shop)[:2] == [text, RULE]


def test_listing_loses_nothing_and_dreams_add_up(shop):
    before = head(shop)
    assert (
        RULE in run(shop, "inbox").stdout and json.loads(run(shop, "inbox", "--json").stdout)["waiting"] == 4
    )
    assert head(shop) == before
    result = switch_cache(shop)
    (reversal,) = (item for item in shop.inbox().items if item.replaced)
    assert (reversal.text, reversal.replaced[0].text) == (VALKEY, REDIS)
    assert texts(shop) == [RULE, VALKEY, LIMITER, PORT]
    assert result.news == (f"Reversed: {REDIS} Now: {VALKEY}", f"Closed: {LIMITER}") and result.inbox == 4
    shop.undo()
    assert texts(shop) == [RULE, REDIS, PORT, LIMITER]


def test_a_later_write_overtakes_an_item(shop):
    shop.retract(id_of(shop, PORT))
    edit(shop.path / SHOP, RULE, "Test every fix.")
    shop.promote(id_of(shop, REDIS))
    assert texts(shop) == [REDIS, LIMITER]


def test_a_kept_claim_returns_when_dream_changes_it(shop):
    shop.decide("keep", all=True)
    new, quote = "The shop listens on port 8080 in staging.", "The shop listens on port 8080 in staging."
    revise = [{"id": id_of(shop, PORT), "text": new, "evidence": [{"session": "s2", "quote": quote}]}]
    dream(shop, "s2", [], said=[quote], revise=revise, day=9)
    (item,) = shop.inbox().items
    assert (item.change, item.was, item.text) == ("changed", PORT, new)
    shop.forget(text="rate limiter")
    assert [item.was for item in shop.inbox().items] == [None]


@pytest.mark.parametrize("action", ["keep", "reword", "drop", "pin", "promote"])
def test_a_decision_is_one_commit_that_undo_takes_back(shop, action):
    before, start = shop.claims(all=True), head(shop)
    options = {"text": "Test each fix."} if action == "reword" else {}
    plan = shop.decide(action, id_of(shop, RULE), dry_run=True, **options)
    assert (plan.commit, plan.waiting, head(shop)) == (None, 3, start)
    done = shop.decide(action, id_of(shop, RULE), **options)
    assert (
        done.claims == plan.claims and shop.log()[1].commit == start and "grounding" in shop.log()[0].checks
    )
    shop.decide("keep", all=True)
    assert not texts(shop) and shop.lint().ok
    shop.undo(done.commit)
    assert texts(shop) == [RULE] and shop.claims(all=True) == before


def test_dropping_a_reversal_restores_what_it_closed(shop):
    switch_cache(shop)
    plan = shop.decide("drop", id_of(shop, VALKEY), dry_run=True)
    assert {claim.text for claim in plan.reopened} == {REDIS, LIMITER} and not plan.survived
    assert shop.decide("drop", id_of(shop, VALKEY)).reopened == plan.reopened


def test_rewording_keeps_only_the_facts_that_fit(shop):
    claim = id_of(shop, REDIS)
    assert shop.reword(claim, "We chose `Redis` as the cache of [[shop]].").claims[0].facts
    for text in ("The shop's cache is Memcached.", "The shop's cache is not Redis."):
        assert "redis" in shop.reword(claim, text, dry_run=True).removed_facts[0]
    assert not shop.reword(claim, "The shop's cache is Redis, not Memcached.").removed_facts
    text = "# *Mine* <img src=x> [cite:1] <!-- c:aaaaaaaaaa --> ~~old~~"
    (reworded,) = shop.reword(claim, text).claims
    assert (reworded.text, reworded.by_hand, reworded.facts) == (text, True, ()) and shop.lint().ok
    assert shop.reword(claim, "The key is ghp_" + "a1B2c3D4e5F6" * 3).redacted


def test_bad_decisions_change_nothing(shop):
    shop.forget(text="tardigrade")
    claim, start = id_of(shop, PORT), head(shop)
    for arguments, options in [
        (("like", claim), {}),
        (("keep",), {}),
        (("keep", claim), {"all": True}),
        (("drop", claim, "zzzzzzzzzz"), {}),
        (("drop",), {"group": "nothing"}),
        (("drop", claim), {"reason": "A tardigrade."}),
        (("reword", claim), {"text": " "}),
        (("reword", claim), {"text": "See [[no such page]]."}),
    ]:
        with pytest.raises(BrainError):
            shop.decide(*arguments, **options)
    assert head(shop) == start


def test_keeping_all_that_was_listed_leaves_a_later_dream(shop):
    listed = shop.inbox()
    switch_cache(shop)
    shop.decide("keep", all=True, through=listed.commit)
    assert texts(shop) == [VALKEY, LIMITER]


def test_a_claim_that_a_later_dream_changed_is_not_overwritten(shop):
    listed, claim, new = shop.inbox(), id_of(shop, PORT), "The shop listens on port 8080 in staging."
    revise = [{"id": claim, "text": new, "evidence": [{"session": "s2", "quote": new}]}]
    dream(shop, "s2", [], said=[new], revise=revise, day=9)
    with pytest.raises(BrainError, match="has changed claim"):
        shop.decide("reword", claim, text="The shop has a port.", through=listed.commit)
    assert shop.decide("pin", id_of(shop, RULE), through=listed.commit).commit


def test_an_ended_claim_returns_when_its_successor_is_dropped_or_it_is_reopened(shop):
    claim, new = id_of(shop, PORT), "The shop listens on a socket."
    close = [{"id": claim, "text": new, "evidence": [{"session": "s2", "quote": new}]}]
    dream(shop, "s2", [], said=[new], close=close, day=9)
    plan = shop.decide("drop", id_of(shop, new), dry_run=True)
    assert [claim.text for claim in plan.reopened] == [PORT]
    # As an earlier release's Dream left it.
    edit(shop.path / SHOP, f" by={id_of(shop, new)}", "")
    git(shop.path, "commit", "-qam", "Edit")
    (item,) = shop.inbox(group="reversals").items
    assert item.actions == ("keep", "reopen", "drop") and "## History" in (shop.path / SHOP).read_text()
    done = json.loads(run(shop, "inbox", "reopen", claim, "--json").stdout)
    assert PORT not in texts(shop) and "## History" not in (shop.path / SHOP).read_text() and shop.lint().ok
    shop.remember("The shop sells tea.", subject="Shop")
    with pytest.raises(UsageError, match="is current"):
        shop.decide("reopen", claim)
    shop.undo(done["commit"])
    assert [item.id for item in shop.inbox(group="reversals").items] == [claim]


def test_a_claim_that_has_been_replaced_since_it_ended_is_not_reopened(shop):
    shop.decide("drop", id_of(shop, REDIS), ended=True)
    switch_cache(shop)
    before = head(shop)
    with pytest.raises(BrainError, match="would close again"):
        shop.decide("reopen", id_of(shop, REDIS))
    assert head(shop) == before


def test_a_drop_names_claims_with_the_same_quote_and_leaves_their_context(shop):
    said = "The shop sells tea. The shop ships on Fridays."
    cited = {"The shop sells tea.": said[:19], "Tea is sold by the shop.": said[:18], said[20:]: said[20:]}
    imported(shop, session("s2", said, project="shop", started="2026-03-09T09:00:00Z"))
    with Git(shop.path) as repository:
        own_agent.begin(repository, 5, silent)
        claims = [
            {"page": "Shop", "text": text, "evidence": [{"session": "s2", "quote": quote}]}
            for text, quote in cited.items()
        ]
        writes = {"summaries": [{"session": "s2", "title": "Tea"}], "claims": claims}
        own_agent.write(repository, parse_as(Writes, writes))
        own_agent.commit(repository, silent, partial=False)
    dropped = shop.decide("drop", id_of(shop, "The shop sells tea."))
    assert [claim.text for claim in dropped.same_words] == ["Tea is sold by the shop."]
    assert [item.evidence[0].before for item in shop.inbox().items if item.text == said[20:]] == ["… "]


def test_a_conflict_is_an_item_until_it_is_kept_or_settled(shop):
    for city in ("porto", "braga"):
        facts = f"lives_in(ines, {city})"
        shop.remember(f"Ines lives in {city.title()}.", subject="Ines", facts=facts, since="2026-07-01")
    (conflict,) = shop.inbox(group="conflicts").items
    assert {rival.text for rival in conflict.rivals} == {"Ines lives in Porto.", "Ines lives in Braga."}
    shop.decide("keep", conflict.id)
    assert not shop.inbox(group="conflicts").items and shop.status().conflicts
    shop.undo()
    assert shop.inbox(group="conflicts").items == (conflict,)
    shop.decide("drop", conflict.rivals[0].id)
    with pytest.raises(NotFoundError, match="no longer in the inbox"):
        shop.decide("keep", conflict.id)


def test_a_dreams_rules_and_refusals_are_items(shop):
    (shop.path / "knowledge/rules").mkdir(exist_ok=True)
    (shop.path / "knowledge/rules/shop.dl").write_text("uses(X, Y) :- depends_on(X, Y).\n", encoding="utf-8")
    git(shop.path, "add", "knowledge")
    trailers = f"{history.OPERATION}: dream\n{history.RUN}: r2\n{history.INBOX}: 1"
    git(shop.path, "commit", "-qm", f"Dream\n\n- left out: quote-missing in {SHOP}\n\n{trailers}")
    (rules,), (refusal,) = (shop.inbox(group=name).items for name in ("rules", "failures"))
    assert "rules/shop.dl" in rules.text and "refused 1 edit of a Dream: quote-missing" in refusal.text
    assert not shop.within("shop").inbox(group="failures").items
    assert shop.decide("keep", rules.id, refusal.id).waiting == 4


def test_a_failed_dream_is_an_item(shop):
    imported(shop, session("b1", "Hello.", project="blog"))
    last_dream.record_start(shop.path, engine="model")
    last_dream.record_end(shop.path, engine="model", error="The narwhal timed out.")
    (failure,) = shop.inbox(group="failures").items
    assert "narwhal" in failure.text and "narwhal" not in repr(shop.within("blog").inbox())
    assert shop.decide("keep", failure.id).waiting == 4


@pytest.mark.parametrize("agrees", [False, True])
def test_a_drop_on_a_terminal_asks_first(shop, monkeypatch, agrees):
    monkeypatch.setattr("brain.cli.commands.inbox.has_terminal", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *arguments, **options: agrees)
    assert "Nothing else would fall." in run(shop, "inbox", "drop", id_of(shop, PORT)).stderr
    assert (PORT not in texts(shop)) == agrees


def test_a_finished_dream_is_not_read_again(shop, monkeypatch):
    shop.decide("keep", all=True)
    result, read, changes_of = switch_cache(shop), [], runs.changes_of
    monkeypatch.setattr(
        runs, "changes_of", lambda tree, commit: read.append(commit.id) or changes_of(tree, commit)
    )
    assert shop.inbox().waiting == 2 and read == [result.commit]


def test_clones_merge_their_decisions_and_a_purge_keeps_them(shop):
    _, other = published(shop)
    assert texts(other) == texts(shop)
    kept = shop.decide("keep", id_of(shop, RULE))
    other.decide("keep", id_of(shop, PORT))
    shop.sync(), other.sync(), shop.sync()
    assert texts(shop) == texts(other) == [REDIS, LIMITER] and not shop.status().conflicts
    shop.undo(kept.commit)
    # This Dream reaches the other clone only inside the commit that carries it across the purge.
    dream(other, "s3", [("The shop sells tea.", "The shop sells tea.", {})], day=10)
    shop.forget(id_of(shop, LIMITER), purge=True)
    assert texts(shop) == [RULE, REDIS]
    shop.sync(), other.sync(), shop.sync()
    assert texts(shop) == texts(other) == [RULE, REDIS, "The shop sells tea."]


def test_of_an_earlier_releases_dreams_only_the_last_is_shown(memory, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(history, "INBOX", "Brain-Other")
        dream(memory, "s1", [(PORT, PORT, {})])
        imported(memory, *(session(name, f"I live in {name}.", project=name) for name in ("Leeds", "York")))
        for name in ("Leeds", "York"):
            with Git(memory.path) as repository:
                (waiting,) = own_agent.begin(repository, 1, silent)[0].sessions
                quote = f"I live in {waiting.id}."
                claim = {"page": waiting.id, "text": f"The owner lives in {waiting.id}."}
                writes = {
                    "pages": [{"title": waiting.id, "type": "entity"}],
                    "summaries": [{"session": waiting.id, "title": name}],
                    "claims": [claim | {"evidence": [{"session": waiting.id, "quote": quote}]}],
                }
                own_agent.write(repository, parse_as(Writes, writes))
                own_agent.commit(repository, silent, partial=False)
    last = ["The owner lives in Leeds.", "The owner lives in York."]
    assert texts(memory) == last
    dream(memory, "s4", [(REDIS, REDIS, {})], day=9)
    assert sorted(texts(memory)) == [*last, REDIS]


def test_failures_can_be_kept_but_not_dropped(shop):
    imported(shop, session("s9", "Hello."))
    with Git(shop.path) as repository, Tree.at_head(repository) as tree:
        set_aside.save(tree, [SetAside(session="s9", reason="Too long.", engine="offline")])
    (failure,) = shop.inbox(group="failures").items
    assert "s9: Too long." in failure.text
    with pytest.raises(UsageError):
        shop.decide("drop", failure.id)
    shop.decide("keep", failure.id)
    assert not shop.inbox(group="failures").items and shop.status().set_aside


def test_an_agent_sees_its_scope_and_decides_nothing(shop):
    dream(shop, "b1", [("The blog uses Hugo.", "The blog uses Hugo.", {})], project="blog")
    shop.decide("keep", id_of(shop, PORT))
    agent = shop.within("blog")
    assert texts(agent) == ["The blog uses Hugo."] and agent.status().inbox == 1
    assert "shop" not in repr(agent.inbox()).lower() and not agent.inbox().items[0].actions
    with pytest.raises(NotFoundError):
        agent.inbox(group="Shop")
    claim = agent.inbox().items[0].id
    for attempt in (lambda: agent.decide("keep", claim), lambda: agent.reword(claim, "Mine."), agent.undo):
        with pytest.raises(BrainError, match="owner"):
            attempt()


def test_the_brief_has_the_projects_own_drops_and_rewordings(shop):
    shop.decide("promote", id_of(shop, RULE))
    shop.decide("drop", id_of(shop, PORT), reason="The code\nshows *that*.")
    shop.reword(id_of(shop, RULE), "Test each fix.")
    edit(shop.path / SHOP, LIMITER, "The rate limiter needs Redis.")
    briefs = {}
    for project in ("shop", "blog"):
        imported(shop, session(f"{project}-2", "Hello.", project=project))
        briefs[project] = run(shop, "dream", "begin", "--project", project).stdout
        run(shop, "dream", "abort")
    lines = [json.loads(line[2:]) for line in briefs["shop"].splitlines() if line.startswith("- {")]
    assert lines[0] == {"dropped": PORT, "reason": "The code shows *that*."}
    assert {line["before"]: line["after"] for line in lines[1:]} == {
        RULE: "Test each fix.",
        LIMITER: "The rate limiter needs Redis.",
    }
    assert "- {" not in briefs["blog"]


def test_commands_do_what_the_keys_do(shop):
    assert "Would drop" in run(shop, "inbox", "drop", id_of(shop, PORT), "--dry-run").stdout
    assert "3 left" in run(shop, "inbox", "drop", id_of(shop, PORT), "--reason", "Wrong.").stdout
    assert "2 left" in run(shop, "inbox", "pin", "--group", "instructions").stdout
    assert "2 items in `brain inbox`" in run(shop, "status").stdout
    assert "0 left" in run(shop, "inbox", "keep", "--all").stdout
    assert run(shop, "inbox", "keep", "--all").stdout == "Nothing changed.\n"
    assert run(shop, "inbox").stdout == "The inbox is empty.\n"


def test_an_unused_stage_needs_no_abort(shop):
    assert "nothing to commit or abort" in run(shop, "dream", "begin").stdout
    imported(shop, session("s2", "I always use tabs.", project="shop"))
    begun = json.loads(run(shop, "dream", "begin", "--json").stdout)
    assert [entry["id"] for entry in begun["sessions"]] == ["s2"] and not begun["resumed"]
    run(shop, "dream", "abort")
    assert "`brain inbox` has" in run(shop, "dream").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_review_on_a_terminal(shop):
    import pty

    edit(
        shop.path / "sessions/2026/03/s1/transcript.md", "fix. Thanks.", "fix. \x1b]0;title\x07\x9b31m [red]"
    )
    git(shop.path, "commit", "-qam", "Edit")
    assert not re.search("[\x1b\x07\x9b]", run(shop, "inbox").stdout + run(shop, "inbox", "--json").stdout)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "brain", "--memory", shop.path, "inbox"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)

    def press(keys, expected):
        os.write(ours, keys.encode())
        output = b""
        while expected.encode() not in output:
            assert select.select([ours], [], [], 60)[0], output
            output += os.read(ours, 65536)
        return output.decode(errors="replace")

    try:
        screen = press("", "q quit")
        assert "[red]" in screen and not re.search("\x1b]|\x07|\x9b", screen)
        turn = press("o", "any other key")
        assert "turn 4" in turn and LIMITER in turn and not re.search("\x1b]|\x07|\x9b", turn)
        press("qk", "Kept ")
        press("\x1b[Bd", "Nothing else would fall.")
        press("y", "Dropped ")
        press("u", "Undone: Dropped")
        press("r", f"> {PORT}")
        press(" Mostly.\r", "Reworded ")
        press("A", "Would keep 2 items.")
        press("yq", "`brain undo` reverts")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
    assert not texts(shop) and id_of(shop, f"{PORT} Mostly.")


def test_a_promotion_is_undone_though_the_claim_was_reworded_since(shop):
    port = id_of(shop, PORT)
    promotion = shop.decide("promote", port).commit
    shop.reword(port, "The shop is on port 8080.")
    shop.undo(promotion)
    assert [(claim.text, claim.files) for claim in shop.claims() if claim.id == port] == [
        ("The shop is on port 8080.", (SHOP,))
    ]


def test_a_drop_is_undone_though_another_clone_reworded_and_promoted_the_claim(shop):
    port, (_, other) = id_of(shop, PORT), published(shop)
    drop = shop.decide("drop", port, reason="Wrong port.").commit
    other.reword(port, "The shop is on port 8080.")
    other.promote(port)
    other.sync()
    shop.sync()
    shop.undo(drop)
    assert "The shop is on port 8080." in [claim.text for claim in shop.claims()]


def test_an_agent_cannot_undo_a_rewording_of_a_claim_outside_the_inbox(shop):
    shop.decide("keep", all=True)
    shop.reword(id_of(shop, PORT), "The shop is on port 8080.")
    with pytest.raises(BrainError, match="owner's to run"):
        shop.within("shop").undo()
