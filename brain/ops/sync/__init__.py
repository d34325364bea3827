"""`sync`: merges with another clone claim by claim, through a Git remote.

`operation` fetches and pushes. `lineage` finds the merge base, `merge_steps` runs the `*_merge` modules in
order, `validation` checks the result, and `landing` commits it.
"""
