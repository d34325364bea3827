"""The weights of the ranking signals. `brain eval tune` searches for better values."""

from typing import NamedTuple


class Weights(NamedTuple):
    """A passage's own match is at most about 1. Each signal adds its weight times a value from 0 to 1."""

    meaning: float = 0.5
    """The semantic share of a hybrid match."""

    # The share of a turn's match added to nearby turns. Two turns on is usually the same speaker continuing.
    one_on: float = 0.1
    two_on: float = 0.35
    one_back: float = 0.12
    two_back: float = 0.15
    answer: float = 0.45
    """For the turn after a matching question."""
    best_in_session: float = 0.3
    """For the best match in the turn's session."""
    whole_session: float = 0.45
    """For the match of the session's whole text."""

    # With `per_session`, a whole session's match counts for more than any one turn's.
    per_session_whole: float = 1.2
    per_session_alike: float = 2.0
    """For a session similar to the best ones."""
    per_session_date: float = 0.4

    # Speakers and dates in the query
    speaker: float = 0.6
    date: float = 0.9
    mentioned: float = 0.3
    """For a turn that mentions a day in the query's period."""
    gives_time: float = 0.35
    """For a turn with a date, if the query asks when."""

    # Priors
    not_user: float = 0.5
    """A factor on the match of a chat turn that is not the user's."""
    length: float = 0.6
    tells: float = 0.12
    """For a first-person statement."""
    telling: float = 0.5
    """For a session with many first-person statements."""
    asks: float = -0.08
    """For a turn that ends with a question."""
    opens: float = 0.2
    """For a session's first turn."""
    keyword_priors: float = 0.15
    """A factor on all priors for a query of keywords."""

    exact: float = 0.6
    """For containing the query's identifiers exactly."""
    lookalike: float = 0.6
    """A factor on the score of a passage with only an identifier's parts, like `1.3.2` for `1.2.3`."""

    # Work sessions use these instead of the neighbour weights and priors above.
    work_match: float = 0.6
    work_session: float = 0.8
    work_whole_session: float = 0.25
    work_cited: float = 0.65
    cited_prompt: float = 0.25
    off_page: float = 0.7
    """A factor on the boost from a claim that is only in a summary or a note."""
    exchange: float = 0.25
    """For a prompt whose reply, or the exchange before it, matches."""
    next_exchange: float = 0.18
    """For a match in the exchange before or after."""
    concludes_match: float = 0.5
    """For an assistant's last message, if its prompt matches."""
    dialogue: float = 0.4
    concludes: float = 0.25
    """For an assistant's last message before the next prompt."""
    typed: float = 0.15
    """For a short prompt with nothing pasted."""
    work_tells: float = 0.2
    """For a first-person statement."""
    work_length: float = 0.18
    recent: float = 0.15
    output: float = 0.5
    narration: float = 0.6
    pasted: float = 0.8
    """`output`, `narration` and `pasted` are factors on the match."""

    # Claims
    cited: float = 0.8
    """The share of a claim's match that its cited turn gets, and of its score that its successor gets."""
    cited_extra: float = 0.1
    claim: float = 1.9
    claim_prior: float = 1.3
    """`claim` and `claim_prior` replace the session and prior scores that a good turn gets."""
    on_page: float = 0.05
    linked: float = 0.6
    """For a claim at or near a page that the query names, by links."""
    outdated: float = 0.7
    """A factor on the score of a turn whose claim was superseded."""
    closed: float = 0.4
    """A factor on the score of a closed claim or a retracted turn."""
