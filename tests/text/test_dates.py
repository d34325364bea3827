import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.text.dates import Period, find_dates, grammar, parse_period

WEDNESDAY = date(2025, 6, 4)


@pytest.mark.parametrize(
    ("text", "words", "start", "end"),
    [
        ("I left yesterday.", "yesterday", "2025-06-03", "2025-06-04"),
        ("the day before yesterday", "the day before yesterday", "2025-06-02", "2025-06-03"),
        ("Last Friday it rained", "Last Friday", "2025-05-30", "2025-05-31"),
        ("last Wednesday", "last Wednesday", "2025-05-28", "2025-05-29"),
        ("I'll call on Monday", "Monday", "2025-06-09", "2025-06-10"),
        ("I called on Monday", "Monday", "2025-06-02", "2025-06-03"),
        ("last week", "last week", "2025-05-26", "2025-06-02"),
        ("last weekend", "last weekend", "2025-05-31", "2025-06-02"),
        ("two weeks ago", "two weeks ago", "2025-05-18", "2025-05-25"),
        ("a few days ago", "a few days ago", "2025-05-30", "2025-06-03"),
        ("in 3 days", "in 3 days", "2025-06-07", "2025-06-08"),
        ("last March", "last March", "2025-03-01", "2025-04-01"),
        ("last June", "last June", "2024-06-01", "2024-07-01"),
        ("since September", "September", "2024-09-01", "2024-10-01"),
        ("next month", "next month", "2025-07-01", "2025-08-01"),
        ("last summer", "last summer", "2024-06-01", "2024-09-01"),
        ("in 2019", "2019", "2019-01-01", "2020-01-01"),
        ("on 1 June", "1 June", "2025-06-01", "2025-06-02"),
        ("on 29 February", "29 February", "2024-02-29", "2024-03-01"),
        ("May 8th, 2023", "May 8th, 2023", "2023-05-08", "2023-05-09"),
        ("in March last year", "March last year", "2024-03-01", "2024-04-01"),
        ("by the 15th.", "15th", "2025-06-15", "2025-06-16"),
        ("for three years", "three years", "2022-06-04", "2025-06-05"),
        ("at 2024-02-29T10:00:00Z", "2024-02-29T10:00:00Z", "2024-02-29", "2024-03-01"),
        ("2024-12", "2024-12", "2024-12-01", "2025-01-01"),
        ("31.1.2024", "31.1.2024", "2024-01-31", "2024-02-01"),
    ],
)
def test_dates_resolve(text, words, start, end):
    [mentions] = find_dates(text, WEDNESDAY)
    assert text[mentions.start : mentions.end] == words
    assert mentions.period == Period(date.fromisoformat(start), date.fromisoformat(end))


@pytest.mark.parametrize(
    "text",
    ["This may work", "these 2 may differ", "port 2048", "April called", "2025-13-40", "on the 3rd floor"],
)
def test_other_words_are_not_dates(text):
    assert find_dates(text, WEDNESDAY) == []


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("this weekend", ["2025-05-31", "2025-06-07"]),
        ("this Friday", ["2025-05-30", "2025-06-06"]),
        ("this spring", ["2025-03-01", "2026-03-01"]),
        ("this summer", ["2025-06-01"]),
        ("this week", ["2025-06-02"]),
        ("this past weekend", ["2025-05-31"]),
    ],
)
def test_this_means_the_last_or_the_next_unless_it_is_under_way(text, starts):
    [mentions] = find_dates(text, WEDNESDAY)
    assert sorted(str(period.start) for period in (mentions.period, mentions.alternative) if period) == starts


def test_without_a_time_only_whole_dates_resolve():
    assert [mentions.period for mentions in find_dates("yesterday, and in May 2020")] == [
        None,
        parse_period("2020-05"),
    ]


PIECES = ["last", "next", "in", "for", "9999", "0", "31", "few", "years", "ago", "February", "winter", "ſun"]


@given(st.lists(st.sampled_from(PIECES)).map(" ".join), st.none() | st.dates())
def test_mentions_never_overlap_and_periods_are_never_empty(text, today):
    mentions = find_dates(text, today)
    assert all(mentions[index - 1].end <= mentions[index].start for index in range(1, len(mentions)))
    assert all(mention.period is None or mention.period.days > 0 for mention in mentions)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("We haven't talked in a few days.", "duration"),
        ("It rained for the first time in three months.", "duration"),
        ("I haven't packed, and I leave in two days.", "relative"),
    ],
)
def test_a_negated_in_two_years_refers_to_the_past(text, kind):
    (mention,) = find_dates(text, date(2026, 3, 10))
    assert mention.kind == kind and (mention.period.start < date(2026, 3, 10)) == (kind == "duration")


@pytest.mark.parametrize(
    "text", ["on frıday", "THİS JUNE", "in sprıng 2020", "fıve days ago", "2 fortnıghts ago"]
)
def test_a_turkish_i_is_read_as_an_english_one(text):
    today = date(2025, 6, 4)
    (mention,) = find_dates(text, today)
    assert [mention] == find_dates(text.replace("ı", "i").replace("İ", "I"), today)


def test_no_rule_is_skipped_where_it_would_match(monkeypatch):
    heads = [
        "on the",
        "in",
        "in 2",
        "for two",
        "last",
        "the",
        "over the",
        "3",
        "2024-",
        "2024年",
        "1/2/",
        "Fall",
    ]
    tails = ["3rd", "MAY", "Sept. 4", "aprİl 2024", "2024", "05", "05-06", "5月", "weeks ago", "week before"]
    tails += ["weekend", "tues", "Friday", "spring", "night", "next day", "tomorrow", "this evening"]
    texts = [f"{head}{gap}{tail}." for head in heads for gap in ("", " ") for tail in tails]
    mentions, rules = [find_dates(text, WEDNESDAY) for text in texts], grammar._rules()
    assert all(any(re.search(rule.pattern, text, re.IGNORECASE) for text in texts) for rule in rules[:11])
    monkeypatch.setattr(grammar, "_rules", lambda: [rule._replace(signs=()) for rule in rules])
    assert [find_dates(text, WEDNESDAY) for text in texts] == mentions
