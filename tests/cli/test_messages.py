"""Commands report what they did, and suggest a correction for a likely mistake."""

import json

import pytest
from support import git, session

from brain import Memory
from brain.formats.claim import Citation, Claim
from brain.settings import SETTINGS, settings_file
from brain.store.catalog_tables import _is_unreviewed
from dream.engine_names import ENGINES

SESSION = "3d61184d-3094-4d3b-b1ac-843b651a6119"


@pytest.fixture
def run(cli, memory, monkeypatch):
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    return cli


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A memory shared by the tests that do not change it."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "s.json").write_text(json.dumps(session(SESSION, "Hello")))
    with pytest.MonkeyPatch.context() as patch, Memory.create(folder / "memory") as memory:
        patch.setenv("BRAIN_CONFIG", str(folder / "config.toml"))
        memory.import_paths([folder / "s.json"])
        memory.remember("Never deploy on Fridays", subject="Shopfront")
        memory.remember("Tea without sugar", subject="Ann Lee")
    return memory


def test_in_an_untrusted_clone_the_memory_that_is_used_is_named(cli, shop, tmp_path, monkeypatch):
    git(tmp_path, "clone", str(shop.path), "theirs")
    cli("config", "set", "memory", shop.path)
    monkeypatch.chdir(tmp_path / "theirs")
    assert f"works on {shop.path}," in cli("status").err


def test_a_setting_outside_its_choices_is_named_when_set_and_when_used(run):
    assert SETTINGS["dream.engine"].choices == ENGINES
    assert run("config", "set", "dream.engine", "command").err == ""
    assert "codex" in run("config", "set", "command.preset", "cursor").err
    runs = run("config", "set", "dream.engine", "ollama"), run("dream"), run("ask", "tea")
    assert [result.status for result in runs] == [0, 2, 0]
    assert all("config set dream.engine" in result.err and "model.base_url" in result.err for result in runs)
    assert "dream.engine" not in run("dream", "--engine", "vllm").err


