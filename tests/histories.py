"""A small memory about an invented person, after a Dream, for tests of agents' access."""

from support import imported, session


def fill(memory):
    imported(
        memory,
        session("hello", "I work at Fernhill. I live in Ghent.", started="2026-01-05T09:00:00Z"),
        session(
            "pottery",
            "My sister Ines loves pottery.",
            ("assistant", "A kiln workshop in Delft would suit her."),
            started="2026-02-07T09:00:00Z",
        ),
        session("sesame", "I'm allergic to sesame.", started="2026-03-02T09:00:00Z"),
    )
    memory.dream()
    return memory


POTTERY = "sessions/2026/02/pottery/transcript.md"
