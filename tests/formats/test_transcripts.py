from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_samples import renderings, texts

from brain.formats.encoding import storable, text_lines
from brain.formats.session import ROLES, Session, Turn
from brain.formats.times import format_instant, start_of
from brain.formats.transcript import Transcript, TranscriptError, header_of, parse_lazily, render
from brain.text.words import fold_space

zones = st.sampled_from([UTC, timezone(timedelta(hours=5, minutes=30))])
times = st.none() | st.datetimes(timezones=zones).map(
    lambda t: t.replace(microsecond=t.microsecond // 1000 * 1000)
)
labels = texts.map(storable).filter(bool)
turns = st.builds(
    Turn,
    number=st.just(0),
    role=st.sampled_from(ROLES),
    text=texts,
    speaker=st.none() | texts,
    time=times,
    part=st.sampled_from([None, "call", "result", "error"]),
    key=st.sampled_from([None, "0123456789abcdef"]),
    withdrawn=st.booleans(),
    forgotten=st.booleans(),
)
numbered = st.lists(turns, max_size=3).map(
    lambda turns: tuple(replace(t, number=n) for n, t in enumerate(turns, 1))
)
sessions = st.builds(Session, labels, numbered, title=st.none() | labels, started=times)
SAMPLE = Session(
    "s1", (Turn(1, "user", "Hello.\n\nBye."), Turn(2, "tool", "*", "sh", part="result", answers=1))
)


def stored(turn):
    speaker = fold_space(storable(turn.speaker or "")) or None
    return replace(turn, text="\n".join(text_lines(turn.text)), speaker=speaker)


def assert_skimmed_alike(data):
    whole = Transcript.parse(data).session
    skimmed = parse_lazily(data, header_of(whole), len(whole.turns))
    assert skimmed.turns[::-1] == whole.turns[::-1]
    assert replace(skimmed, turns=tuple(skimmed.turns)) == whole


def test_a_comment_in_the_front_matter_is_not_lazily_parsed_as_a_turn():
    assert_skimmed_alike(render(replace(SAMPLE, branches=((1, "main"),))).replace(b"\n", b"\n## t1\n", 1))


@settings(max_examples=200)
@given(sessions)
def test_no_text_or_name_forges_or_damages_a_turn(session):
    data = render(session)
    transcript = Transcript.parse(data)
    assert transcript.session == replace(session, turns=tuple(map(stored, session.turns)))
    assert transcript.to_bytes() == data
    assert_skimmed_alike(data)
    for page in renderings("".join(transcript.chunks)):
        assert page.tags.count("h2") == len(session.turns)
        assert set(page.tags) <= {"h2", "p", "strong", "blockquote", "pre", "code", "br", "a"}
        assert all(fold_space(turn.text) in page.text for turn in transcript.session.turns)


@settings(max_examples=300)
@given(st.integers(0, 120), st.integers(0, 3), st.binary(max_size=4) | texts.map(str.encode))
def test_any_bytes_are_written_back_or_refused_by_line(at, cut, junk):
    data = render(SAMPLE)[:at] + junk + render(SAMPLE)[at + cut :]
    try:
        assert Transcript.parse(data).to_bytes() == data
        assert_skimmed_alike(data)
    except TranscriptError as error:
        assert 1 <= error.line <= len(data.splitlines()) + 1


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_session_grows_without_touching_what_is_there(codec, newline):
    data = f"{render(SAMPLE).decode()}\nMy remark.".replace("\n", newline).encode(codec)
    grown = replace(SAMPLE, turns=(*SAMPLE.turns, Turn(3, "user", "More\nwords")))
    written = Transcript.parse(data).to_bytes(grown)
    assert written.startswith(data) and Transcript.parse(written).session == grown
    assert_skimmed_alike(written)


@pytest.mark.parametrize(("old", "new"), [(b"## t2", b"## t3"), (b"user", b"someone"), (b"\n", b"\r")])
def test_a_damaged_transcript_is_refused(old, new):
    with pytest.raises(TranscriptError):
        Transcript.parse(render(SAMPLE).replace(old, new))


@pytest.mark.parametrize(("microsecond", "fraction"), [(0, ""), (999, ""), (1000, ".001"), (250_900, ".250")])
def test_milliseconds_are_written_only_when_there_are_any(microsecond, fraction):
    text = format_instant(datetime(2026, 3, 2, 9, 14, 0, microsecond, UTC))
    assert text == f"2026-03-02T09:14:00{fraction}Z"
    assert start_of(text).microsecond == microsecond // 1000 * 1000
