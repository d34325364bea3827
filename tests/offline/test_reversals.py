"""A project's decisions reversed and to-dos done, and what the owner has remembered. All is invented."""

import pytest
from offline.wikis import work
from support import session

REDIS = "We decided to use Redis for the session cache."
HEROKU = "We deploy to Heroku with git push heroku main."
SQLITE = "We chose SQLite for storage."
CLEANUP = "TODO: we still need to add a cleanup job for expired sessions."

# What was said, what later closes it, and what does not. A bar parts two turns, and `A:` is the assistant.
CASES = {
    REDIS: (
        [
            "We're dropping Redis because it kept evicting sessions.",
            "ripped out redis, we're on valkey now",
            "I got rid of Redis last week, nobody wanted to run it.",
            "Redis has been replaced by Postgres.",
            "We've decided to drop Redis and go back to cookies.",
            "We dropped Redis for Valkey.",
            "Let's use Memcached for the session cache instead.",
        ],
        [
            "Should we drop Redis?",
            "We're dropping Redis, right?",
            "We considered dropping Redis.",
            "We're not dropping Redis.",
            "We're dropping Redis for rate limiting.",
            "In staging, we dropped Redis.",
            "We dropped Redis, but only for the tests.",
            "We moved from Redis to Redis Cluster.",
            "The data team looked at it and dropped Redis.",
            "We removed Redis. The release broke, so we put it back.",
            "We're dropping Redis. | A: Removing it now. | Wait, no, keep it.",
            "The cache is slow. | A: Let's drop Redis.",
            "Let's use Memcached for the page cache instead.",
            "We decided to use Memcached for the session cache too.",
        ],
    ),
    HEROKU: (
        ["We moved off Heroku.", "fyi we're no longer on Heroku", "We now deploy to Fly.io instead."],
        ["We now also deploy to Fly.io.", "We moved the docs off Heroku.", "We've mostly moved off Heroku."],
    ),
    SQLITE: (
        ["SQLite is too slow for the aggregations. We decided to switch to DuckDB."],
        ["We decided to switch to DuckDB.", "SQLite is too slow. We switched to Docker."],
    ),
    "Our ORM is Prisma.": (
        ["Prisma is history.", "Drizzle has replaced Prisma.", "the orm is drizzle now"],
        [
            "Removed the Prisma seed script.",
            "Drizzle replaces Prisma in the admin tool.",
            "I nearly ripped Prisma out.",
            "The Prisma client is gone.",
        ],
    ),
    "queue: rabbitmq": (
        ["rabbitmq is out, kafka is in", "moved the queue to sqs"],
        ["rabbitmq is out", "killed rabbitmq", "rabbitmq -> postgres", "moved the audit queue to sqs"],
    ),
    "Uploads are stored in S3.": (
        ["uploads go to R2 now rather than S3", "Uploads aren't in S3 anymore."],
        ["Thumbnails go to R2 rather than S3.", "The logo isn't in S3 anymore."],
    ),
    "Going with Quillon for billing.": (["We gave up on Quillon."], ["Quillon is gone."]),
    "Remind me to renew the wildcard cert before March.": (
        ["Renewed the wildcard cert, good for another year."],
        ["Renewed the wildcard cert, everything broke.", "Renewed the client cert."],
    ),
    "At some point, add rate limiting to the login endpoint.": (
        ["login rate limiting is merged"],
        ["signup rate limiting is merged", "The login endpoint is done."],
    ),
    "We use Postgres for orders.": ([], ["Postgres is too slow for the reports. We switched to SQLite."]),
    "We decided to use Redis for queues and Postgres for orders.": ([], ["We're dropping Redis."]),
    "Always use pnpm in this repo, never npm.": (["We switched from pnpm to bun."], []),
    "I chose Poetry because the lock file is readable.": (["We dropped Poetry."], []),
    CLEANUP: (
        [
            "The cleanup job for expired sessions is done, I merged it yesterday.",
            "ok, added the cleanup job",
            "We don't need the cleanup job for expired sessions anymore.",
        ],
        [
            "The cleanup job for expired sessions is half done.",
            "Is the cleanup job for expired sessions done?",
            "I added tests for the cleanup job for expired sessions.",
            "I added the cleanup job for old carts.",
            "Nobody added the cleanup job.",
        ],
    ),
    "TODO: remove the export script.": (["I deleted the export script."], ["I fixed the export script."]),
    "TODO: write the guide and update the changelog.": ([], ["I wrote the guide."]),
    "We plan to add an export button.": (["The export button is merged."], []),
}


def statuses(wiki, words):
    return [each.status for each in wiki.memory.claims(all=True) if words in each.text]


