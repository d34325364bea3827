"""Finding sessions by their work record: the days, files, branches and tickets that each one touched."""
