"""How much each ranking signal counts. `brain eval tune` tries other values; users get these."""

from typing import NamedTuple


class Weights(NamedTuple):
    """A passage's own match is at most about one, and each signal adds its weight times a share."""

    meaning: float = 0.5
    """Its share of a hybrid match."""

    # What a turn lends to those around it. Two on is usually the same speaker, going on.
    one_on: float = 0.1
    two_on: float = 0.35
    one_back: float = 0.12
    two_back: float = 0.15
    answer: float = 0.45
    best_in_session: float = 0.3
    whole_session: float = 0.45

    # Where sessions are what is ranked, they count for more than any one turn.
    per_session_whole: float = 1.2
    per_session_alike: float = 2.0
    per_session_date: float = 0.4

    # What the question names
    speaker: float = 0.6
    date: float = 0.9
    mentioned: float = 0.3
    gives_time: float = 0.35

    # Priors
    not_user: float = 0.5
    """A factor on the match of any turn but a user's."""
    length: float = 0.6
    tells: float = 0.12
    telling: float = 0.5
    asks: float = -0.08
    opens: float = 0.2
    keyword_priors: float = 0.15

    exact: float = 0.6
    """For having the query's identifiers as they are spelt."""
    lookalike: float = 0.6
    """A factor on the score of what has only their parts, as `1.3.2` has those of `1.2.3`."""

    # In sessions where an agent works, in place of the neighbours and priors above
    work_match: float = 0.6
    work_session: float = 0.8
    work_whole_session: float = 0.25
    work_cited: float = 0.65
    cited_prompt: float = 0.25
    off_page: float = 0.7
    """A factor on what a claim lends if it is only in a summary or a note."""
    exchange: float = 0.25
    next_exchange: float = 0.18
    concludes_match: float = 0.5
    dialogue: float = 0.4
    concludes: float = 0.25
    typed: float = 0.15
    work_tells: float = 0.2
    work_length: float = 0.18
    recent: float = 0.15
    output: float = 0.5
    narration: float = 0.6
    pasted: float = 0.8
    """These three are factors on the match."""

    # Claims
    cited: float = 0.8
    cited_extra: float = 0.1
    claim: float = 1.9
    claim_prior: float = 1.3
    """These two stand in for what a good turn gets from its session and its priors."""
    on_page: float = 0.05
    linked: float = 0.6
    outdated: float = 0.7
    closed: float = 0.4
    """Factors on the whole score: of a turn whose claim was superseded, and of what is closed."""