def test_what_closes_and_what_does_not(wiki):
    cases = [
        (earlier, later, closes)
        for earlier, both in CASES.items()
        for closes, listed in zip((True, False), both, strict=True)
        for later in listed
    ]
    wiki.dream(*(work(month, case[month - 1], f"p{n}") for n, case in enumerate(cases) for month in (1, 2)))
    first = {
        each.citations[0].session: each for each in wiki.memory.claims(all=True) if "01-03)" in each.text
    }
    ended = {each.citations[0].session for each in wiki.memory.claims(all=True) if each.status == "ended"}
    assert len(first) == len(cases)
    assert [case for n, case in enumerate(cases) if (f"p{n}-1" in ended) != case[2]] == []


def test_a_terse_choice_is_kept_and_a_tool_named_in_passing_is_not(wiki):
    choices = [
        "jest for unit tests",
        "Warehouse: Redshift.",
        "use pnpm in this repo",
        "Search will be backed by Typesense.",
        "I picked Mapbox for the store locator.",
    ]
    passing = [
        "use jq to pull the ids out",
        "Use pytest for this one.",
        "the problem is webpack",
        "the background is black",
        "The request is blocked by Cloudflare.",
        "Is our ORM Prisma?",
        "Maybe Redis for the cache.",
        "go with a plain for loop",
    ]
    wiki.dream(work(1, " | ".join(choices + passing)))
    assert sorted(each.citations[0].quote for each in wiki.noted()) == sorted(choices)
    assert all(each in wiki.section("shop", "Decisions") for each in choices)


def test_work_put_off_stays_open_wherever_in_a_session_it_is_said(wiki):
    said = "remind me to rotate the db password | A: Will do. | We need to escape the quotes. | A: Escaped."
    wiki.dream(
        work(
            1,
            f"Fix the parser. | A: Fixed the parser. | {said} | Not now, add a test. | A: It ran. | Thanks.",
        )
    )
    left_open = [
        each.citations[0].quote for each in wiki.memory.claims() if each.text.startswith("Left open")
    ]
    assert left_open == ["remind me to rotate the db password"]


def test_a_remark_after_a_dash_is_no_labels_value(wiki):
    wiki.dream(work(1, "We use Redis - obviously."))
    assert [each.facts for each in wiki.noted()] == [("uses(shop, redis)",)]


def test_a_digit_straight_after_a_quotation_is_read(wiki):
    wiki.dream(session("s", 'I love "Rocky"2 so much.', started="2025-03-03T10:00:00Z"))
    assert statuses(wiki, "Rocky") == ["current"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_page_follows_in_either_order_and_only_in_its_own_project(wiki, step):
    told, changed = f"{HEROKU} | {CLEANUP}", "We moved off Heroku. The cleanup job is done."
    batches = [[work(1, told), work(1, told, "blog")], [work(2, changed)]]
    for batch in batches[::step]:
        wiki.dream(*batch)
    assert "git push heroku" in wiki.section("shop", "History")
    assert "cleanup" not in wiki.page("shop")
    assert "~~Left open" in wiki.summary("shop-1")
    assert "~~" not in wiki.page("blog") + wiki.summary("blog-1")
    (done,) = (each for each in wiki.noted() if "is done" in each.text)
    wiki.memory.retract(done.id)
    assert statuses(wiki, "TODO") == ["current", "current"]


def test_a_remembered_move_supersedes_unless_an_agent_told_it(wiki):
    wiki.dream(session("s", "I moved to Berlin last week.", started="2025-03-03T10:00:00Z"))
    wiki.memory.remember("I moved to Paris", agent="helper")
    wiki.memory.remember("I moved to Rome as a child")
    wiki.dream()
    assert statuses(wiki, "Berlin") == ["current"]
    moved = wiki.memory.remember("I moved to Munich")
    wiki.dream()
    (munich,) = (each for each in wiki.memory.claims() if "Munich" in each.text)
    assert (munich.id, munich.text, munich.facts) == (
        moved.id,
        "I moved to Munich",
        ("lives_in(owner, munich)",),
    )
    assert statuses(wiki, "Berlin") == ["superseded"]
    wiki.memory.remember("I no longer live in Munich")
    wiki.dream()
    assert statuses(wiki, "to Munich") == ["ended"]
    assert wiki.sound()


def test_a_closed_opening_is_mended_with_no_session_waiting(wiki):
    wiki.dream(work(1, f"Shop is a storefront for used bicycles. {REDIS}"), session("s", "I work at Acme."))
    for claim in wiki.noted():
        if "Redis" not in claim.text:
            wiki.memory.retract(claim.id)
    assert wiki.dream().commit
    assert wiki.opening("shop") == wiki.opening("owner") == ""
    assert wiki.dream().commit is None