def test_a_folder_of_other_things_is_a_source_only_on_request(run, memory, tmp_path):
    for name in ("code/main.py", "app/package.json"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("{}")
        failed = run("import", name.partition("/")[0])
        assert (failed.status, memory.sources()) == (1, []) and "--remember" in failed.err
    (tmp_path / "logs/later").mkdir(parents=True)
    run("import", "logs")
    run("import", "code", "--remember")
    assert "not made a source" not in run("import", "code").err
    assert [source.path for source in memory.sources()] == [str(tmp_path / "logs"), str(tmp_path / "code")]


def test_remember_reports_a_new_page_and_a_redaction(run, memory):
    first = memory.remember("It says [redacted:password] there", subject="Shopfront")
    assert (first.new_page, first.similar_pages, first.redacted) == (first.files[0], (), False)
    misspelt = run("remember", "my password is hunter2222", "--subject", "shopfrnt").out
    assert "page is new" in misspelt and "redacted" in misspelt
    assert f"brain page merge knowledge/entities/shopfrnt.md {first.new_page}" in misspelt
    assert "page" not in run("remember", "Use port 4000", "--subject", "shopfront").out


@pytest.mark.parametrize(
    ("text", "quote", "paraphrased"),
    [
        ("Changed, 2026-03-13: `src/a.ts`", "/srv/shop/src/a.ts", False),
        ("From a note: “I like Bonanza.”", "I like Bonanza.", False),
        ("Other than Redis: “We use Redis and Fly.” (2026-03-13)", "We use Redis and Fly.", False),
        ("Outcome: “All `42` pass.” (assistant)", "**All** `42` pass.", False),
        ("Changed, 2026-03-13: `src/b.ts`", "/srv/shop/src/a.ts", True),
        ("She no longer says: “I like Bonanza.”", "I like Bonanza.", True),
    ],
)
def test_the_offline_engines_labels_are_no_paraphrase(text, quote, paraphrased):
    assert _is_unreviewed(Claim(text, (Citation("transcript.md", 1, quote),))) == paraphrased


def test_a_near_miss_is_named_and_never_acted_on(cli, shop):
    claim_id, before = shop.claims(page="shopfront")[0].id, shop.log()
    for suggestion, *arguments in (
        (claim_id, "why", claim_id[:6]),
        (claim_id, "why", f"c:{claim_id[:-1]}u"),
        (claim_id, "retract", claim_id[:6]),
        (claim_id, "forget", claim_id[:6], "--yes"),
        (SESSION, "retract", "--session", SESSION[:8]),
        (SESSION, "forget", "--session", SESSION[:8], "--yes"),
        ("--session", "retract", SESSION),
        ("shopfront.md", "claims", "--page", "shopfrnt"),
    ):
        failed = cli("--memory", shop.path, *arguments)
        assert failed.status == 1 and suggestion in failed.err, arguments
    absent = cli("--memory", shop.path, "why-not", claim_id[:6])
    assert claim_id in absent.out + absent.err
    assert "Did you mean" not in cli("--memory", shop.path, "why", "raining").err
    assert shop.log() == before


def test_claims_of_one_page(cli, shop):
    listed = cli("--memory", shop.path, "claims", "--page", "ann lee", "--json").json
    assert [claim["text"] for claim in listed] == ["Tea without sugar"]


def test_a_reworded_claim_is_marked_before_and_after_its_commit(run, memory):
    made = memory.remember("Ann owns payments", subject="Shop")
    assert "edit" not in run("why", made.id).out
    page = memory.path / made.files[0]
    page.write_text(page.read_text().replace("Ann owns", "Marco owns", 1))
    assert "[owner's edit] Marco" in run("claims").out
    memory.remember("Use port 4000", subject="Shop")
    assert [claim.by_hand for claim in memory.claims()] == [True, False]
    head, caveat, quote = run("why", made.id).out.splitlines()
    assert "[owner's edit]" in head and "by hand" in caveat and "Ann owns" in quote


def test_added_rules_say_where_they_are_and_what_follows(run, tmp_path):
    (tmp_path / "g.dl").write_text("n(1). n(Y) :- n(X), X < 7, Y = X + 1. big(X) :- n(X), X > 9.")
    assert run("rules", "add", "g.dl").out.splitlines() == [
        "The rules are in knowledge/rules/g.dl.",
        "big/1 has no fact yet.",
        "n/1 now has 7 facts:",
        *(f"  n({number})" for number in range(1, 6)),
        "  and 2 more; `brain query` lists them",
    ]
    (tmp_path / "g.dl").write_text("n(1). n(Y) :- n(X), X < 6000, Y = X + 1.")
    large = run("rules", "add", "g.dl")
    assert large.status == 0 and "ask `brain query`" in large.out


def test_completion_offers_values_and_prints_no_errors(cli, shop, monkeypatch):
    def offered(line):
        monkeypatch.setenv("COMP_WORDS", f"brain {line}")
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ") + 1))
        done = cli()
        assert done.err == ""
        return done.out.split()

    monkeypatch.setenv("_BRAIN_COMPLETE", "complete_bash")
    assert offered("connect c") == ["claude-code", "codex"]
    assert offered("dream --engine ") == offered("config set dream.engine ") == list(ENGINES)
    assert offered("ask --engine ") == ["offline", "anthropic", "openai"]
    assert offered("context --mode h") == ["hybrid"]
    assert offered("search tea --in s") == ["summaries", "sessions"]
    assert offered("config get dream.e") == ["dream.engine"]
    monkeypatch.chdir(shop.path)  # Not trusted, which a command would warn of.
    assert offered("claims --page ") == []
    assert offered("--memory . claims --page ") == ["ann-lee", "shopfront"]
    settings_file().parent.mkdir(parents=True)
    settings_file().write_text("memory = ")
    assert offered("remember x --subject ") == []
