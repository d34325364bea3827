"""A shared memory with everything that the viewer shows, and some text that it must hide."""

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
