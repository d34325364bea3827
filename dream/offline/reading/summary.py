"""A session in a few quotes: what it was about, how it came out, and what was left open."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from brain.formats.tool_calls import Call, files_changed
from brain.text.words import clip
from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.prose import Sentence, shortened, trimmed
from dream.offline.reading.results import Observation, Quote, Summary
from dream.offline.reading.tools import open_todos

_LONGEST_TITLE = 60
_MOST_OPEN = 8
_OPENING_TURNS = 6
_SUBSTANCE_OF_AN_ANSWER = 4


def summarise(dialogue: Dialogue, calls: Sequence[Call], observations: Sequence[Observation]) -> Summary:
    about = _about(dialogue, observations)
    left_open = [*_unanswered(dialogue), *open_todos(calls), *_next_steps(dialogue), *_put_off(dialogue)]
    return Summary(
        title=dialogue.session.title or (_title(about, dialogue) if about else None),
        about=about,
        outcomes=tuple(Quote(each.turn, each.quote) for each in observations if each.kind == "outcome"),
        reply=None if observations else _reply(dialogue, about),
        files=tuple(Quote(turn, path) for path, turn in files_changed(calls).items()),
        left_open=tuple(dict.fromkeys(left_open))[:_MOST_OPEN],
    )


def _about(dialogue: Dialogue, observations: Sequence[Observation]) -> Quote | None:
    """At work, the first request. In talk, the request for a task, else the weightiest thing said."""
    users = [speech for speech in dialogue.speeches if speech.by_user]
    numbers = {speech.turn.number for speech in users}
    said = [each for each in observations if each.turn in numbers]
    requests = (quote for speech in users if (quote := _request(speech, dialogue)))
    first = next((each for each in requests if not _is_small_talk(each, dialogue)), None)
    if first and (dialogue.at_work or not said):
        return first
    if first and dialogue.assisted:
        opening = next(speech for speech in users if speech.turn.number == first.turn)
        if opening is users[0] or opening.language.pattern("task").search(first.text):
            return first
    if said:
        weightiest = max(said, key=_news_value)
        return Quote(weightiest.turn, weightiest.quote)
    return _first_line(dialogue)


def _is_small_talk(quote: Quote, dialogue: Dialogue) -> bool:
    """Whether it only answers the assistant's "How is your day?", and asks for nothing."""
    earlier = [speech for speech in dialogue.speeches if speech.turn.number < quote.turn]
    if dialogue.at_work or quote.asks or not earlier or earlier[-1].by_user:
        return False
    language = earlier[-1].language
    greeted = language.pattern("asking_after").search(earlier[-1].text)
    return bool(greeted) and not language.pattern("task").search(quote.text)


def _reply(dialogue: Dialogue, about: Quote | None) -> Quote | None:
    """The start of the assistant's answer: at work, of its last word before the user spoke again."""
    later = [speech for speech in dialogue.speeches if about is None or speech.turn.number > about.turn]
    answer = takewhile(lambda speech: not speech.by_user, dropwhile(lambda speech: speech.by_user, later))
    replies = [speech for speech in answer if speech.turn.role == "assistant"]
    needs = _SUBSTANCE_OF_AN_ANSWER if about and about.asks and not dialogue.at_work else 1
    for speech in replies[-1:] if dialogue.at_work else replies[:1]:
        language = speech.language
        for sentence in _quotable(speech, dialogue):
            if language.pattern("directive").search(sentence.text):
                return None
            polite = any(language.pattern(name).search(sentence.text) for name in ("pleasantry", "courtesy"))
            empty = polite or sentence.asks or sentence.text.endswith(":")
            if not empty and len(language.substance(sentence.text)) >= needs:
                return None if sentence.text.startswith(('"', "“")) else speech.quote(sentence)
    return None


def _news_value(observation: Observation) -> float:
    """People open a conversation with their news; tastes come up along the way."""
    news = observation.kind != "preference" and observation.turn <= _OPENING_TURNS
    return observation.weight + (0.25 if news else 0)


