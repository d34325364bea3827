"""Which folder of the notes a statement goes in."""

from dream.offline.reading.assertions import assertions
from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.prose import Sentence
from dream.offline.reading.results import Subject

FALLBACK_TOPIC = "general"
CODING_TOPIC = "coding"
DRAFT_TOPIC = "drafts"
DOCUMENT_TOPIC = "documents"

_OF_A_SUBJECT = {"person": "people", "pet": "pets", "place": "travel", "tool": CODING_TOPIC, "work": "media"}
_OF_A_RELATION = {"works_at": "work", "lives_in": "home"}
_NEARBY_TURNS = 2
_CORROBORATED = 1.5


def topic(sentence: Sentence, named: tuple[Subject, ...], speech: Speech, dialogue: Dialogue) -> str:
    quote, language = sentence.text, speech.language
    own = _by_relation(quote) or language.topic(_less_titles(quote, named))
    by_name = next((_OF_A_SUBJECT[each.kind] for each in named if each.kind in _OF_A_SUBJECT), None)
    if dialogue.at_work:
        # Talk about software borrows words from everywhere: a "book", a "run", a "home" page.
        personal = language.pattern("personal").search(quote)
        return (own or by_name or FALLBACK_TOPIC) if personal else CODING_TOPIC
    titled = next((_OF_A_SUBJECT[each.kind] for each in named if each.kind in ("work", "pet")), None)
    # A named game is still a hobby.
    if titled and own != "hobbies":
        return titled
    return own or by_name or _by_context(sentence, named, speech, dialogue) or FALLBACK_TOPIC


def _less_titles(quote: str, named: tuple[Subject, ...]) -> str:
    """A title's own words mislead."""
    for title in (each.name for each in named if each.kind == "work"):
        quote = quote.replace(title, "")
    return quote


def _by_relation(quote: str) -> str | None:
    """A job or home is filed as that, whatever the place or employer is called."""
    relations = {each.relation for each in assertions(quote, None).stances}
    return next((folder for relation, folder in _OF_A_RELATION.items() if relation in relations), None)


def _by_context(
    sentence: Sentence, named: tuple[Subject, ...], speech: Speech, dialogue: Dialogue
) -> str | None:
    """What is said of the same names nearby, or else beside the sentence.

    A turn often answers one thing and brings up another, so a single word beside it is not enough.
    """
    language = speech.language
    nearby = (
        each for each in dialogue.speeches if abs(each.turn.number - speech.turn.number) <= _NEARBY_TURNS
    )
    same_names = [
        each.text for near in nearby for each in near.sentences if any(one.name in each.text for one in named)
    ]
    stated = [each for each in speech.sentences if not each.asks]
    before = [each.text for each in stated if each.end <= sentence.start][-1:]
    after = [each.text for each in stated if each.start >= sentence.end][:1]
    return (
        language.topic(*same_names)
        or language.topic(*before, sentence.text, *after, least=_CORROBORATED)
        or _continued(sentence, speech, dialogue)
    )


def _continued(sentence: Sentence, speech: Speech, dialogue: Dialogue) -> str | None:
    """An answer to an assistant's question is on the topic of the question and of what led to it."""
    earlier = [each for each in dialogue.speeches if each.turn.number < speech.turn.number][-2:]
    if not earlier or earlier[-1].by_user or not any(each.asks for each in earlier[-1].sentences[-1:]):
        return None
    return speech.language.topic(*(each.text for each in earlier), sentence.text, least=_CORROBORATED)
