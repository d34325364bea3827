"""What an assistant observed while it worked: causes found, approaches dropped, and outcomes."""

from collections.abc import Iterator

from dream.offline.reading.descriptions import describes
from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.language import Cue
from dream.offline.reading.names import subjects
from dream.offline.reading.prose import Sentence, shortened, trimmed
from dream.offline.reading.results import LONGEST_QUOTE, Observation
from dream.offline.reading.topics import CODING_TOPIC

_DESCRIPTION = Cue("lesson", 0.65)


def reports(dialogue: Dialogue) -> Iterator[Observation]:
    """Without tools an assistant has observed nothing, so there its word needs the user's confirmation."""
    seen: set[str] = set()
    speeches = dialogue.speeches
    for speech, following in zip(speeches, [*speeches[1:], None], strict=False):
        if speech.by_user:
            continue
        reply = following if following and following.by_user else None
        if reply and reply.language.pattern("rejection").match(reply.text.strip()):
            continue
        if not dialogue.at_work and not (reply and reply.language.pattern("confirmation").search(reply.text)):
            continue
        closing = _ends_work(speech, following, dialogue)
        for sentence, cue in _finds(speech, dialogue.session.project, closing=closing):
            if sentence.text not in seen and sentence.text in speech.turn.text:
                seen.add(sentence.text)
                named = subjects(sentence.text, speech.language, dialogue)
                tools = tuple(subject for subject in named if subject.kind == "tool")
                yield Observation(
                    speech.turn.number, sentence.text, cue.kind, CODING_TOPIC, tools, cue.weight
                )


def _ends_work(speech: Speech, following: Speech | None, dialogue: Dialogue) -> bool:
    """Whether the assistant hands back to the user here, rather than going on to another step."""
    if following and not following.by_user:
        return False
    after = dialogue.session.turns[speech.turn.number : following.turn.number if following else None]
    return not any(turn.live and turn.part == "call" for turn in after)


def _finds(speech: Speech, project: str | None, *, closing: bool) -> Iterator[tuple[Sentence, Cue]]:
    language = speech.language
    outcome_wanted = closing
    before: Sentence | None = None
    for whole in speech.sentences:
        sentence = None if whole.asks else shortened(trimmed(whole, language), language)
        if sentence is None or language.pattern("directive").search(sentence.text):
            before = None
            continue
        sentence = _without_next_step(sentence, speech)
        cue = _cue(sentence, speech, project)
        if cue and (cue.kind != "outcome" or outcome_wanted):
            outcome_wanted = outcome_wanted and cue.kind != "outcome"
            if complete := sentence if cue is _DESCRIPTION else _with_antecedent(sentence, before, speech):
                yield complete, cue
        before = None if cue else sentence


def _cue(sentence: Sentence, speech: Speech, project: str | None) -> Cue | None:
    language = speech.language
    plain = language.plain(sentence.text)
    if language.pattern("guess").search(plain):
        return None
    if project and describes(sentence.text, project):
        return _DESCRIPTION
    substance = len(language.substance(sentence.text))
    fitting = (cue for cue in language.report_cues if cue.needs <= substance and cue.pattern.search(plain))
    return next(fitting, None)


def _without_next_step(sentence: Sentence, speech: Speech) -> Sentence:
    step = speech.language.pattern("turn_to_next_step").search(sentence.text)
    done = sentence.part(0, step.start()) if step else sentence
    announced = speech.language.pattern("announcing").search(done.text)
    return done.part(0, announced.start()) if announced else done


def _with_antecedent(sentence: Sentence, before: Sentence | None, speech: Speech) -> Sentence | None:
    if not speech.language.pattern("pronoun").match(sentence.text):
        return sentence
    text = speech.text[before.start : sentence.end] if before else ""
    if before and len(text) <= LONGEST_QUOTE and "\n" not in text:
        return Sentence(text, before.start)
    return sentence if len(speech.language.substance(sentence.text)) >= 4 else None
