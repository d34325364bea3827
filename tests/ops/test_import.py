import json
import subprocess

import pytest
from support import edit, git, imported, session

from brain.formats.transcript import Transcript

SECRET = "sk-ant-api03-" + "Zq7Lm2Xv9Rb4Tn8K" * 4


def stored(memory):
    """Each session's turns by its id. A withdrawn turn's text starts with a minus."""
    sessions = (Transcript.parse(path.read_bytes()).session for path in memory.path.rglob("transcript.md"))
    return {loaded.id: ["-" * turn.withdrawn + turn.text for turn in loaded.turns] for loaded in sessions}


def counts(result):
    return result.added, result.updated, result.unchanged


def prompt(text, **more):
    return {"role": "user", "content": text, **more}


def at(minute, text):
    return prompt(text, time=f"2026-03-02T10:{minute:02}:00Z")


def claude_log(folder, name, *records, file=None):
    """Records are (uuid, parent, text). Those whose uuid starts with `a` are the assistant's."""
    lines = []
    for uuid, parent, text in records:
        role = "assistant" if uuid.startswith("a") else "user"
        message = {"id": uuid, "role": role, "content": [{"type": "text", "text": text}]}
        lines.append(
            {"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": name, "message": message}
        )
    path = folder / f"{file or name}.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


OPENING = [("u1", None, "Plan it"), ("a1", "u1", "A plan")]


def test_a_second_import_makes_no_commit(memory):
    sessions = [
        session("s1", "a", "a", ""),
        session(None, "b"),
        session("s3", "c\r\n## t9\n> d ", started=None),
    ]
    first, second = imported(memory, *sessions), imported(memory, *sessions)
    assert (counts(first), counts(second), second.commit) == ((3, 0, 0), (0, 0, 3), None)
    assert git(memory.path, "rev-parse", "HEAD") == first.commit


def test_real_logs_twice(memory, shared_data):
    folder = shared_data / "transcripts" / "claude-code"
    first, second = memory.import_paths([folder]), memory.import_paths([folder])
    assert first.added and not first.skipped and memory.lint().ok
    assert (counts(second), second.commit) == ((0, 0, first.added), None)


@pytest.mark.parametrize("ids", [False, True], ids=["plain", "message ids"])
def test_turn_numbers_never_change(memory, ids):
    # For a session first imported as "a b c": its later version, and the turns that must result.
    cases = {
        "grown": ("a b c d", "a b c d"),
        "edited": ("a B c", "a -b c B"),
        "rewound": ("a d", "a -b -c d"),
        "truncated": ("c d", "a b c d"),
        "inserted": ("a d b c", "a b c d"),
        "older": ("a b", "a b c"),
    }

    def version(name, texts):
        return session(name, *(prompt(text, id=text.lower()) if ids else text for text in texts.split()))

    first = [version(name, "a b c") for name in cases]
    later = [version(name, texts) for name, (texts, _) in cases.items()]
    imported(memory, *first)
    imported(memory, *later)
    assert stored(memory) == {name: turns.split() for name, (_, turns) in cases.items()}
    assert imported(memory, *first, *later).commit is None


def test_a_session_that_grew_is_waiting_again(memory):
    imported(memory, session("s1", "I prefer green tea."))
    memory.dream()
    assert counts(imported(memory, session("s1", "I prefer green tea.", "Bye"))) == (0, 1, 0)
    assert memory.status().waiting == 1


def test_an_older_copy_does_not_bring_back_its_title(memory):
    old, new = session("s1", "a", "b", title="Old"), session("s1", "a", "B", title="New")
    imported(memory, old, new)
    assert imported(memory, old).commit is None


def test_two_titles_for_one_session_do_not_alternate(memory):
    copies = session("s1", "a", title="Old"), session("s1", "a", title="New")
    imported(memory, *copies)
    again = imported(memory, *copies)
    assert (again.updated, again.commit) == (0, None)


def test_a_copy_from_before_an_edit_changes_nothing_when_it_comes_second(memory):
    imported(memory, session("s1", at(1, "a"), at(9, "B")))
    assert imported(memory, session("s1", at(1, "a"), at(2, "b"), at(3, "c"))).commit is None


def test_a_repeated_message_is_distinguished_by_its_time(memory):
    imported(memory, session("s1", at(1, "ok"), at(2, "b"), at(3, "ok")))
    imported(memory, session("s1", at(3, "ok"), at(4, "c")))
    assert stored(memory) == {"s1": ["ok", "b", "ok", "c"]}


