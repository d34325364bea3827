"""ChatGPT's and Claude.ai's exports."""

import pytest
from transcripts import at, chatgpt, conversation, node, read, save, shown, stored


@pytest.fixture
def export(tmp_path):
    return lambda value: read(save(tmp_path / "conversations.json", [value]))


BRANCHED = [
    node("q", "root", "user", "Where?"),
    node("new", "q", "assistant", "Kyoto", 9),
    node("old", "q", "assistant", "Osaka", 5),
]


@pytest.mark.parametrize("current", ["new", None, "gone"])
def test_the_current_branch_is_active_or_else_the_latest(export, current):
    [session], notices = export(conversation("c", BRANCHED, current_node=current))
    assert (shown(session.messages), notices) == (
        ["user: Where?", "assistant: Kyoto", "-assistant: Osaka"],
        [],
    )


def test_going_back_to_a_branch_brings_it_back_but_an_older_export_does_not(memory, tmp_path):
    def imported(nodes, current):
        memory.import_paths([save(tmp_path / "c.json", [conversation("c", nodes, current_node=current)])])
        return shown(stored(memory)["c"][1:])

    assert imported(BRANCHED, "old") == ["assistant: Osaka"]
    assert imported(BRANCHED, "new") == ["-assistant: Osaka", "assistant: Kyoto"]
    assert imported(BRANCHED, "old") == ["assistant: Osaka", "-assistant: Kyoto"]
    latest = imported([*BRANCHED, node("more", "new", "user", "When?", 20)], "more")
    assert latest == ["-assistant: Osaka", "assistant: Kyoto", "user: When?"] == imported(BRANCHED, "old")


def test_only_dialogue_is_kept_of_a_chatgpt_conversation(export):
    voice = {"content_type": "audio_transcription", "text": "Hello"}
    cited = 'In \ue200entity\ue202["city","Kyoto","Japan"]\ue201【3†source】. '
    cited += "\ue200cite\ue202turn0search1\ue201【注】"
    steps = [
        ("user", "", {"content": {"content_type": "user_editable_context", "user_profile": "x"}}),
        ("user", "x", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("user", "", {"content": {"content_type": "multimodal_text", "parts": [voice, None]}}),
        ("assistant", "", {"content": {"content_type": "thoughts", "parts": ["x"]}}),
        ("assistant", "Likes x", {"recipient": "bio"}),
        ("tool", "x", {}),
        ("assistant", cited, {"create_time": None}),
    ]
    nodes = [node(str(n + 1), str(n), role, text, **more) for n, (role, text, more) in enumerate(steps)]
    [session], notices = export({"conversations": [conversation("c", nodes)]})
    assert (shown(session.messages), notices) == (["user: Hello", "assistant: In Kyoto.【注】"], [])


def test_excluded_empty_and_broken_conversations_are_reported(export):
    [[good]] = chatgpt("good", "a")
    loop = conversation("loop", [node("1", "2", "user", "a"), node("2", "1", "user", "b")])
    sessions, notices = export(
        [{"id": "bare", "current_node": None}, good | {"is_do_not_remember": True}, loop, good]
    )
    assert [session.id for session in sessions] == ["good"]
    assert [(notice.lost, notice.reason) for notice in notices] == [
        (True, "conversation 3: message '2' is its own ancestor"),
        (False, "left out 1 conversation that ChatGPT was told not to remember"),
        (False, "no dialogue in 1 conversation"),
    ]


def test_a_chat_marked_after_its_import_is_withdrawn(memory, tmp_path):
    chat = conversation("c", [node("q", "root", "user", "I am allergic to walnuts.")])
    old = save(tmp_path / "old.json", [[chat]])
    new = save(tmp_path / "new.json", [[chat | {"is_do_not_remember": True}]])
    for files in ([old, new], [new, old]):
        assert (memory.import_paths(files).commit, stored(memory)) == (None, {})
    memory.import_paths([old])
    memory.dream()
    assert "walnuts" in memory.context("What am I allergic to?").text
    assert memory.import_paths([new]).closed
    for file in (new, old):
        assert memory.import_paths([file]).commit is None
    assert shown(stored(memory)["c"]) == ["-user: I am allergic to walnuts."]
    assert not memory.search("walnuts", area="sessions")
    assert memory.lint().ok


def test_ids_that_recur_between_conversations_are_not_copies(memory, tmp_path):
    chats = [conversation(name, [node("msg-1", "root", "user", name)]) for name in "ab"]
    assert memory.import_paths([save(tmp_path / "c.json", [chats])]).added == 2


def chat(*messages, **more):
    return {"uuid": "c", "chat_messages": list(messages), **more}


def message(sender, text, second=0, **more):
    return {"uuid": text, "sender": sender, "text": text, "created_at": at(second), **more}


def test_claude_ai_messages_are_put_in_order(export):
    timed = [message("human", "c", 9), message("assistant", "b"), message("human", "a")]
    indexed = [message("human", text, index=index) for text, index in (("c", 2), ("a", 0), ("b", "1"))]
    at_once = [message(sender, text) for sender, text in (("human", "a"), ("assistant", "b"), ("human", "c"))]
    for session in export([chat(*timed), chat(*indexed), chat(*at_once)])[0]:
        assert [parsed.text for parsed in session.messages] == ["a", "b", "c"]


@pytest.mark.parametrize(("leaf", "texts"), [(None, "B b -A -a"), ("a", "A a -B -b")])
def test_claude_ai_branches(export, leaf, texts):
    root = "00000000-0000-4000-8000-000000000000"
    steps = [("human", "A", root), ("assistant", "a", "A"), ("human", "B", root), ("assistant", "b", "B")]
    messages = [message(who, text, n, parent_message_uuid=up) for n, (who, text, up) in enumerate(steps)]
    [session], _ = export(chat(*messages, current_leaf_message_uuid=leaf))
    assert ["-" * parsed.withdrawn + parsed.text for parsed in session.messages] == texts.split()


def test_claude_ai_thinking_artifacts_and_attachments_are_not_dialogue(export):
    inline = (
        'Yes.<antThinking>hm</antThinking> Here:<antArtifact title="Plan">steps</antArtifact><antThinking>cut'
    )
    blocks = [
        {"type": "thinking", "thinking": "hm"},
        {"type": "tool_use", "name": "search", "input": {"q": "tea"}},
        {"type": "tool_result", "name": "search", "content": [{"type": "text", "text": "found"}]},
        {"type": "text", "text": "Green."},
    ]
    [session], notices = export(
        chat(
            message("human", "Read it", attachments=[{"file_name": "a.txt", "extracted_content": "I am Bo"}]),
            message("assistant", inline, 1),
            message("assistant", "hm Green.", 2, content=blocks),
            message("assistant", "```\nThis block is not supported on your current device yet.\n```\nBye", 3),
        )
    )
    assert not notices
    assert shown(session.messages) == [
        *("user: Read it", "tool: a.txt\nI am Bo", "assistant: Yes.\n\nHere:"),
        *("tool: title: Plan\ncontent: steps", "tool: q: tea", "tool: found", "assistant: Green."),
        "assistant: Bye",
    ]
