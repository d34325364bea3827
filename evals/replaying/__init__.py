"""`brain eval replay`: measuring a user's own memory, without changing it."""
