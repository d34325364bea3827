"""`brain eval replay`: measure a user's own memory, without changing it."""
