"""Facts and corrections through import, Dream and the gate. Every conversation here is invented."""

from itertools import permutations

import pytest
from offline.wikis import by
from support import session

from brain import Memory


def said(day, *messages, **more):
    return session(f"s{day}", *messages, started=f"2025-03-{day:02}T10:00:00Z", **more)


def claim(wiki, words):
    (found,) = (
        each
        for each in wiki.memory.claims(all=True)
        if words in each.text and any(file.startswith("notes/") for file in each.files)
    )
    return found


def closed(wiki):
    return sorted(
        each.citations[0].quote for each in wiki.memory.claims(all=True) if each.status != "current"
    )


TASTES = (
    said(1, "I love jazz."),
    said(5, "I no longer like jazz.", "I'm really into opera."),
    said(9, "I don't like opera any more."),
)


@pytest.mark.parametrize(
    "batches", [[TASTES], *([(each,) for each in order] for order in permutations(TASTES))]
)
def test_any_order_of_dreaming_closes_the_same(wiki, batches):
    for batch in batches:
        wiki.dream(*batch)
    jazz, opera, last = (claim(wiki, words) for words in ("I love jazz", "into opera", "any more"))
    assert [(each.status, each.by) for each in (jazz, opera, last)] == [
        ("ended", claim(wiki, "no longer").id),
        ("ended", last.id),
        ("current", None),
    ]
    assert "~~“I love jazz.” (2025-03-01)~~ Ended 2025-03-05." in wiki.section("owner", "History")
    assert "ended=2025-03-05" in wiki.section("owner", "History")
    assert "~~" not in wiki.page("owner").partition("## History")[0]
    assert wiki.sound()


def test_what_is_said_after_a_correction_stands(wiki):
    wiki.dream(said(1, "I love jazz."), said(5, "I no longer like jazz."), said(9, "I love jazz."))
    assert [each.text for each in wiki.noted()] == ["“I love jazz.” (2025-03-01)"]


def test_a_much_repeated_claim_outlives_an_old_correction(wiki):
    wiki.dream(*(said(day, "I love jazz.") for day in (*range(1, 14), 20)))
    wiki.dream(said(15, "I no longer like jazz."))
    assert claim(wiki, "I love jazz").status == "current"


def test_without_times_only_turns_give_an_order(wiki):
    undated = (["I love jazz."], ["I no longer like jazz."], ["I love opera.", "I no longer like opera."])
    wiki.dream(*({**session(f"u{n}", *each), "started": None} for n, each in enumerate(undated)))
    assert closed(wiki) == ["I love opera."]


def test_only_the_same_speaker_and_project_correct(wiki):
    wiki.dream(
        said(2, by("Ann", "I love jazz."), by("Bob", "I no longer like jazz.")),
        said(3, "We use Jest.", project="/src/shop"),
        said(4, "We use Jest.", project="/src/blog"),
        said(5, "We switched from Jest to Vitest.", project="/src/blog"),
    )
    assert [(each.project, each.facts) for each in wiki.memory.claims(all=True) if each.by] == [
        ("/src/blog", ("uses(blog, jest)",))
    ]
    assert "We use Jest" in wiki.section("blog", "History")


def liked(wiki):
    return {fact for each in wiki.noted() for fact in each.facts}


@pytest.mark.parametrize("step", [1, -1])
def test_a_claim_corrected_in_part_leaves_the_rest(wiki, step):
    for each in (said(1, "I love jazz and opera."), said(2, "I no longer like jazz."))[::step]:
        wiki.dream(each)
    assert liked(wiki) == {"likes(owner, opera)"}
    assert "“I love” … “opera.”" in wiki.page("owner").partition("## History")[0]
    wiki.dream(said(3, "I no longer like opera."))
    assert claim(wiki, "… “opera").by == claim(wiki, "longer like opera").id
    assert liked(wiki) == set()
    assert wiki.sound()


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [("jazz", "tango", "opera"), ("opera", "jazz", "tango"), ("opera", "tango", "jazz")],
)
def test_the_rest_can_be_corrected_in_part_again(wiki, first, second, left):
    wiki.dream(said(1, "I love jazz, opera and tango."), said(2, f"I no longer like {first}."))
    wiki.dream(said(3, f"I no longer like {second}."))
    assert liked(wiki) == {f"likes(owner, {left})"}
    [rest] = (each.text for each in wiki.noted() if "I love" in each.text)
    assert left in rest and first not in rest and second not in rest


def test_retracting_a_correction_reopens_the_claim(wiki):
    wiki.dream(said(1, "I love jazz."), said(2, "I no longer like jazz."))
    wiki.memory.retract(claim(wiki, "no longer").id)
    wiki.dream(said(3, "I love sushi."))
    assert claim(wiki, "I love jazz").status == "current"
    assert "I love jazz" in wiki.page("owner").partition("## History")[0]


def test_closings_past_the_cap_wait_for_the_next_dream(wiki):
    liked = ["jazz", "opera", "sushi", "chess", "rowing", "olives", "poetry", "tango"]
    wiki.dream(said(1, *(f"I love {each}." for each in liked)))
    assert wiki.dream(said(2, *(f"I no longer like {each}." for each in liked))).closed == 5
    assert wiki.dream().closed == 3
    assert wiki.page("owner").count("~~“") == wiki.section("owner", "History").count("~~“") == 8


def test_equal_purchases_on_two_days_are_two_facts(wiki):
    wiki.dream(*(said(day, "I spent $4 on coffee today.") for day in (1, 2)))
    assert sorted(fact for each in wiki.noted() for fact in each.facts) == [
        f"spent(owner, coffee, 4, 2025-03-0{day})" for day in (1, 2)
    ]


def employers(memory: Memory):
    return [fact for each in memory.claims() for fact in each.facts if fact.startswith("works_at")]


def test_a_job_can_be_returned_to(wiki):
    wiki.dream(said(1, "I work at Acme."), said(5, "I now work at Globex."), said(9, "I work at Acme."))
    assert employers(wiki.memory) == ["works_at(owner, acme)"]
    assert wiki.page("owner").partition("## History")[0].count("work at") == 1


@pytest.mark.parametrize("step", [1, -1])
def test_a_month_does_not_predate_the_old_job(wiki, step):
    for each in (said(5, "I work at Acme."), said(25, "I started working at Globex in March."))[::step]:
        wiki.dream(each)
    assert employers(wiki.memory) == ["works_at(owner, globex)"]


def test_leaving_a_job_ends_it_and_a_new_one_supersedes_it(wiki):
    wiki.dream(said(1, "I work at Acme.", "I live in Berlin."))
    wiki.dream(said(5, "I no longer work at Acme.", "I just moved from Berlin to Lisbon."))
    assert [claim(wiki, words).status for words in ("I work at", "I live in")] == ["ended", "superseded"]


@pytest.mark.parametrize("way", ["said", "remembered"])
def test_moving_house_leaves_the_allergy_that_was_told_with_it(wiki, way):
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
    assert wiki.sound()


def test_of_two_homes_told_on_one_day_the_later_holds(wiki):
    wiki.dream(said(1, "I live in Leeds.", "I live in York."))
    assert closed(wiki) == ["I live in Leeds."]


def test_a_country_does_not_supersede_a_town(wiki):
    wiki.dream(said(1, "I live in Leeds."), said(2, "I live in England."))
    assert closed(wiki) == []
