"""A view of the tree at one commit, with changes laid over it."""
