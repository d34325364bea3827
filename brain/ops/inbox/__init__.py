"""The inbox: what Dream changed that the owner has not decided on, and the owner's decisions.

The inbox is computed from Dream's commits, less the decisions in inbox.md. Those name a commit by its run,
which a purge keeps. Only a decision takes an item out, so listing loses nothing, and all clones agree.
"""
