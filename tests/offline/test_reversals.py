"""The offline engine closes statements that were later reversed. Every conversation here is invented."""

import pytest
from offline.wikis import by
from support import session

from brain import Memory


def said(day, *messages, **more):
    return session(f"s{day}", *messages, started=f"2025-03-{day:02}T10:00:00Z", **more)


def find_claim(wiki, words):
    (match,) = (
        claim
        for claim in wiki.memory.claims(all=True)
        if words in claim.text and any(file.startswith("notes/") for file in claim.files)
    )
    return match


def closed(wiki):
    return sorted(
        claim.citations[0].quote for claim in wiki.memory.claims(all=True) if claim.status != "current"
    )


TASTES = (
    said(1, "I love jazz."),
    said(5, "I no longer like jazz.", "I'm really into opera."),
    said(9, "I don't like opera any more."),
)


# Both pairs of a statement and its reversal are dreamt together, in order, and in reverse.
@pytest.mark.parametrize("batches", [[(0, 1, 2)], [(0,), (1,), (2,)], [(2,), (1,), (0,)]])
def test_any_order_of_dreaming_closes_the_same(wiki, batches):
    for batch in batches:
        wiki.dream(*(TASTES[index] for index in batch))
    jazz, opera, last = (find_claim(wiki, words) for words in ("I love jazz", "into opera", "any more"))
    assert [(claim.status, claim.by) for claim in (jazz, opera, last)] == [
        ("ended", find_claim(wiki, "no longer").id),
        ("ended", last.id),
        ("current", None),
    ]
    assert "~~“I love jazz.” (2025-03-01)~~ Ended 2025-03-05." in wiki.section("owner", "History")
    assert "ended=2025-03-05" in wiki.section("owner", "History")
    assert "~~" not in wiki.page("owner").partition("## History")[0]
    assert wiki.passes_lint()


def test_what_is_said_after_a_correction_stands(wiki):
    wiki.dream(said(1, "I love jazz."), said(5, "I no longer like jazz."), said(9, "I love jazz."))
    assert [claim.text for claim in wiki.noted()] == ["“I love jazz.” (2025-03-01)"]


def test_a_much_repeated_claim_outlives_an_old_correction(wiki):
    wiki.dream(*(said(day, "I love jazz.") for day in (*range(1, 14), 20)))
    wiki.dream(said(15, "I no longer like jazz."))
    assert find_claim(wiki, "I love jazz").status == "current"


def test_without_times_only_turns_give_an_order(wiki):
    undated = (["I love jazz."], ["I no longer like jazz."], ["I love opera.", "I no longer like opera."])
    wiki.dream(*({**session(f"u{n}", *messages), "started": None} for n, messages in enumerate(undated)))
    assert closed(wiki) == ["I love opera."]


def test_only_the_same_speaker_and_project_correct(wiki):
    wiki.dream(
        said(2, by("Ann", "I love jazz."), by("Bob", "I no longer like jazz.")),
        said(3, "We use Jest.", project="/src/shop"),
        said(4, "We use Jest.", project="/src/blog"),
        said(5, "We switched from Jest to Vitest.", project="/src/blog"),
    )
    assert [(claim.project, claim.facts) for claim in wiki.memory.claims(all=True) if claim.by] == [
        ("/src/blog", ("uses(blog, jest)",))
    ]
    assert "We use Jest" in wiki.section("blog", "History")


def liked(wiki):
    return {fact for claim in wiki.noted() for fact in claim.facts}


@pytest.mark.parametrize("step", [1, -1])
def test_a_claim_corrected_in_part_leaves_the_rest(wiki, step):
    for talk in (said(1, "I love jazz and opera."), said(2, "I no longer like jazz."))[::step]:
        wiki.dream(talk)
    assert liked(wiki) == {"likes(owner, opera)"}
    assert "“I love” … “opera.”" in wiki.page("owner").partition("## History")[0]
    wiki.dream(said(3, "I no longer like opera."))
    assert find_claim(wiki, "… “opera").by == find_claim(wiki, "longer like opera").id
    assert liked(wiki) == set()
    assert wiki.passes_lint()


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [("jazz", "tango", "opera"), ("opera", "jazz", "tango"), ("opera", "tango", "jazz")],
)
def test_the_rest_can_be_corrected_in_part_again(wiki, first, second, left):
    wiki.dream(said(1, "I love jazz, opera and tango."), said(2, f"I no longer like {first}."))
    wiki.dream(said(3, f"I no longer like {second}."))
    assert liked(wiki) == {f"likes(owner, {left})"}
    [rest] = (claim.text for claim in wiki.noted() if "I love" in claim.text)
    assert left in rest and first not in rest and second not in rest


