"""`page alias`, `rename` and `merge`, and the parts of them that `undo` and `sync` use too."""
