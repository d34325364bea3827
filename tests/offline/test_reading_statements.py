"""What is kept of users' turns. Every conversation here is invented."""

import pytest
from dream.offline.reading import languages, read
from hypothesis import given
from hypothesis import strategies as st

from brain.formats.session import Session, Turn
from brain.text.own_output import mark


def said(text, project=None):
    return read(Session("s", (Turn(1, "user", text),), project=project)).observations


def quotes(text, project=None):
    return [observation.quote for observation in said(text, project)]


def talk(*texts):
    roles = ("user", "assistant")
    return read(Session("s", tuple(Turn(n + 1, roles[n % 2], text) for n, text in enumerate(texts))))


@pytest.mark.parametrize(
    ("text", "kind", "topic"),
    [
        ("I work at Fernhill as an engineer.", "fact", "work"),
        ("I can't stand horror films.", "preference", "media"),
        ("From now on, give distances in kilometres.", "instruction", "general"),
        ("We decided to sell the apartment.", "decision", "home"),
        ("I no longer drink coffee.", "correction", "food"),
        ("I'm planning a trip to Porto in May.", "plan", "travel"),
        ("I learned that sourdough needs a warm spot.", "lesson", "learning"),
        ("I paid €40 for the tyres.", "event", "money"),
    ],
)
def test_kinds_and_topics(text, kind, topic):
    assert [(each.quote, each.kind, each.topic) for each in said(text)] == [(text, kind, topic)]


@pytest.mark.parametrize(
    ("texts", "topic"),
    [
        (["I live in Porto."], "home"),
        (["My goal is to keep lunch under €50 a week."], "money"),
        (["I went to a castle and it was like walking into a film."], "media"),
        (["I met some lovely strangers on Monday."], "general"),
        (["I need to book a massage."], "general"),
        (["I love Ada Quill's work.", "Ada Quill wrote a fine first novel."], "media"),
        (["Your dog is sweet. I bought a blue umbrella."], "general"),
        (
            ["Which album next?", "What do you want from a singer?", "I prefer something mellow and slow."],
            "media",
        ),
    ],
)
def test_a_topic_goes_by_sense_and_by_what_is_said_nearby(texts, topic):
    assert [each.topic for each in talk(*texts).observations] == [topic]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("we use pnpm for every package", "fact"),
        ("never commit directly to main", "instruction"),
        ("Let's go with SQLite for the cache.", "decision"),
        ("We tried Celery but it dropped tasks.", "ruled_out"),
        ("We switched from Jest to Vitest.", "correction"),
        ("Remember that the tests need a running broker.", "fact"),
    ],
)
def test_lasting_statements_at_work(text, kind):
    assert [(each.quote, each.kind, each.topic) for each in said(text, "shop")] == [(text, kind, "coding")]


@pytest.mark.parametrize(
    "text",
    [
        "make the button green",
        "don't touch the tests yet",
        "I ran the tests and 3 failed",
        "use a map instead of a list here",
        "When you're done, run the tests",
        "I'll go with the second option, the Redis queue",
        "If we switched to Go we would use gin",
    ],
)
def test_passing_remarks_at_work_are_left_out(text):
    assert not said(text, "shop")


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, I love that!",
        "I love your garden photos.",
        "Do I like jazz?",
        "Imagine I live in Oslo.",
        "I like tripe. Just kidding.",
        "Pretend you are a pirate. I live on a ship.",
        "Here is the email I got:\n\nI work at Fernhill and I love sailing.",
        "> I work at Fernhill.",
        "```\nI work at Fernhill.\n```",
        "<document>\nI work at Fernhill.\n</document>",
        'The poster reads "I love sailing. I live in Oslo."',
        "2026-01-02 10:00:01 INFO I moved 3 files",
        mark("I work at Fernhill."),
        "- I work at Fernhill. [cite:1] <!-- c:7hq2m4xk5t -->",
    ],
)
def test_what_is_not_the_users_own_statement_is_left_out(text):
    assert not said(text)


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("How odd! By the way, I live in Ghent.", "I live in Ghent."),
        ("Speaking of things I can't abide, I hate eels.", "I hate eels."),
        ("It truly is, and on that note, I live in Ghent.", "I live in Ghent."),
        ("That's odd; it reminds me of how much I love chess.", "I love chess."),
        ("It was cancelled, so I bought a new ticket.", "It was cancelled, so I bought a new ticket."),
        ("I'm allergic to sesame, so what can I bake?", "I'm allergic to sesame"),
        ("Well, I don't think I like jazz.", "I don't think I like jazz."),
        ("If it is sunny, I prefer cycling.", "If it is sunny, I prefer cycling."),
        ("I like curry. But only mild ones.", "I like curry. But only mild ones."),
        ("Dr. Okafor runs a choir. I joined it in March.", "Dr. Okafor runs a choir. I joined it in March."),
    ],
)
def test_a_quote_drops_chatter_and_keeps_what_qualifies_it(text, quote):
    assert quotes(text) == [quote]


