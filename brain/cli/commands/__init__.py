"""The commands, in modules by topic, and the table that says where each one is.

To add a command, define it on the `app` of a module here, and add it to `COMMANDS`. `brain --help` imports
every module, so a command imports slow code inside its function.
"""

# Heading in `brain --help` -> command -> its module in this package. The order is that of the help.
# None marks a command that is derived from an operation in brain/operations.py.
COMMANDS: dict[str, dict[str, str | None]] = {
    "Start": {
        "setup": "setup",
        "demo": "new_memory",
        "init": "new_memory",
        "import": "imports",
        "dream": "dream",
        "connect": "hosts",
    },
    "Find and read": {
        "search": "search",
        "context": "search",
        "sessions": "listings",
        "ask": "search",
        "recall": "working_set",
        "view": "servers",
        "status": None,
        "claims": "listings",
        "log": "listings",
        "diff": "listings",
    },
    "Change": {
        "inbox": "inbox",
        "remember": "edits",
        "retract": "edits",
        "pin": "edits",
        "outdated": "edits",
        "promote": "edits",
        "project": "pages_and_projects",
        "page": "pages_and_projects",
        "undo": "edits",
        "forget": "edits",
        "sync": "maintenance",
    },
    "Reason": {
        "why": "logic",
        "why-not": "logic",
        "query": "logic",
        "what-if": "logic",
        "timeline": "logic",
        "changes": "logic",
        "rules": "logic",
        "vocabulary": "logic",
        "datalog": "logic",
    },
    "Agents": {
        "mcp": "servers",
        "publish": "publish",
        "sandbox": "working_set",
        "serve": "servers",
        "watch": "imports",
        "hook": "hosts",
        "disconnect": "hosts",
    },
    "Configure": {
        "config": "config",
        "sources": "imports",
        "connector": "connectors",
        "completion": "config",
    },
    "Check and fix": {
        "doctor": "maintenance",
        "lint": "maintenance",
        "reindex": "maintenance",
        "eval": "evaluation.command",
    },
}
