"""The operations: typed functions of a `Workspace`. brain/operations.py lists them all.

An operation is in the module or package of its name, such as `remember` or `sync`. Some hold several:

    changes          changes, what_if
    context          context, index
    edit_pages       alias, rename, merge
    importing        import_paths, list_sources, remove_source
    log_and_diff     log, diff
    manage_projects  list_projects, merge_projects
    policy           set_policy, set_private
    query            query, vocabulary
    rule_files       list_rules, add_rules, remove_rules
    why              why, why_not

The other modules are shared code. `Workspace` itself uses the packages `erasure`, `projects` and `pages`, so
those define no operation.
"""
