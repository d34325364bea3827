"""Writes the record of work (commands, files, commits, errors) into summaries and project pages.

Code writes these lines, with no model. `summarise` and `update_project_page` change a `Tree`, add only lines
that pass the gate, and are idempotent. Before `summarise`, the caller checks that an existing summary parses.
`is_recorded` tells these lines from other claims.
"""

from dream.record.lines import is_recorded, without_forged_marks
from dream.record.page import update_project_page
from dream.record.summary import summarise

__all__ = ["is_recorded", "summarise", "update_project_page", "without_forged_marks"]
