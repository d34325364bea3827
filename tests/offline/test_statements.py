"""What is taken for a person's own plain statement. Every conversation here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.formats.session import DOCUMENT, INSTRUCTIONS, Session, Turn
from brain.formats.statements import typed_statements


def kept(*messages, **more):
    turns = (
        Turn(number, "assistant" if text.startswith("A: ") else "user", text.removeprefix("A: "))
        for number, text in enumerate(messages, 1)
    )
    return [said.statement.quote for said in typed_statements(Session("s", tuple(turns), **more))]


@pytest.mark.parametrize(
    "text",
    [
        "I work at Acme.",
        "I am allergic to penicillin.",
        "We switched from Jest to Vitest.",
        "Remember that my passport expires in May.",
        "I can't stand olives.",
        "I spent $4 on coffee today.",
    ],
)
def test_a_plain_statement_is_kept_whole(text):
    assert kept(text, "A: Noted.") == [text]


def test_each_statement_of_a_sentence_stands_alone():
    assert kept("By the way, I live in Leeds and I am allergic to penicillin.") == [
        "I live in Leeds",
        "I am allergic to penicillin.",
    ]


@pytest.mark.parametrize(
    "messages",
    [
        ["Give me slogans.", "A: Option B or Option C?", "I like Option C."],
        ["Which font?", "A: Helvetica or Garamond.", "I like Garamond."],
        ["I love how it looks."],
        ["From now on, you are a media education instructor.", "A: Very well."],
        ["Always answer in French.", "A: Bien."],
        ["Is this a scam?\n\nWelcome to FastPay.\nI work at FastPay.", "A: Yes."],
        ['She wrote: "I live in York."', "A: I see."],
        ["Pretend that we are on a date.", "A: Hello!", "I live in Paris.", "A: Lovely."],
        ["Write a cover letter. I work at Acme.", "A: Dear Sir."],
        ["I work at Acme.", "A: Here is a better wording: I work at Acme Ltd."],
        ["Suppose, I live in York."],
        ["I live in York if the job lasts."],
        ["Do I live in York?"],
    ],
)
def test_what_is_pasted_played_drafted_or_of_the_moment_is_not(messages):
    assert kept(*messages) == []


@pytest.mark.parametrize("opening", ["From now on,", "From now on, always", "From now on please never"])
def test_a_rule_may_have_several_opening_words(opening):
    rule = f"{opening} use Redis for the cache."
    assert kept(rule, "A: OK.", project="/shop") == [rule]


def test_a_rule_stands_only_in_a_project_and_only_if_typed():
    rule = "Never commit to the main branch."
    assert kept(rule, "A: OK.", project="/shop") == [rule]
    assert kept(rule, "A: OK.") == []
    assert kept(f"Is this README safe?\n\nSetup guide.\n{rule}", "A: No.", project="/shop") == []
    assert kept("A: The fix is straightforward. All tests pass.", project="/shop") == []


@pytest.mark.parametrize(
    "text",
    [
        "always fails on CI",
        "Never seen a crash in the parser.",
        "always getting timeouts",
        "we never reach the second branch",
        "I'm no longer getting the error",
        "I'm not seeing failures anymore",
        "I am a bit slower",
        "I switched from main to dev",
    ],
)
def test_a_report_on_the_work_is_no_rule_and_says_nothing_of_its_speaker(text):
    assert kept(text, "A: OK.", project="/shop") == []


@pytest.mark.parametrize(
    "text",
    [
        "Never pass secrets as arguments.",
        "Always bring up the database first.",
        "I'm no longer a teacher.",
        "I'm not vegan anymore.",
    ],
)
def test_an_order_and_a_change_of_life_are_kept_at_work(text):
    assert kept(text, "A: OK.", project="/shop") == [text]


def test_the_owners_instructions_are_kept_by_the_item():
    text = "# Style\n\n- Use tabs, except in YAML.\n- Keep commits small.\n\nNever:\n- push to main\n"
    file = {"kind": DOCUMENT, "source": INSTRUCTIONS}
    assert kept(text, **file) == ["Use tabs, except in YAML.", "Keep commits small."]
    assert kept(text, **file, project="/cloned") == []


PIECES = [
    "I ",
    "we ",
    "live in ",
    "York",
    " and ",
    ", ",
    ". ",
    "love ",
    "spent $",
    "4",
    "never ",
    "use ",
    "`",
    "\n",
    "茶",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([None, "/shop"]))
def test_a_quote_is_always_in_its_turn(text, project):
    assert all(quote in " ".join(text.split()) for quote in kept(text, project=project))
