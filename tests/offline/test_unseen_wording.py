"""The figures that docs/benchmarks.md gives for decisions and to-dos.

A model that had not seen the cues wrote and labelled the cases, in the voices of twelve invented developers.
Whoever tunes a cue on them must have new ones written.
"""

import json
from collections import Counter
from pathlib import Path

from offline.wikis import work

CASES = json.loads(Path(__file__).with_name("unseen_wording.json").read_text(encoding="utf-8"))


def test_what_is_kept_and_closed_of_words_that_the_cues_were_not_made_for(wiki):
    pairs, passing = CASES["pairs"], CASES["passing"]
    wiki.dream(
        *(work(1, each["earlier"], f"p{n}") for n, each in enumerate(pairs)),
        *(work(2, each["later"], f"p{n}") for n, each in enumerate(pairs)),
        *(work(1, each, f"other{n}") for n, each in enumerate(passing)),
    )
    claims = [each for each in wiki.memory.claims(all=True) if not each.text.startswith(("Asked", "Reply"))]
    kept = {each.citations[0].session for each in claims}
    closed = {each.citations[0].session for each in claims if each.status != "current"}
    kinds = Counter(each["kind"] for n, each in enumerate(pairs) if f"p{n}-1" in kept)
    rightly = Counter(each["closes"] for n, each in enumerate(pairs) if f"p{n}-1" in closed)
    assert kinds == {"decision": 42, "todo": 26}
    assert rightly == {True: 2}
    assert sum(each.startswith("other") for each in kept) == 2
