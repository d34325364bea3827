"""A damaged file is blamed for its own fault, and one that is only a cache stops nothing."""

import pytest

from brain.doctor.run import doctor
from brain.errors import FormatError
from brain.progress import silent
from brain.store.git import Git
from dream.review import audit
from dream.review.verdicts import parse_verdicts


def test_doctor_does_not_blame_the_index_for_the_deletion_log(memory):
    memory.search("bees")
    # As in a copy of the memory, whose index is built again.
    next(memory.path.glob(".brain/search-*/*/meta.json")).touch()
    with (memory.path / "deletions.md").open("a") as log:
        log.write("- 2026-01-01 forgotten session\n")
    with Git(memory.path) as git:
        states = {check.check: check.state for check in doctor(git).checks}
    assert (states["deletions"], states["index"]) == ("fault", "skipped")


def test_a_docket_that_a_power_cut_emptied_is_begun_again(memory):
    docket = memory.path / ".brain/docket.json"
    docket.parent.mkdir(exist_ok=True)
    docket.touch()
    with Git(memory.path) as git:
        assert audit.cases(git, 10, silent) == []
    assert docket.read_text() == '{"shown": {}, "judged": {}}'


def test_an_answer_nested_without_end_has_no_verdicts():
    with pytest.raises(FormatError, match="No verdicts"):
        parse_verdicts("[" * 1100)
