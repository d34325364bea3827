"""The working set: part of a memory as plain local files, at the tree's own paths."""
