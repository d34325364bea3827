"""Checks of Brain inside the real hosts. Run them with scripts/check-hosts.

`hosts/` has a module for each host, named like its file in `brain/hosts`. The module defines `PACKAGE` (the
maker's npm package, with its version), `PROGRAM`, and `check(bench)`.
"""
