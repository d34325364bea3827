"""Repeating a `remember`, and ending what it said."""

import pytest

from brain import UsageError


def test_the_same_request_again_changes_nothing_while_its_claim_stands(memory):
    def remember(**more):
        return memory.remember("I like tea", facts=["likes(owner, tea)"], **more)

    first, again = remember(), remember()
    assert (again.id, again.session, again.files, again.commit) == (
        first.id,
        first.session,
        first.files,
        None,
    )
    assert memory.status().sessions == 1
    assert remember(subject="Tea").commit
    memory.retract(first.id, ended=True)
    assert remember().id != first.id


@pytest.mark.parametrize("facts", [[], ["likes(owner, tea)"]])
def test_a_claim_ends_no_earlier_than_the_day_on_which_it_was_said(memory, facts):
    claim = memory.remember("I like tea", facts=facts)
    with pytest.raises(UsageError, match="--since and --until"):
        memory.retract(claim.id, at="2020")
    day = memory.search("tea", area="sessions")[0].date
    assert memory.retract(claim.id, at=day).closed == (claim.id,)
