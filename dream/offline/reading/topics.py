"""Which folder of the notes a statement goes in."""

from dream.offline.reading.dialogue import Dialogue, Speech
from dream.offline.reading.prose import Sentence
from dream.offline.reading.results import Subject

FALLBACK_TOPIC = "general"
CODING_TOPIC = "coding"
DRAFT_TOPIC = "drafts"
DOCUMENT_TOPIC = "documents"

_OF_A_SUBJECT = {"person": "people", "pet": "pets", "place": "travel", "tool": CODING_TOPIC, "work": "media"}


def topic(sentence: Sentence, named: tuple[Subject, ...], speech: Speech, dialogue: Dialogue) -> str:
    quote = sentence.text
    own = speech.language.topic(quote)
    by_name = next((_OF_A_SUBJECT[each.kind] for each in named if each.kind in _OF_A_SUBJECT), None)
    if dialogue.at_work:
        # Talk about software borrows words from everywhere: a "book", a "run", a "home" page.
        personal = speech.language.pattern("personal").search(quote)
        return (own or by_name or FALLBACK_TOPIC) if personal else CODING_TOPIC
    titled = next((_OF_A_SUBJECT[each.kind] for each in named if each.kind in ("work", "pet")), None)
    # A title's own words mislead, but a named game is still a hobby.
    if titled and own != "hobbies":
        return titled
    return own or by_name or speech.language.topic(_around(sentence, speech)) or FALLBACK_TOPIC


def _around(sentence: Sentence, speech: Speech) -> str:
    """The statements on either side. A turn as a whole often answers one thing and brings up another."""
    stated = [each for each in speech.sentences if not each.asks]
    before = [each.text for each in stated if each.end <= sentence.start]
    after = [each.text for each in stated if each.start >= sentence.end]
    return " ".join((*before[-1:], *after[:1]))
