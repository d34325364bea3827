"""What Brain does when a host calls a hook: give context at a session's start, and capture its log."""

START, END, COMPACT, CATCH_UP = EVENTS = ("session-start", "session-end", "pre-compact", "catch-up")
