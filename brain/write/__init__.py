"""The single write path: normalize a change, check it at the gate, and commit it."""
