"""What Brain does when a host calls a hook: add to a conversation's context, and capture its log."""

START, END, COMPACT, CATCH_UP = "session-start", "session-end", "pre-compact", "catch-up"
SUBAGENT, PROMPT, TOOL = "subagent-start", "user-prompt", "pre-tool"
PERMISSION = "permission"
EVENTS = (START, SUBAGENT, PROMPT, TOOL, PERMISSION, END, COMPACT, CATCH_UP)