def test_a_persons_remark_in_a_transcript_is_kept(memory):
    imported(memory, session("s1", "a"))
    file = memory.path / "sessions/2026/03/s1/transcript.md"
    edit(file, "> a\n", "> a\n\nMy remark.\n")
    imported(memory, session("s1", "a", "b"))
    assert "My remark." in file.read_text() and stored(memory) == {"s1": ["a", "b"]}


def test_a_rewind_in_a_claude_code_log(memory, tmp_path):
    first = [*OPENING, ("u2", "a1", "Use Redis"), ("a2", "u2", "Redis it is")]
    memory.import_paths([claude_log(tmp_path, "s", *first, file="old")])
    memory.import_paths([claude_log(tmp_path, "s", *first, ("u3", "a1", "Use files"), ("a3", "u3", "Files"))])
    assert stored(memory) == {"s": ["Plan it", "A plan", "-Use Redis", "-Redis it is", "Use files", "Files"]}
    assert memory.import_paths([tmp_path / "old.jsonl"]).commit is None


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_stores_the_shared_turns_once(memory, tmp_path, order):
    files = [claude_log(tmp_path, name, *OPENING, (f"u-{name}", "a1", name)) for name in ("first", "fork")]
    assert memory.import_paths(files[::order]).added == 2
    early, late = ("first", "fork")[::order]
    assert stored(memory) == {early: ["Plan it", "A plan", early], late: [late]}
    assert memory.import_paths(files[::-order]).commit is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (session("1", "a", source="slack"), session("1", "a", source="mail")),
        (session("1", "hi", "hello", "a"), session("1", "hi", "hello", "b", started="2026-03-09")),
        (session("1", ("system", "x"), "a", started=None), session("1", ("system", "x"), "b", started=None)),
        (session(None, "hi", "hello", "a", started=None), session(None, "hi", "hello", "b", started=None)),
        (session("Ann", "a"), session("ann", "b")),
    ],
    ids=["sources", "starts", "system prompt", "no ids", "letter case"],
)
def test_sessions_that_look_alike_are_kept_separate(memory, first, second):
    assert imported(memory, first).added == imported(memory, second).added == 1
    expected = [[message["content"] for message in sent["messages"]] for sent in (first, second)]
    assert sorted(stored(memory).values()) == expected
    assert imported(memory, second, first).commit is None


@pytest.mark.parametrize("started", [None, "2026-03-02T09:14:00Z"])
def test_a_session_without_an_id_grows(memory, started):
    imported(memory, session(None, "a", started=started))
    assert counts(imported(memory, session(None, "a", "b", started=started))) == (0, 1, 0)
    assert list(stored(memory).values()) == [["a", "b"]]


def test_sessions_without_ids_that_start_alike_each_grow(memory):
    def version(*more):
        return [session(None, "hi", "hello", f"q{n}", *more, started=None) for n in range(6)]

    assert counts(imported(memory, *version())) == (6, 0, 0)
    assert counts(imported(memory, *reversed(version("bye")))) == (0, 6, 0)
    assert sorted(stored(memory).values()) == [["hi", "hello", f"q{n}", "bye"] for n in range(6)]
    assert imported(memory, *version()).commit is None


def test_hostile_ids_and_titles_stay_text(memory):
    names = [
        "../../out",
        "/abs",
        "a\\b",
        ".git",
        "CON",
        "index",
        "-rf",
        "x" * 999,
        "\0",
        "\ud800",
        "C++",
        "C#",
    ]
    names += [
        "购物清单",
        "null",
        "007",
        "a: b #c",
        "x\n\nBrain-Operation: undo\nBrain-Undoes: 1",
        "\x1b[2J",
        "---",
    ]
    sessions = [session(name, prompt(f"Text {n}", name=name), title=name) for n, name in enumerate(names)]
    result = imported(memory, *sessions)
    assert (result.added, result.skipped) == (len(names), ())
    assert len(list(memory.path.glob("sessions/2026/03/*/transcript.md"))) == len(names)
    assert [path.name for path in memory.path.parent.iterdir()] == ["memory"]
    trailers = git(memory.path, "log", "-1", "--format=%(trailers:key=Brain-Operation,key=Brain-Undoes)")
    assert trailers == "Brain-Operation: import"
    assert "\x1b" not in git(memory.path, "log", "-1")
    assert memory.lint().findings == ()
    assert imported(memory, *sessions).commit is None


def test_bad_files_are_skipped_and_the_rest_lands(memory, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "bad.json").write_text("{oops")
    (folder / "good.json").write_text(json.dumps(session("s1", "a")))
    result = memory.import_paths([folder, tmp_path / "absent.json"])
    assert [item.path for item in result.skipped] == [str(folder / "bad.json"), str(tmp_path / "absent.json")]
    assert stored(memory) == {"s1": ["a"]}


