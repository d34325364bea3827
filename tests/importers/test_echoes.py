from support import imported, session
from transcripts import stored


def shell(name, command, output):
    call = {"id": "c1", "type": "function", "function": {"name": "Bash", "arguments": {"command": command}}}
    result = {"role": "tool", "tool_call_id": "c1", "content": output}
    return session(name, "Look it up.", {"role": "assistant", "tool_calls": [call]}, result)


def test_what_a_shell_printed_from_a_memory_is_not_stored_again(memory):
    cases = [
        ("brain search pizza", "I like pineapple", False),
        ('cd x && ~/bin/brain --memory "my memory" why abc | head', "I like pineapple", False),
        ("cat ~/m/sessions/2026/03/s0/transcript.md", "> I like pineapple", False),
        ("grep -r pizza .", "sessions/2026/03/s0/transcript.md:> I like pineapple", False),
        ("cat ~/m/knowledge/entities/ann.md", "- Ann likes pineapple. <!-- c:aaaaaaaaaa -->", False),
        ("cat notes/lunch.md", "- Buy pineapple.", True),
        ("grep brain search.py", "pineapple = brain()", True),
        ("ls sessions/", "pineapple.txt", True),
    ]
    imported(memory, *(shell(f"s{n}", command, output) for n, (command, output, _) in enumerate(cases)))
    sessions = stored(memory)
    for n, (command, _, is_stored) in enumerate(cases):
        _, call, result = sessions[f"s{n}"]
        assert command in call.text
        assert ("pineapple" in result.text) == is_stored, command
