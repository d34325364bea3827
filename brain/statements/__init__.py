"""The plainest statements that a person typed, found without a model.

The offline engine keeps them. They are read here, below the catalog, because it tells the first release's
guesses from them before any Dream has run.
"""
