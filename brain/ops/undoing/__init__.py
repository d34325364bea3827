"""`undo`: taking back one write in a new commit, and keeping what came later."""
