"""The Datalog engine. It does not depend on Markdown or Git."""
