"""Finding sessions by their record of work: `brain sessions`, and the same from a question's words."""
