"""The record of work in summaries and on projects' pages. Code writes it, whatever the engine.

Both functions lay their changes over a `Tree`, add only lines that the gate takes, and can be repeated:

    for waiting in batch:
        summarise(tree, tree.session(waiting.path), waiting.path)
    for project in projects_of_those_sessions:
        update_project_page(tree, project)

`summarise` makes the summary if there is none and sets its `through`; the caller checks first that an
existing one parses, and may add claims of its own. `update_project_page` makes the page once there is
something to put on it, and touches only its own sections. `is_recorded` tells these lines from other claims.
"""

from dream.record.lines import is_recorded, without_false_marks
from dream.record.page import update_project_page
from dream.record.summary import summarise

__all__ = ["is_recorded", "summarise", "update_project_page", "without_false_marks"]
