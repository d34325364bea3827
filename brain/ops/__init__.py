"""The operations: typed functions of a `Workspace`. brain/operations.py lists them."""
