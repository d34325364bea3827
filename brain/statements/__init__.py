"""Find the simplest statements that a person typed, without a model.

The offline engine stores them. The package sits below the catalog, which uses it to tell these statements
from the guesses that the first release stored, before any Dream has run.
"""
