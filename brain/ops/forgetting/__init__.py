"""`forget`: taking text out of the files, the caches and, if asked, the history, and keeping it out."""