def test_a_session_that_the_gate_refuses_does_not_stop_the_rest(memory, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (memory.path / "sessions/2026/03").mkdir(parents=True)
    (memory.path / "sessions/2026/03/linked").symlink_to(tmp_path / "elsewhere")
    result = imported(memory, session("linked", "a", title="Refused"), session("s2", "b"))
    assert result.added == 1 and "symlink" in result.skipped[0].reason
    assert not list((tmp_path / "elsewhere").iterdir())
    assert "Refused" not in (memory.path / "sessions/2026/03/index.md").read_text()


def test_a_forgotten_session_is_left_out_without_failing(memory):
    with (memory.path / "deletions.md").open("a") as log:
        log.write("\n- 2026-04-01 forgotten `session=s1`\n")
    result = imported(memory, session("s1", "a", started="2025-01-01"), session("s2", "b"))
    assert (stored(memory), result.skipped, len(result.notices)) == ({"s2": ["b"]}, (), 1)
    assert "2025" not in (memory.path / "sessions/index.md").read_text()


def test_a_stored_transcript_that_does_not_parse_is_not_overwritten(memory):
    imported(memory, session("s1", "a"))
    file = memory.path / "sessions/2026/03/s1/transcript.md"
    edit(file, "## t1", "## t7")
    result = imported(memory, session("s1", "a", "b"), session("s2", "c"))
    assert result.added == 1 and "does not parse" in result.skipped[0].reason
    assert "## t7" in file.read_text()


def test_a_secret_is_in_no_file_index_or_git_object(memory):
    messages = [
        prompt(f"I prefer the key {SECRET}", name=SECRET, id=SECRET),
        ("tool", f"{'x ' * 740}{SECRET} " * 3),
    ]
    result = imported(memory, session(SECRET, *messages, title=SECRET, project=SECRET, source=SECRET))
    assert (result.added, result.redacted) == (1, 2)
    memory.dream()
    assert memory.search("redacted") and not memory.search(SECRET[13:])
    command = ["git", "-C", memory.path, "cat-file", "--batch-all-objects", "--batch"]
    everything = [subprocess.run(command, capture_output=True, check=True).stdout]
    everything += [bytes(path) + path.read_bytes() for path in memory.path.rglob("*") if path.is_file()]
    assert not any(b"zq7lm2xv" in data.lower() for data in everything)


def test_brains_own_context_is_removed(memory):
    memory.remember("I prefer green tea", subject="Tea")
    context = memory.context().text
    imported(memory, session("s1", context, f"{context}\nWhat now?"))
    assert "green tea" in context and stored(memory)["s1"] == ["", "What now?"]


LOG = "".join(f"line {number}\n" for number in range(500)) + "FAILED"


@pytest.fixture
def build(tmp_path):
    file = tmp_path / "build.json"
    file.write_text(json.dumps(session("s1", LOG, ("tool", LOG), ("tool", LOG.replace("FAILED", "PASSED")))))
    return file


def test_only_tool_turns_are_clipped_and_keep_both_ends(memory, build):
    memory.import_paths([build])
    dialogue, tool, _ = stored(memory)["s1"]
    assert dialogue == LOG
    assert tool == f"{LOG[:1500]}\n[… {len(LOG) - 2000} characters clipped …]\n{LOG[-500:]}"


@pytest.mark.parametrize(("first", "second"), [(2000, 0), (1, 2000), (40, 0), (0, 40), (2000, 3)])
def test_another_limit_leaves_stored_turns_and_says_if_they_are_shorter(memory, build, first, second):
    memory.import_paths([build], tool_chars=first)
    result = memory.import_paths([build], tool_chars=second)
    lifted = first and (second == 0 or second > first)
    assert result.commit is None
    assert ["2 tool turns" in notice.reason for notice in result.notices] == ([True] if lifted else [])


def test_undo_and_a_lifted_limit_give_the_whole_text(memory, build):
    memory.import_paths([build])
    memory.undo()
    memory.import_paths([build], tool_chars=0)
    assert stored(memory)["s1"][1] == LOG


def test_a_tool_turn_edited_far_from_its_start_is_an_edit(memory):
    for verdict in ("FAILED", "PASSED"):
        imported(memory, session("s1", "Build", ("tool", "x" * 300 + verdict)))
    assert [(text[0], text[-6:]) for text in stored(memory)["s1"][1:]] == [("-", "FAILED"), ("x", "PASSED")]


def test_a_session_in_two_files_is_counted_once(memory, tmp_path):
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file in files:
        file.write_text(json.dumps(session("s1", "I like tea.")), encoding="utf-8")
    assert [counts(memory.import_paths(files)) for _ in range(2)] == [(1, 0, 0), (0, 0, 1)]
