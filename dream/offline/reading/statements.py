"""What users say that is worth keeping: preferences, decisions, plans, lessons and facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from brain.text.words import stem
from dream.offline.reading.assertions import assertions
from dream.offline.reading.choices import states_a_choice
from dream.offline.reading.descriptions import describes
from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.language import Cue, Language
from dream.offline.reading.names import subjects
from dream.offline.reading.prose import Sentence, shortened, trimmed
from dream.offline.reading.results import LONGEST_QUOTE, Introduced, Observation, Quote, Subject
from dream.offline.reading.stack import kinds_of
from dream.offline.reading.stances import TASTES, Stance
from dream.offline.reading.tasks import finished
from dream.offline.reading.topics import CODING_TOPIC, DRAFT_TOPIC, topic

_PARTICULAR = re.compile(r"\d|§|#\w|(?<=[a-zа-я,] )[A-ZА-Я]\w")
# A cue of this weight tells what someone is or has become, whatever else the sentence has in it.
_DEFINING = 0.75
# Below what any page takes, however often its words recur.
_DEPENDENT = 0.3
_CHANGE_OF_TASTE = Cue("correction", _DEFINING)
_CHANGE_OF_TOOL = Cue("correction", 0.65, setting="work", topic=CODING_TOPIC)
_CHOICE_OF_TOOL = Cue("decision", 0.6, setting="work", topic=CODING_TOPIC)
# Kept for what it may close, and too slight for a page.
_PROGRESS = Cue("event", _DEPENDENT, topic=CODING_TOPIC)
_DESCRIPTION = Cue("fact", 0.7)
_ANSWER = Cue("fact", 0.35)


@dataclass(frozen=True, slots=True)
class _Find:
    sentence: Sentence
    cue: Cue
    support: tuple[Quote, ...] = ()


def statements(dialogue: Dialogue) -> Iterator[Observation]:
    seen: set[tuple[str | None, str]] = set()
    briefing = drafting = False
    for index, speech in enumerate(dialogue.speeches):
        if not speech.by_user or speech.language.pattern("make_believe").search(speech.text):
            continue
        previous = dialogue.speeches[index - 1] if index else None
        asker = previous if briefing and previous and not previous.by_user else None
        drafting = drafting or _starts_draft(speech, dialogue)
        for find in _finds(speech, asker, dialogue):
            key = speech.turn.speaker, find.sentence.text
            if key not in seen and find.sentence.text in speech.turn.text:
                seen.add(key)
                yield _observation(_as_dictated(find, speech) if drafting else find, speech, dialogue)
        briefing = briefing or bool(speech.language.pattern("task").search(speech.text))


def _starts_draft(speech: Speech, dialogue: Dialogue) -> bool:
    helped = any(not each.by_user for each in dialogue.speeches) and not dialogue.at_work
    return helped and bool(speech.language.pattern("drafting").search(speech.text))


def _as_dictated(find: _Find, speech: Speech) -> _Find:
    """While a document is being written, only what the user says of themselves is about them."""
    language, text = speech.language, find.sentence.text
    personal = language.pattern("first_person").search(text) and not find.support
    if find.cue.kind == "instruction" or (personal and (find.cue.weight >= 0.7 or find.cue.topic)):
        return find
    return replace(find, cue=replace(find.cue, topic=DRAFT_TOPIC, weight=min(find.cue.weight, _DEPENDENT)))


def _finds(speech: Speech, asker: Speech | None, dialogue: Dialogue) -> list[_Find]:
    finds: list[_Find] = []
    before: Sentence | None = None
    for whole in speech.sentences:
        sentence = _stated(trimmed(whole, speech.language, dialogue.speakers), speech.language)
        find = _find(sentence, speech, asker, dialogue) if sentence else None
        last = finds[-1] if finds and before and finds[-1].sentence.end == before.end else None
        if sentence and last and (joined := _continued(last, sentence, find, speech)):
            finds[-1] = joined
        elif last and speech.language.pattern("taking_back").match(whole.text):
            finds.pop()
        elif find and (complete := _with_antecedent(find, None if last else before, speech)):
            finds.append(_with_complaint(complete, None if last else before, speech, dialogue))
        before = sentence
    return finds


def _stated(sentence: Sentence, language: Language) -> Sentence | None:
    """The part of a sentence that states something: of a question, only the clause that leads up to it."""
    if sentence.asks or language.pattern("question").match(sentence.text):
        turn = language.pattern("turn_to_question").search(sentence.text)
        if turn is None or any(
            language.pattern(name).match(sentence.text) for name in ("question", "condition")
        ):
            return None
        reason = language.pattern("reason").match(sentence.text)
        sentence = sentence.part(reason.end() if reason else 0, turn.start())
    elif turn := language.pattern("turn_to_request").search(sentence.text):
        sentence = sentence.part(0, turn.start())
    return shortened(sentence, language)


def _find(sentence: Sentence, speech: Speech, asker: Speech | None, dialogue: Dialogue) -> _Find | None:
    language = speech.language
    substance = len(language.substance(sentence.text)) + bool(_PARTICULAR.search(sentence.text))
    if not substance:
        return None
    plain = language.plain(sentence.text)
    if language.pattern("hypothetical").search(plain) or _only_asks_help(sentence, language):
        return None
    cue = _cue(language.pattern("chatter").sub("¤", plain), substance, language, dialogue)
    if (cue is None or cue.weight < _CHANGE_OF_TASTE.weight) and _changes_taste(sentence, plain, language):
        cue = _CHANGE_OF_TASTE
    if cue is None and dialogue.session.project and describes(sentence.text, dialogue.session.project):
        cue = _DESCRIPTION
    if cue is None and dialogue.session.project:
        cue = _change_in_project(sentence, language)
    if cue:
        return _Find(sentence, cue)
    if asker and not dialogue.at_work and (question := _question_answered(sentence, plain, asker)):
        return _Find(sentence, _ANSWER, (asker.quote(question),))
    return None


def _changes_taste(sentence: Sentence, plain: str, language: Language) -> bool:
    """Whatever can close a claim must itself be kept."""
    if not language.pattern("change_of_taste").search(plain):
        return False
    stances = assertions(sentence.text, None).stances
    won_over = language.pattern("won_over").search(plain)
    return any(each.relation in TASTES and (won_over or not each.holds) for each in stances)


def _change_in_project(sentence: Sentence, language: Language) -> Cue | None:
    """A tool taken up or given up, or work done. A name that is not known may be a mere class or file."""
    said = assertions(sentence.text, None, in_project=True).stances
    changed = [each.thing for each in said if each.displaces or each.instead]
    if any(kinds_of(each.name, language) for each in changed):
        return _CHANGE_OF_TOOL
    if states_a_choice(sentence.text, language):
        return _CHOICE_OF_TOOL
    named = any(each.proper or " " not in each.name for each in changed)
    return _PROGRESS if named or finished(sentence.text) else None


def _with_complaint(find: _Find, before: Sentence | None, speech: Speech, dialogue: Dialogue) -> _Find:
    """A switch with the sentence before it, if only that says what is given up."""

    def ended(text: str) -> list[Stance]:
        return [
            each for each in assertions(text, None, in_project=True).stances if each.joint and not each.holds
        ]

    if not dialogue.session.project or before is None or before.start >= find.sentence.start:
        return find
    text = speech.text[before.start : find.sentence.end]
    if len(text) > LONGEST_QUOTE or "\n" in text or not speech.language.pattern("in_its_place").search(text):
        return find
    if ended(text) and not ended(find.sentence.text) and not ended(before.text):
        return replace(find, sentence=Sentence(text, before.start))
    return find


def _only_asks_help(sentence: Sentence, language: Language) -> bool:
    asking = language.pattern("asking_help").search(sentence.text)
    if asking is None:
        return False
    opening = sentence.text[: asking.start()]
    return not language.substance(opening) or bool(language.pattern("drafting").search(opening))


def _cue(plain: str, substance: int, language: Language, dialogue: Dialogue) -> Cue | None:
    """The first cue that fits. Chatter has been blanked, so what stands beside it still counts."""
    setting = "work" if dialogue.at_work else "chat"
    passing = language.pattern("one_off").search(plain)
    for cue in language.cues:
        if cue.needs > substance or cue.setting not in ("any", setting):
            continue
        if cue.kind == "instruction" and not dialogue.assisted:
            continue
        if passing and (cue.kind == "instruction" or dialogue.at_work):
            continue
        if cue.pattern.search(plain):
            return cue
    return None


def _question_answered(sentence: Sentence, plain: str, asker: Speech) -> Sentence | None:
    """While a user briefs the assistant on a task, a reply that takes up its question is a fact."""
    language = asker.language
    if not language.pattern("answer").match(plain) or language.pattern("chatter").search(plain):
        return None
    question = next((each for each in reversed(asker.sentences) if each.asks), None)
    if question is None or len(question.text) > LONGEST_QUOTE or question.text not in asker.turn.text:
        return None
    asked = {stem(word) for word in language.substance(question.text)}
    said = [stem(word) for word in language.substance(sentence.text)]
    takes_up = asked.intersection(said[:4]) and set(said) - asked
    return question if takes_up or _PARTICULAR.search(sentence.text) else None


def _continued(last: _Find, sentence: Sentence, find: _Find | None, speech: Speech) -> _Find | None:
    """The last find with this sentence added, if it qualifies that one or leans on it."""
    language = speech.language
    qualifies = language.pattern("qualifying").match(speech.text[last.sentence.end : sentence.end].lstrip())
    if not qualifies and not (find and _leans(sentence, language)):
        return None
    text = speech.text[last.sentence.start : sentence.end]
    if len(text) > LONGEST_QUOTE or "\n" in speech.text[last.sentence.end : sentence.start]:
        return None
    cue = find.cue if find and find.cue.kind == "correction" else last.cue
    return _Find(Sentence(text, last.sentence.start), cue, last.support)


def _with_antecedent(find: _Find, before: Sentence | None, speech: Speech) -> _Find | None:
    """The find with the sentence that its pronoun refers to. One that says little without it is dropped."""
    language = speech.language
    if not _leans(find.sentence, language):
        return find
    if before and len(language.substance(before.text)) >= 2:
        text = speech.text[before.start : find.sentence.end]
        spoken_to = language.pattern("second_person").search(before.text)
        if len(text) <= LONGEST_QUOTE and "\n" not in text and not spoken_to:
            return replace(find, sentence=Sentence(text, before.start))
    if len(language.substance(find.sentence.text)) < 3 and not _PARTICULAR.search(find.sentence.text):
        return None
    if find.cue.kind == "fact" and find.cue.weight > 0.6:
        return replace(find, cue=replace(find.cue, weight=find.cue.weight - 0.1))
    return replace(find, cue=replace(find.cue, weight=min(find.cue.weight, _DEPENDENT)))


def _leans(sentence: Sentence, language: Language) -> bool:
    """Whether a pronoun comes before anything that it could stand for."""
    pronoun = language.pattern("pronoun").search(sentence.text)
    if pronoun is None or language.pattern("project_introduction").match(sentence.text):
        return False
    opening = sentence.text[: pronoun.start()]
    if len(language.substance(opening)) > 1 or _PARTICULAR.search(opening):
        return False
    return not any(each.thing.name in opening for each in assertions(sentence.text, None).stances)


def _observation(find: _Find, speech: Speech, dialogue: Dialogue) -> Observation:
    quote, language = find.sentence.text, speech.language
    named = subjects(quote, language, dialogue)
    folder = find.cue.topic or topic(find.sentence, named, speech, dialogue)
    weight = _weight(find, named, language)
    introduces = _introduced(quote, weight, language, dialogue) if find.cue.kind == "fact" else None
    return Observation(
        speech.turn.number, quote, find.cue.kind, folder, named, weight, find.support, introduces
    )


def _introduced(quote: str, weight: float, language: Language, dialogue: Dialogue) -> Introduced | None:
    if describes(quote, dialogue.session.project):
        return "project"
    return "speaker" if weight >= _DEFINING and language.pattern("introduction").match(quote) else None


def _points_outside(sentence: Sentence, named: tuple[Subject, ...], language: Language) -> bool:
    if any(each.sure for each in named) or language.pattern("project_introduction").match(sentence.text):
        return False
    return bool(language.pattern("pointing").search(sentence.text))


def _weight(find: _Find, named: tuple[Subject, ...], language: Language) -> float:
    quote, weight = find.sentence.text, find.cue.weight
    if any(subject.sure for subject in named):
        weight += 0.1
    elif len(language.substance(quote)) < 2 and weight < 0.8:
        weight -= 0.1
    for name, cost in (("fleeting", 0.15), ("hedge", 0.1)):
        if find.cue.weight < _DEFINING and language.pattern(name).search(quote):
            weight -= cost
    if find.cue.kind != "instruction" and _points_outside(find.sentence, named, language):
        stands_anyway = find.cue.weight >= 0.8 or find.cue.setting == "work"
        weight = weight - 0.2 if stands_anyway else min(weight, _DEPENDENT)
    if find.cue.kind == "correction" and language.pattern("errand").search(quote):
        weight = min(weight, _DEPENDENT)
    if len(quote) > 200:
        weight -= 0.05
    return round(min(max(weight, 0.05), 1.0), 2)