def test_retracting_a_correction_reopens_the_claim(wiki):
    wiki.dream(said(1, "I love jazz."), said(2, "I no longer like jazz."))
    wiki.memory.retract(find_claim(wiki, "no longer").id)
    wiki.dream(said(3, "I love sushi."))
    assert find_claim(wiki, "I love jazz").status == "current"
    assert "I love jazz" in wiki.page("owner").partition("## History")[0]


def test_closings_over_the_cap_wait_for_the_next_dream(wiki):
    liked = ["jazz", "opera", "sushi", "chess", "rowing", "olives", "poetry", "tango"]
    wiki.dream(said(1, *(f"I love {thing}." for thing in liked)))
    assert wiki.dream(said(2, *(f"I no longer like {thing}." for thing in liked))).closed == 5
    assert wiki.dream().closed == 3
    assert wiki.page("owner").count("~~“") == wiki.section("owner", "History").count("~~“") == 8


def test_equal_purchases_on_two_days_are_two_facts(wiki):
    wiki.dream(*(said(day, "I spent $4 on coffee today.") for day in (1, 2)))
    assert sorted(fact for claim in wiki.noted() for fact in claim.facts) == [
        f"spent(owner, coffee, 4, 2025-03-0{day})" for day in (1, 2)
    ]


def employers(memory: Memory):
    return [fact for claim in memory.claims() for fact in claim.facts if fact.startswith("works_at")]


def test_a_job_can_be_returned_to(wiki):
    wiki.dream(said(1, "I work at Acme."), said(5, "I now work at Globex."), said(9, "I work at Acme."))
    assert employers(wiki.memory) == ["works_at(owner, acme)"]
    assert wiki.page("owner").partition("## History")[0].count("work at") == 1


@pytest.mark.parametrize("step", [1, -1])
def test_a_month_does_not_predate_the_old_job(wiki, step):
    for talk in (said(5, "I work at Acme."), said(25, "I started working at Globex in March."))[::step]:
        wiki.dream(talk)
    assert employers(wiki.memory) == ["works_at(owner, globex)"]


def test_leaving_a_job_ends_it_and_a_new_one_supersedes_it(wiki):
    wiki.dream(said(1, "I work at Acme.", "I live in Berlin."))
    wiki.dream(said(5, "I no longer work at Acme.", "I just moved from Berlin to Lisbon."))
    assert [find_claim(wiki, words).status for words in ("I work at", "I live in")] == ["ended", "superseded"]


@pytest.mark.parametrize("way", ["said", "remembered"])
def test_moving_house_leaves_the_allergy_that_was_stated_with_it(wiki, way):
    both = "I live in Leeds and I am allergic to penicillin."
    if way == "said":
        wiki.dream(said(1, both))
        wiki.dream(said(5, "I live in York."))
    else:
        wiki.memory.remember(both, since="2020")
        wiki.memory.remember("I moved to Munich.")
        wiki.dream()
    current = wiki.page("owner").partition("## History")[0]
    assert "“I am allergic to penicillin.”" in current and "Leeds" not in current
    assert len(wiki.memory.query("lives_in(owner, Place)")) == 1
    assert wiki.passes_lint()


def test_of_two_homes_stated_on_one_day_the_later_holds(wiki):
    wiki.dream(said(1, "I live in Leeds.", "I live in York."))
    assert closed(wiki) == ["I live in Leeds."]


def test_a_country_does_not_supersede_a_town(wiki):
    wiki.dream(said(1, "I live in Leeds."), said(2, "I live in England."))
    assert closed(wiki) == []
