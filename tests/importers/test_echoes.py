import pytest
from support import imported, session


def shell(command, output):
    call = {"id": "c1", "type": "function", "function": {"name": "Bash", "arguments": {"command": command}}}
    result = {"role": "tool", "tool_call_id": "c1", "content": output}
    return session("s1", "Look it up.", {"role": "assistant", "tool_calls": [call]}, result)


@pytest.mark.parametrize(
    ("command", "output", "kept"),
    [
        ("brain search pizza", "I like pineapple", False),
        ('cd x && ~/bin/brain --memory "my memory" why abc | head', "I like pineapple", False),
        ("cat ~/m/sessions/2026/03/s0/transcript.md", "> I like pineapple", False),
        ("grep -r pizza .", "sessions/2026/03/s0/transcript.md:> I like pineapple", False),
        ("grep brain search.py", "pineapple = brain()", True),
        ("ls sessions/", "pineapple.txt", True),
    ],
)
def test_what_a_shell_printed_from_a_memory_is_not_stored_again(memory, command, output, kept):
    imported(memory, shell(command, output))
    assert bool(memory.search("pineapple")) == kept
    assert memory.search(command.split()[0])
