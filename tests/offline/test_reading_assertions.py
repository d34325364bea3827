"""The facts in a sentence, and which sentences overturn which. All are invented."""

from datetime import UTC, date, datetime

import pytest
from dream.offline.reading import assertions, read

from brain.formats.session import Session, Turn
from brain.logic.parser import parse_fact
from dream.offline import facts, wording

NOON = datetime(2025, 6, 11, 12, tzinfo=UTC)


def claims_of(text, project=None, speaker=None, started=NOON):
    session = Session("s", (Turn(1, "user", text, speaker),), project=project, started=started)
    return [
        facts.with_facts(wording.claim_for(session, "transcript.md", seen), session, seen)
        for seen in read(session).observations
    ]


@pytest.mark.parametrize(
    ("text", "since", "expected"),
    [
        ("I work at Acme Ltd as a designer.", "2025-06-11", ["works_at(owner, acme)"]),
        ("I've worked at Globex since 2019.", "2019", ["works_at(owner, globex)"]),
        ("I joined Northwind in March as an engineer.", "2025-03", ["works_at(owner, northwind)"]),
        ("I work at 3M.", "2025-06-11", ['works_at(owner, "3M")']),
        ("I used to work at Acme, but now I work at Globex.", "2025-06-11", ["works_at(owner, globex)"]),
        ("We moved from Berlin to Lisbon in 2021.", "2021", ["lives_in(owner, lisbon)"]),
        ("I live in Lisbon, Portugal with my wife.", "2025-06-11", ["lives_in(owner, lisbon)"]),
        (
            "I live in Rome and work at Acme.",
            "2025-06-11",
            ["lives_in(owner, rome)", "works_at(owner, acme)"],
        ),
        ("I love jazz and opera.", "2025-06-11", ["likes(owner, jazz)", "likes(owner, opera)"]),
        ("I love Pride and Prejudice.", "2025-06-11", ["likes(owner, pride_and_prejudice)"]),
        ("I love books about war.", "2025-06-11", ["likes(owner, books_about_war)"]),
        ("I hate hot and dry places.", "2025-06-11", ["dislikes(owner, hot_and_dry_places)"]),
        ("I prefer trains to planes.", "2025-06-11", ["likes(owner, trains)"]),
        ("I don't like coffee after lunch.", "2025-06-11", ["dislikes(owner, coffee_after_lunch)"]),
        ("I used to hate olives, but now I love them.", "2025-06-11", ["likes(owner, olives)"]),
        ("I spent $4.50 on coffee this morning.", "2025-06-11", ["spent(owner, coffee, 4.5, 2025-06-11)"]),
        (
            "Yesterday, I paid 30 euros for a haircut.",
            "2025-06-10",
            ["spent(owner, haircut, 30, 2025-06-10)"],
        ),
        ("I bought a bike for $1,200 on 3 May.", "2025-05-03", ["spent(owner, bike, 1200, 2025-05-03)"]),
        ("I grabbed lunch today, it was $12.", "2025-06-11", ["spent(owner, lunch, 12, 2025-06-11)"]),
        ("I walked 8,200 steps today.", "2025-06-11", ["measured(owner, steps, 8200, 2025-06-11)"]),
        ("I went to the dentist yesterday.", "2025-06-10", ['did(owner, "went to the dentist", 2025-06-10)']),
    ],
)
def test_a_plain_statement_gives_facts(text, since, expected):
    (claim,) = claims_of(text)
    assert (claim.since, list(claim.facts)) == (since, expected)
    assert [str(parse_fact(fact)) for fact in claim.facts] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We use Redis for caching and Postgres for orders.", ["uses(shop, redis)", "uses(shop, postgres)"]),
        ("We switched from Jest to Vitest.", ["uses(shop, vitest)"]),
        ("We now use Bun instead of Deno.", ["uses(shop, bun)"]),
        ("I use Neovim.", ["uses(nadia_k, neovim)"]),
        ("Ann uses Postgres.", ["uses(ann, postgres)"]),
        ("Always use pnpm, not npm.", []),
        ("We decided to use Kafka.", []),
    ],
)
def test_a_tool_is_its_users(text, expected):
    (claim,) = claims_of(text, project="/src/shop", speaker="Nadia K.")
    assert list(claim.facts) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I worked at Initech in 2015.",
        "I used to live in Berlin.",
        "I'm starting at Hooli next month.",
        "I start working at Hooli in August.",
        "I will move to Berlin in August.",
        "I moved to Paris for college.",
        "I moved to Paris in 2010 and left in 2012.",
        "I lived in Paris for three years.",
        "I'm living in Oslo until March.",
        "I live in Portugal.",
        "I joined Toastmasters last week.",
        "I also work at Starbucks on weekends.",
        "I work at Acme and Globex.",
        "I don't work at Acme.",
        "My sister works at Acme.",
        "My sister thinks I love jazz.",
        'My son wrote "I love broccoli" on the fridge.',
        "I love jazz if it is live.",
        "I don't hate jazz.",
        "I love the hope and love theme.",
        "I loved sardines as a kid.",
        "I love how he blends action, mystery and romance.",
        "I spent $40 on books last week.",
        "I paid $40 for books every month.",
        "I once paid $300 for a hat.",
        "I went to Paris with my sister.",
    ],
)
def test_what_is_not_plain_gives_none(text):
    assert [claim.facts for claim in claims_of(text) if claim.facts] == []


