import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest

from brain.errors import UsageError
from sandbox.agent.model import ToolCall
from sandbox.agent.tools import MAX_RESULT_CHARS, run_call, tool


@dataclass(frozen=True)
class Evidence:
    turn: Annotated[int, "Its number."]
    tags: list[str] = field(default_factory=list)


@tool
def add(
    text: Annotated[str, "The words."],
    evidence: list[Evidence],
    kind: Annotated[Literal["plan", "lesson"] | None, "Its kind."] = None,
    sure: bool = False,
) -> str:
    """Add a claim."""
    return repr((text, evidence, kind, sure))


def test_the_schema_comes_from_the_signature():
    assert (add.name, add.description, add.schema["required"]) == (
        "add",
        "Add a claim.",
        ["text", "evidence"],
    )
    properties = add.schema["properties"]
    assert properties["kind"] == {"type": "string", "enum": ["plan", "lesson"], "description": "Its kind."}
    assert properties["evidence"]["items"]["required"] == ["turn"]


def test_arguments_become_typed_values_and_text_stays_text():
    given = {"text": "12", "evidence": '[{"turn": "t3"}]', "kind": None, "sure": "true"}
    assert add.run(given) == repr(("12", [Evidence(3)], None, True))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"evidence": [{"turn": True}]}, "`evidence[0].turn`: Input should be a valid integer"),
        ({"evidence": [{"turn": 1.5}]}, "should be a valid integer"),
        ({"evidence": [{}]}, "`evidence[0].turn` is missing"),
        ({"evidence": '[{"turn": 1, "tags": ["\\ud83d"]}]'}, "should be a valid list"),
        ({"evidence": {"turn": 1}}, "should be a valid list"),
        ({"kind": "wish"}, "'plan' or 'lesson'"),
        ({"txet": "a"}, "no argument `txet`"),
    ],
)
def test_a_bad_argument_is_named(change, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        add.run({"text": "a", "evidence": []} | change)


def test_a_long_result_says_what_was_cut():
    @tool
    def flood() -> str:
        """Say a lot."""
        return "x" * (MAX_RESULT_CHARS + 1234)

    assert "1,234 more characters" in run_call(ToolCall("1", "flood", ""), {"flood": flood}).text
