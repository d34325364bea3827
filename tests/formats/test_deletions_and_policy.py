"""The deletion log and brain.toml."""

import pytest
from hypothesis import given
from markdown_samples import texts

from brain.errors import FormatError
from brain.formats import deletions
from brain.formats.deletions import Deletion
from brain.formats.encoding import storable
from brain.formats.policy import Policy


@given(texts.map(storable).filter(bool))
def test_any_session_id_survives_the_deletion_log(name):
    entry = Deletion("2026-06-01", "retracted", "7hq2m4xk5t", session=name, turn=3, span=(0, 9))
    data = deletions.amend(b"Mine.\r\n", [entry, entry])
    assert deletions.parse(data) == [entry]
    assert deletions.amend(data, drop=[entry]) == b"Mine.\r\n"


def test_a_reformatted_entry_still_counts_and_can_be_removed():
    data = b"# Log\n  *   2026-06-01 forgotten `session=s1` at my request\n"
    (entry,) = deletions.parse(data)
    assert entry.covers("s1", 4, (0, 5)) and not entry.covers("s2", 4, (0, 5))
    assert deletions.amend(data, drop=[entry]) == b"# Log\n"


@pytest.mark.parametrize("rest", [b"session=s1", b"`session=s1", b"`turn=x`", b"`session=caf\xe9`"])
def test_a_damaged_entry_is_an_error(rest):
    with pytest.raises(FormatError, match=r"deletions\.md:2"):
        deletions.parse(b"# Log\n- 2026-06-01 forgotten " + rest)


def test_a_span_covers_a_quote_that_shares_half_of_the_shorter():
    entry = Deletion("2026-06-01", "retracted", session="s1", turn=1, span=(10, 20))
    assert [entry.covers("s1", 1, span) for span in ((0, 99), (15, 40), (16, 40))] == [True, True, False]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_policy_is_read_however_it_was_saved(codec, newline):
    text = 'format = 1\nowner = "Zoë"\nlater = 1\n[policy]\npage_claims = 7\n'
    assert Policy.parse(text.replace("\n", newline).encode(codec)) == Policy(owner="Zoë", page_claims=7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "format = 1"),
        ("format = 2", "Upgrade"),
        ("format = 1\nowner = Ann", "line 2"),
        ("format = 1\nmax_closed_share = true", "from 0 to 1"),
        ("format = 1\nrequire_review = 'yes'", "true or false"),
        ("format = 1\n[[policy]]", "table"),
    ],
)
def test_a_bad_policy_names_its_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        Policy.parse(text.encode())