def test_lasting_things_outweigh_passing_ones():
    allergy, coffee = said("I'm allergic to nuts. I spent $4 on coffee today.")
    assert allergy.weight >= 0.6 > coffee.weight


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Yesterday I met Ines Duarte in Lisbon.", [("Ines Duarte", "person"), ("Lisbon", "place")]),
        ("I have two cats, Miso and Tofu.", [("Miso", "pet"), ("Tofu", "pet")]),
        ("I work at Fernhill as Senior Product Manager.", [("Fernhill", "organisation")]),
        ("I'm a nurse at St. Anne's Hospital.", [("St. Anne's Hospital", "organisation")]),
        ('I am reading "Salt Roads" this March.', [("Salt Roads", "work")]),
        ("I love Italian food on Fridays.", []),
        ("Meine Schwester Anna hat ein Haus.", [("Anna", "person")]),
    ],
)
def test_subjects(text, names):
    (observation,) = said(text)
    assert [(subject.name, subject.kind) for subject in observation.subjects] == names


def test_whoever_is_addressed_is_no_subject():
    turns = (
        Turn(1, "user", "Hi!", "Rosalind"),
        Turn(2, "user", "Thanks! Hey Ros, I love kayaking, Ros.", "Omar"),
    )
    (observation,) = read(Session("s", turns)).observations
    assert (observation.quote, observation.subjects) == ("I love kayaking", ())


def test_an_answer_in_a_briefing_is_a_fact_with_its_question():
    exchange = ("Where is the venue?", "The venue is the old boathouse.")
    (observation,) = talk("Help me plan a reunion.", *exchange).observations
    assert (observation.turn, observation.support) == (3, ((2, "Where is the venue?"),))
    assert not talk("Quiz me.", *exchange).observations


SAMPLES = {
    "en": ("By the way, I live in Ghent.", "I live in Ghent."),
    "es": ("Por cierto, vivo en Sevilla con mi perro.", "vivo en Sevilla con mi perro."),
    "fr": ("Au fait, je n'aime pas le café.", "je n'aime pas le café."),
    "de": ("Übrigens, ich arbeite bei Nordlicht.", "ich arbeite bei Nordlicht."),
    "pt": ("Aliás, eu moro em Braga.", "eu moro em Braga."),
    "ru": ("Кстати, я живу в Казани.", "я живу в Казани."),
    "zh": ("对了，我对花生过敏。你有什么建议吗？", "我对花生过敏。"),
    "ja": ("ところで、私は京都に住んでいます。", "私は京都に住んでいます。"),
}


@pytest.mark.parametrize("code", sorted(languages()))
def test_every_listed_language_is_read(code):
    text, quote = SAMPLES[code]
    assert quotes(text) == [quote]


def test_withdrawn_and_forgotten_turns_are_not_read():
    turns = (
        Turn(1, "user", "I live in Ghent.", withdrawn=True),
        Turn(2, "user", "I hate eels.", forgotten=True),
    )
    reading = read(Session("s", turns))
    assert (reading.observations, reading.summary.about) == ((), None)


def test_of_a_huge_turn_only_the_ends_are_read():
    text = "I live in Ghent.\n\n" + "I love turnips. " * 300_000 + "\n\nI hate eels."
    assert quotes(text) == ["I live in Ghent.", "I hate eels."]


PIECES = [
    *(text for text, _ in SAMPLES.values()),
    *("I love ", "Ana", "it", ". ", ", ", "?", "\n", "\n\n", "```", '"', "<a>", "</a>", "Well, ", "İ", "- "),
    *(
        "I fixed the parser",
        "command: make test",
        "Next steps:",
        "Help me plan a party",
        mark("I hate eels."),
    ),
]
TURNS = st.tuples(
    st.sampled_from(["user", "assistant", "tool", "event"]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map("".join),
)


@given(st.lists(TURNS, max_size=5), st.sampled_from([None, "shop"]))
def test_every_quote_is_verbatim(turns, project):
    session = Session("s", tuple(Turn(n, *turn) for n, turn in enumerate(turns, 1)), project=project)
    reading = read(session)
    summary = reading.summary
    cited = [summary.about, summary.reply, *summary.outcomes, *summary.files, *summary.left_open]
    for each in reading.observations:
        cited += [(each.turn, each.quote), *each.support]
        assert all(subject.name in each.quote for subject in each.subjects)
    for turn, quote in filter(None, cited):
        assert quote.strip()
        assert quote in session.turn(turn).text
        assert "eels" not in quote