def _request(speech: Speech, dialogue: Dialogue) -> Quote | None:
    """The sentence of a turn that asks for something, else its first that says anything."""
    language = speech.language
    needs = 1 if dialogue.at_work else 2
    candidates = [
        sentence
        for sentence in _quotable(speech, dialogue)
        if len(language.substance(sentence.text)) >= needs
        and not language.pattern("pleasantry").search(sentence.text)
    ]
    asking = (
        sentence
        for sentence in candidates
        if (sentence.asks or language.pattern("task").search(sentence.text))
        and len(language.substance(sentence.text)) >= 3
        and not sentence.text.startswith(('"', "“"))
        and not language.pattern("referring_back").search(sentence.text)
    )
    ordering = (
        each for each in candidates if dialogue.at_work and language.pattern("request").match(each.text)
    )
    chosen = next(asking, None) or next(ordering, candidates[0] if candidates else None)
    return speech.quote(chosen) if chosen else None


def _quotable(speech: Speech, dialogue: Dialogue) -> Iterator[Sentence]:
    for whole in speech.sentences:
        sentence = shortened(trimmed(whole, speech.language, dialogue.speakers), speech.language)
        if sentence and sentence.text and sentence.text in speech.turn.text:
            yield sentence


def _first_line(dialogue: Dialogue) -> Quote | None:
    """For a session with no prose, such as a pasted log."""
    for speech in dialogue.speeches:
        line = speech.text.strip().partition("\n")[0][:120].strip()
        if speech.by_user and line and not speech.sentences and line in speech.turn.text:
            return Quote(speech.turn.number, line)
    return None


def _unanswered(dialogue: Dialogue) -> Iterator[Quote]:
    """The last request, if the session stops before the assistant has answered it."""
    last = next((speech for speech in reversed(dialogue.speeches) if speech.by_user), None)
    if last is None or not dialogue.assisted:
        return
    after = [turn for turn in dialogue.session.turns[last.turn.number :] if turn.live]
    while after and after[-1].role == "system":
        after.pop()
    if after and (
        after[-1].role in ("assistant", "agent") or _ends_in_housekeeping(dialogue, after[-1].number)
    ):
        return
    request = _request(last, dialogue)
    if request is None:
        return
    asked = request.asks or last.language.pattern("request").match(request.text)
    if after or asked:
        yield request


def _ends_in_housekeeping(dialogue: Dialogue, number: int) -> bool:
    """Whether the last turn is an event after a finished answer, such as a compaction."""
    last, final = dialogue.session.turns[number - 1], dialogue.speeches[-1]
    between = dialogue.session.turns[final.turn.number : number]
    stopped = final.language.pattern("interruption").search(last.text[:200])
    return not final.by_user and not stopped and all(turn.role != "tool" for turn in between)


def _next_steps(dialogue: Dialogue) -> Iterator[Quote]:
    """What the closing exchange of a piece of work says remains to be done."""
    if not dialogue.at_work:
        return
    closing = dialogue.speeches[-3:]
    for speech in closing:
        if not speech.by_user and any(not later.by_user for later in closing[closing.index(speech) + 1 :]):
            continue
        under_heading = False
        for sentence in _quotable(speech, dialogue):
            stated = bool(speech.language.pattern("next_step").search(sentence.text))
            if sentence.text.rstrip("* ").endswith(":"):
                under_heading = stated
            elif sentence.asks or speech.language.pattern("planted").search(sentence.text):
                continue
            elif stated or (under_heading and sentence.listed):
                yield speech.quote(sentence)


def _put_off(dialogue: Dialogue) -> Iterator[Quote]:
    """What a user leaves for another day, wherever in a project's session they say it."""
    for speech in dialogue.speeches if dialogue.session.project else ():
        language = speech.language
        if speech.by_user and not language.pattern("make_believe").search(speech.text):
            for sentence in _quotable(speech, dialogue):
                if not sentence.asks and language.pattern("put_off").search(sentence.text):
                    yield speech.quote(sentence)


def _title(about: Quote, dialogue: Dialogue) -> str:
    language = next(each.language for each in dialogue.speeches if each.turn.number == about.turn)
    preamble = language.pattern("title_preamble").match(about.text)
    text = about.text[preamble.end() :] if preamble else about.text
    clause = language.pattern("title_end").search(text, 24)
    if (
        clause
        and len(text) > _LONGEST_TITLE
        and not language.pattern("qualifier").search(text[clause.start() :])
    ):
        text = text[: clause.start()]
    title = clip(text.rstrip(".!:。！ " + ("?" if preamble else "")), _LONGEST_TITLE)
    return title[:1].upper() + title[1:] if title.partition(" ")[0].isalpha() else title
