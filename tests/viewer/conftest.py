"""A shared memory with everything that the viewer shows, and some text that it must hide."""

import json

import pytest
from support import imported, session

from brain import Memory

HOSTILE = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"

HAND_WRITTEN_PAGE = f"""---
title: "<b>Odd</b> \\"page\\""
type: concept
---

About [[nadia]] and [[nowhere]]. {HOSTILE}

<iframe src="https://example.invalid/"></iframe>

[run](javascript:document.title='ran') [local](file:///etc/passwd) [far](//example.invalid/)
![a picture](https://example.invalid/p.png) [a site](https://example.invalid/) `[[nadia]] [cite:1]`

| a |
|--:|
| 1 |
"""

CAT_PAGE = """---
title: Miso
type: entity
---

- [[nadia|Nadia]]'s cat Miso needs her vaccination every May. [cite:1] <!-- c:7hq2m4xk5t -->

[cite:1]: ../../sessions/2026/03/pets/transcript.md#t1 "My cat Miso needs her vaccination every May."
"""


@pytest.fixture(scope="session")
def viewed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewed")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(folder))
        with Memory.create(folder / "memory", owner="Nadia") as memory:
            first = f"I work at Fernhill. I adopted a cat named Miso last weekend. {HOSTILE}"
            aside = "Quokkas grin at tourists, as everybody knows."
            imported(
                memory,
                session(
                    "hello", ("assistant", aside), first, ("assistant", "Noted."), title="Quokkas grin at"
                ),
                session(
                    "pets", "I have a cat. My cat Miso needs her vaccination every May.", title="The vet"
                ),
            )
            memory.dream(embed=False)
            (memory.path / "knowledge/concepts").mkdir(exist_ok=True)
            (memory.path / "knowledge/concepts/odd.md").write_text(HAND_WRITTEN_PAGE, encoding="utf-8")
            (memory.path / "knowledge/entities/miso.md").write_text(CAT_PAGE, encoding="utf-8")
            for text, more in {
                "Nadia works at Northwind.": {"facts": "works_at(nadia, northwind)", "since": "2026-07-01"},
                "Nadia has left Fernhill.": {"when": "former_employer(nadia, fernhill)"},
                "Nadia lives in Porto.": {"facts": "lives_in(nadia, porto)", "since": "2026-07-01"},
                "Nadia lives in Braga.": {"facts": "lives_in(nadia, braga)", "since": "2026-07-01"},
            }.items():
                memory.remember(text, subject="Nadia", **more)
    return memory.path


@pytest.fixture(scope="session")
def exported(viewed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    with Memory.open(viewed) as memory:
        memory.export(folder)
    return folder


BILLING_PAGE = """---
title: Billing
type: concept
---

- Totals are kept in cents. [cite:1] <!-- c:aaaaaaaaa1 stored_in(totals, cents) -->
- The owner lives in Leeds. [cite:2] <!-- c:aaaaaaaaa2 -->
- Totals need no decimal type. <!-- c:aaaaaaaaa3 from=aaaaaaaaa1 -->

[cite:1]: ../../sessions/2026/03/work/transcript.md#t8 "Totals in `cart.py` are **kept in"
[cite:2]: ../../sessions/2026/03/health/transcript.md#t1 "I live in Leeds."
"""

SUMMARY = """---
title: Kept totals in cents
through: 9
---

- Totals in `cart.py` moved to cents. [cite:1] <!-- c:aaaaaaaaa4 -->

[cite:1]: transcript.md#t8 "kept in cents"
"""


def coding_log():
    """A Claude Code log that runs into a third day."""

    def call(name, **arguments):
        return "assistant", [{"type": "tool_use", "id": name, "name": name, "input": arguments}]

    def result(name, text, failed=False):
        return "user", [{"type": "tool_result", "tool_use_id": name, "content": text, "is_error": failed}]

    messages = [
        ("user", "Why is the total wrong?\n" + "a pasted line\n" * 60 + "Please fix it."),
        ("assistant", [{"type": "text", "text": "Let me look."}]),
        call("Read", file_path="/srv/shop/src/ledger.py"),
        result("Read", "def total(): ..."),
        call("Bash", command="pytest -q"),
        result("Bash", "Exit code 1\nFAILED: rounding", failed=True),
        ("user", "Go on."),
        (
            "assistant",
            [{"type": "text", "text": "## Done\n\nTotals in `cart.py` are **kept in cents** now."}],
        ),
        ("user", "Thanks."),
    ]
    records = (
        {
            "type": role,
            "sessionId": "work",
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}" if n else None,
            "cwd": "/srv/shop",
            "gitBranch": "fix/cents",
            "message": {"role": role, "content": content},
            "timestamp": f"2026-03-0{2 if n < 6 else 4}T09:0{n}:00Z",
        }
        for n, (role, content) in enumerate(messages)
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture(scope="session")
def worked(tmp_path_factory):
    """A coding session, a retracted sentence, two pages of one title, and over a page of sessions."""
    folder = tmp_path_factory.mktemp("worked")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(folder))
        with Memory.create(folder / "memory", owner="Nadia") as memory:
            (folder / "work.jsonl").write_text(coding_log(), encoding="utf-8")
            memory.import_paths([folder / "work.jsonl"])
            imported(
                memory,
                session("health", "Some facts.\n\n  I live in Leeds. I am allergic to penicillin."),
                *(session(f"pot{n}", f"Pot {n} is in the kiln.", title=f"Pot {n}") for n in range(55)),
            )
            for path, text in {
                "knowledge/concepts/billing.md": BILLING_PAGE,
                "knowledge/entities/billing-team.md": "---\ntitle: Billing\ntype: entity\n---\n\nA team.\n",
                "sessions/2026/03/work/summary.md": SUMMARY,
            }.items():
                (memory.path / path).parent.mkdir(exist_ok=True)
                (memory.path / path).write_text(text, encoding="utf-8")
            memory.retract("aaaaaaaaa2")
    return memory.path


@pytest.fixture(scope="session")
def worked_export(worked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("worked_export")
    with Memory.open(worked) as memory:
        memory.export(folder, transcripts=True)
    return folder
