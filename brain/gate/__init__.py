"""The gate: the checks that every change must pass before it is committed. `check` runs them."""
