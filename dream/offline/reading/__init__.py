"""Reading a session without a model: what is worth keeping, as verbatim quotes.

The code knows the shapes of dialogue. The words that signal them are data, one file a language
in `cues/`; `cues/en.toml` explains the format.
"""

from brain.formats import agent_word
from brain.formats.session import DOCUMENT, Session
from brain.formats.tool_calls import calls_of
from dream.offline.reading.assertions import Assertions, assertions
from dream.offline.reading.choices import is_meant
from dream.offline.reading.deeds import Deed
from dream.offline.reading.descriptions import describes, project_name
from dream.offline.reading.dialogue import Dialogue
from dream.offline.reading.documents import is_owners, read_document
from dream.offline.reading.language import fillers, languages, themes
from dream.offline.reading.mentions import implied, mood
from dream.offline.reading.reports import reports
from dream.offline.reading.results import Observation, Quote, Reading, Subject
from dream.offline.reading.stances import SINGLE, TASTES, Stance
from dream.offline.reading.statements import statements
from dream.offline.reading.summary import summarise
from dream.offline.reading.tasks import Task, finished, wanted
from dream.offline.reading.tools import command_weight, working_commands
from dream.offline.reading.topics import CODING_TOPIC, DOCUMENT_TOPIC, DRAFT_TOPIC, FALLBACK_TOPIC

__all__ = [
    "CODING_TOPIC",
    "DOCUMENT_TOPIC",
    "DRAFT_TOPIC",
    "FALLBACK_TOPIC",
    "SINGLE",
    "TASTES",
    "Assertions",
    "Deed",
    "Observation",
    "Quote",
    "Reading",
    "Stance",
    "Subject",
    "Task",
    "assertions",
    "command_weight",
    "describes",
    "fillers",
    "finished",
    "implied",
    "is_meant",
    "is_owners",
    "languages",
    "mood",
    "project_name",
    "read",
    "themes",
    "wanted",
]


def read(session: Session) -> Reading:
    """The observations of a session's live turns, in order, and its summary."""
    if session.kind in (DOCUMENT, agent_word.NOTE):
        return read_document(session)
    dialogue = Dialogue.of(session)
    calls = calls_of(session)
    found = [*statements(dialogue), *reports(dialogue), *working_commands(calls)]
    observations = tuple(sorted(found, key=lambda observation: observation.turn))
    return Reading(observations, summarise(dialogue, calls, observations))