def test_an_undated_session_gives_no_dates():
    found = claims_of("I work at Acme. I spent $5 on coffee.", started=None)
    assert [(claim.facts, claim.since) for claim in found] == [(("works_at(owner, acme)",), None), ((), None)]


def overturns(earlier, later):
    old, new = (assertions(each, date(2025, 6, 11)) for each in (earlier, later))
    assert old.standing, earlier
    return not old.says_more and all(any(each.overturns(one) for each in new.stances) for one in old.standing)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I love jazz.", "I no longer like jazz."),
        ("I love jazz.", "I used to love jazz, but it bores me now."),
        ("I'm a big fan of Le Guin's novels.", "I've gone off Le Guin."),
        ("I love how Le Guin builds worlds.", "I'm not into Le Guin any more."),
        ("I love music from the 1970s.", "I don't enjoy 70s music anymore."),
        ("I love jazz.", "I used to love jazz. But now it bores me."),
        ("I love jazz; the rhythms are wonderful.", "Jazz doesn't appeal to me anymore."),
        ("My favourite author is Le Guin.", "While I used to adore books by Le Guin, now they bore me."),
        (
            "I've been listening to Elbow a lot, and I love them.",
            "I know I said I loved Elbow, but not any more.",
        ),
        ("I love jazz.", "My taste has shifted from jazz to opera."),
        ("I'm fascinated by Gothic novels.", "I'm not that into Gothic novels anymore."),
        ("I've never been a fan of opera.", "I used to think I hated opera, but I love it now."),
        ("I can't stand olives.", "I've grown to love olives."),
        ("I no longer like jazz.", "I love jazz again."),
        ("I prefer tabs over spaces.", "I now prefer spaces over tabs."),
        ("I'm vegetarian.", "I'm no longer a vegetarian."),
        ("I drink coffee every morning.", "I stopped drinking coffee."),
        ("I drink coffee every morning.", "I switched from coffee to tea."),
        ("We use Redis for caching.", "We dropped Redis."),
        ("We use Redis for caching.", "We switched from Redis to Memcached for caching."),
        ("Always use pnpm.", "We replaced pnpm with Bun."),
    ],
)
def test_a_correction_overturns(earlier, later):
    assert overturns(earlier, later)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I love jazz.", "I love opera."),
        ("I love jazz.", "My brother no longer likes jazz."),
        ("I love jazz.", "I used to love jazz, and now I still do."),
        ("I love jazz.", "I used to like jazz, but now I love it."),
        ("I love rowing.", "I used to love rowing, but I haven't had time lately."),
        ("I love jazz.", "Maybe I no longer like jazz."),
        ("I love jazz.", "I don't like jazz as much any more."),
        ("I love coffee.", "I don't like coffee after lunch."),
        ("I love coffee.", "I stopped drinking coffee."),
        ("I love coffee shops.", "I no longer like coffee."),
        ("I love hot dogs.", "I no longer like dogs."),
        ("I love Italian films.", "I no longer like Italian music."),
        ("I love books about war.", "I hate war."),
        ("I love jazz and opera.", "I no longer like jazz."),
        ("I love jazz and my sister lives in Rome.", "I no longer like jazz."),
        ("We use Redis for caching.", "We no longer use Redis for queues."),
        ("We use Redis for caching and Postgres for orders.", "We dropped Redis."),
        ("I love jazz, and Tomas plays the drums.", "I no longer like jazz."),
        ("I love jazz but I sing in a choir.", "I no longer like jazz."),
        ("We use Redis, and the queue is drained every night.", "We dropped Redis."),
        ("We use Redis.", "The API no longer uses Redis."),
        ("We use Jest.", "We haven't switched from Jest to Vitest."),
        ("We use Jest.", "We should switch from Jest to Vitest."),
        ("We use Jest.", "We switched from Jest to Vitest, but then switched back."),
        ("We use C++.", "We no longer use C#."),
        ("We use Python 3.12.", "We no longer use Python 3.9."),
        ("Ann uses Postgres.", "Bob no longer uses Postgres."),
    ],
)
def test_when_unsure_both_stand(earlier, later):
    assert not overturns(earlier, later)
