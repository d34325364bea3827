"""Git and the disk: commits that survive a kill, and a catalog of what they hold."""
