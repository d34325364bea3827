"""Summaries and project pages. Every conversation here is invented."""

import pytest
from support import imported, session


def work(day, *steps, project="/src/shop"):
    messages = [each for step in steps for each in (step if isinstance(step, list) else [step])]
    return session(f"w{day}", *messages, started=f"2025-03-{day:02}T10:00:00Z", project=project)


def tool(name, call, result):
    return [{"role": "tool", "name": name, "content": text} for text in (call, result)]


def ran(command, output):
    return tool("Bash", f"command: {command}", output)


def changed(file):
    return tool("Edit", f"file_path: /src/shop/{file}", "Updated.")


CART = (
    "Please add a cart.",
    changed("cart.py"),
    (
        "assistant",
        "I added the `Cart` class.\n\nNext steps:\n- Support discount coupons\n- Translate receipts",
    ),
)


def test_a_debugging_session_fills_the_projects_page(wiki):
    wiki.dream(
        work(
            1,
            "This project is a web shop for bicycles. Never commit to main. Can you fix the flaky checkout?",
            ("assistant", "Raising the timeout didn't help, so I reverted it."),
            ("assistant", "The root cause is that two workers share one cart."),
            changed("cart.py"),
            ran("uv run pytest", "12 passed"),
            ("assistant", "I fixed the `cart` fixture."),
        )
    )
    expected = {
        "Standing instructions": "Never commit",
        "Working commands": "`uv run pytest`",
        "Lessons": "two workers",
        "Ruled out": "timeout",
        "Recent work": "I fixed the `cart` fixture.",
    }
    assert all(words in wiki.section("shop", heading) for heading, words in expected.items())
    assert "a web shop for bicycles" in wiki.index_line("shop")
    assert wiki.page("shop").count("I fixed") == wiki.summary("w1").count("I fixed") == 1
    assert "Changed, 2025-03-01: `cart.py`" in wiki.summary("w1")
    assert wiki.sound()


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("user", "Shop is a storefront for used bicycles."),
        ("assistant", "This is a Django app that sells used bicycles."),
    ],
)
def test_a_page_opens_with_what_the_project_is(wiki, role, text):
    wiki.dream(work(1, "This project is a total mess.", *CART), work(2, "Have a look round.", (role, text)))
    assert wiki.opening("shop").startswith(f"“{text}”")
    assert wiki.page("shop").count("bicycles") == 1
    assert wiki.sound()


@pytest.mark.parametrize("file", ["README.md", "CLAUDE.md"])
def test_a_projects_own_file_says_what_it_is(wiki, tmp_path, file):
    folder = tmp_path / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / file).write_text("# Shop\n\nA small web app for selling used bicycles.\n", encoding="utf-8")
    wiki.memory.import_paths([folder / file])
    wiki.dream()
    assert not wiki.pages()
    wiki.dream(work(1, "It is a shop.", *CART, project=str(folder)))
    assert "selling used bicycles" in wiki.opening("shop")
    assert wiki.sound()


def test_the_latest_work_is_told_in_full_and_one_line_makes_no_page(wiki):
    wiki.dream(work(1, changed("site.css")))
    assert not wiki.pages()
    wiki.dream(work(2, *CART))
    told = wiki.section("shop", "Recent work").strip().splitlines()
    assert [line.split()[1] for line in told] == ["Asked:", "Changed,", "Outcome:", "Changed,"]


def test_open_work_leaves_the_page_once_it_is_done(wiki):
    wiki.dream(work(1, *CART), work(2, "What is a SKU?", ("assistant", "A stock keeping unit.")))
    assert "coupons" in wiki.section("shop", "Open work")
    wiki.dream(work(3, "Now the discount coupons.", ("assistant", "I implemented discount coupons.")))
    assert "coupons" not in wiki.section("shop", "Open work")
    assert "receipts" in wiki.section("shop", "Open work")
    assert "coupons" in wiki.section("shop", "Recent work").strip().splitlines()[0]


def test_interrupted_work_gets_a_page_and_its_request_stands_once(wiki):
    wiki.dream(work(1, "Make the header green", changed("site.css"), ("event", "Interrupted by the user")))
    assert wiki.summary("w1").count("“Make the header green”") == 1
    assert "header green" in wiki.section("shop", "Open work")
    assert "site.css" in wiki.section("shop", "Recent work")


def test_a_session_that_grows(wiki):
    start = ("I prefer small commits. Please add a cart.", changed("cart.py"))
    wiki.dream(work(1, *start))
    wiki.dream(work(1, *start, ("assistant", "I added the cart class."), "Never mock the database."))
    assert not wiki.section("shop", "Open work")
    assert "~~Left open" in wiki.summary("w1")
    assert "Asked: “Please add a cart.”" in wiki.summary("w1")
    assert [len(claim.citations) for claim in wiki.noted()] == [1, 1]
    assert "cart class" in wiki.section("shop", "Recent work")
    assert wiki.sound()


def test_a_command_cites_a_growing_session_once(wiki):
    start = ("Please add a cart.", changed("cart.py"), ran("uv run pytest", "ok"))
    wiki.dream(work(1, *start))
    wiki.dream(work(1, *start, ran("uv run pytest", "ok")), work(2, ran("uv run pytest", "ok")))
    assert [[each.session for each in claim.citations] for claim in wiki.noted()] == [["w1", "w2"]]


def test_an_outcome_that_is_turned_down_later_leaves_the_page(wiki):
    start = ("Fix the login form", changed("login.py"), ("assistant", "I fixed the login form."))
    wiki.dream(work(1, *start))
    wiki.dream(work(1, *start, "Still broken"))
    assert "I fixed" not in wiki.page("shop")


def test_a_withdrawn_turn_is_no_evidence(wiki):
    wiki.dream(work(1, "Never commit to main.", "We use Redis for sessions."))
    wiki.dream(work(1, "Never commit to main.", "We use Postgres for sessions."))
    assert not any("Redis" in claim.text for claim in wiki.memory.claims())
    assert "Postgres" in wiki.section("shop", "Facts")
    assert wiki.sound()


@pytest.mark.parametrize(
    "steps",
    [
        ["[1/2] Compiling cart.c\nwarning: we use a deprecated flag\n[2/2] Linking shop"],
        ["Run the build", ran("make build", "Build succeeded"), ("assistant", "The build succeeded.")],
    ],
)
def test_a_build_log_gets_a_summary_and_no_page(wiki, steps):
    wiki.dream(work(1, *steps))
    assert "[cite:1]" in wiki.summary("w1")
    assert not wiki.pages()


def test_projects_of_one_name_stay_apart(wiki):
    wiki.dream(
        work(1, "We use Redis for sessions."), work(2, "We use Kafka for orders.", project="/old/shop")
    )
    assert sorted(("Redis" in wiki.page(name), "Kafka" in wiki.page(name)) for name in wiki.pages()) == [
        (False, True),
        (True, False),
    ]


def test_the_real_transcripts(wiki, shared_data):
    wiki.memory.import_paths([shared_data / "transcripts/claude-code"])
    wiki.dream()
    assert any(wiki.section(name, "Open work") for name in wiki.pages())
    assert wiki.sound()


@pytest.mark.parametrize("said", ["npm run e2e", "Ich mag Tee", "Мне нравится чай", "我喜欢喝茶"])
def test_a_project_can_be_dreamt_in_any_language(memory, said):
    imported(memory, work(1, said))
    result = memory.dream()
    assert (result.sessions, result.waiting, result.set_aside) == (1, 0, ())
